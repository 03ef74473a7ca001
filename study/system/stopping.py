"""SIGTERM and SIGHUP, as a batch system or a closed terminal sends, stop a study as Ctrl-C does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

ENDINGS = (signal.SIGTERM, signal.SIGHUP)


class Terminated(SystemExit):
    """One of `ENDINGS` has arrived. The exit code is 128 plus its number, as in a shell."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number
        super().__init__(self.status)


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal that the program handles itself, or ignores as under nohup, is left alone."""
    received: list[int] = []

    def as_ctrl_c(number: int, frame: FrameType | None) -> None:
        # A closed terminal sends its signal twice, and the second must not break off the clean-up.
        if not received:
            received.append(number)
            interrupt = signal.getsignal(signal.SIGINT)
            (interrupt if callable(interrupt) else signal.default_int_handler)(signal.SIGINT, frame)

    in_main = threading.current_thread() is threading.main_thread()
    ours = [each for each in ENDINGS if in_main and signal.getsignal(each) is signal.SIG_DFL]
    for each in ours:
        signal.signal(each, as_ctrl_c)
    try:
        yield
    finally:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)
        if received:
            raise Terminated(received[0]) from None


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Ray and Tune install signal handlers of their own, and leave them in place."""
    before = {each: signal.getsignal(each) for each in (signal.SIGINT, *ENDINGS)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for each, handler in before.items():
                if handler is not None:
                    signal.signal(each, handler)


@contextmanager
def endings_blocked() -> Iterator[None]:
    """Processes that start meanwhile never get `ENDINGS`, and last until the driver ends them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
