"""A process that imports what jobs need once, and forks a worker for each request of its driver.

Its argument is a socket, and a request is two file descriptors: the worker's connection and the log.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection


def main() -> None:
    # The collector would walk torch's objects many times as they are imported.
    gc.disable()
    from study.system.version import FINGERPRINT
    from study.worker.isolation import isolated

    gc.freeze()
    gc.enable()

    def serve(driver: Connection) -> None:
        """The driver answers each message with whether the job goes on."""
        # Otherwise a process that a job has left behind would hide this one's death.
        os.register_at_fork(after_in_child=driver.close)
        driver.send(FINGERPRINT)
        while True:
            with closing(isolated(*driver.recv(), gpus=0)) as messages:
                for message in messages:
                    driver.send(message)
                    if not driver.recv():
                        break

    requests = socket.socket(fileno=int(sys.argv[1]))
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        connection, log = descriptors
        if os.fork() == 0:
            requests.close()
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log, stream.fileno())
            with suppress(EOFError, ConnectionError):
                serve(Connection(connection))
            os._exit(0)
        os.close(connection)
        os.close(log)
    # The driver has gone, and its workers and their jobs go with it.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
