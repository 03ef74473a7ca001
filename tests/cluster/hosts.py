"""Test hosts: each has its own network, processes, name, home and /tmp, and runs an sshd."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import psutil

from tests.support import wait_for

ADDRESSES = {"head": "192.0.2.10", "worker": "192.0.2.11"}
BRIDGE = "192.0.2.1"

_BOOT = """
    hostname {name}
    mount --bind passwd /etc/passwd
    mount --bind hosts /etc/hosts
    for private in /tmp /run /dev/shm; do mount -t tmpfs tmpfs $private; done
    if [ {name} != head ]; then mount -t tmpfs tmpfs ../head; fi
    mkdir /run/sshd
    ip link set lo up
    until ip link set to-{name} up 2> /dev/null; do sleep 0.1; done
    ip address add {address}/24 dev to-{name}
    /usr/sbin/sshd -D -f sshd_config -E sshd.log &
    wait
"""


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


@cache
def make_bridge():
    """Has no route to anywhere else."""
    links = subprocess.check_output(["ip", "-brief", "link"], text=True).split("\n")
    assert not any(" UP " in link for link in links), "this needs a network namespace of its own"
    # `ray stop` ends every Ray process that it can see.
    assert os.getpid() == 1, "this needs a PID namespace of its own"
    shell(
        f"ip link set lo up; ip link add bridge0 type bridge; ip address add {BRIDGE}/24 dev bridge0;"
        "ip link set bridge0 up"
    )


@contextmanager
def room_for_hosts():
    """Not under /tmp, of which each host has its own. Installing in memory saves minutes."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path, ExitStack() as stack:
        if psutil.virtual_memory().available > 18e9:
            shell(f"mount -t tmpfs -o size=100%,mode=700 tmpfs {path}")
            stack.callback(shell, f"umount --lazy {path}")
        yield Path(path)


def answers(address, port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((address, port)) == 0


@contextmanager
def host(name, directory, key, wheels):
    """The head boots first. Its `directory` is beside a worker's, and hidden from that."""
    home = directory / "home"
    home.mkdir(parents=True, exist_ok=True)
    (directory / "passwd").write_text(
        f"root:x:0:0::{home}:/bin/bash\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n"
    )
    names = "".join(f"{address} {each}\n" for each, address in ADDRESSES.items())
    (directory / "hosts").write_text("127.0.0.1 localhost\n" + names)
    (directory / "sshd_config").write_text(
        f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPasswordAuthentication no\n"
    )
    (home / ".bashrc").touch()
    (home / ".bash_profile").write_text(
        f"export PATH={shlex.quote(str(Path(sys.base_prefix) / 'bin'))}:/usr/bin:/bin\n"
        "export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1\n"
        f"export PIP_FIND_LINKS={shlex.quote(str(wheels))}\n"
        """export RAY_OVERRIDE_RESOURCES='{"CPU": 1}'\n"""
        "export RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=200000000\n"
    )
    namespaces = [
        "unshare",
        "--net",
        "--pid",
        "--uts",
        "--mount",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    boot = _BOOT.format(name=name, address=ADDRESSES[name])
    with subprocess.Popen([*namespaces, "sh", "-ec", boot], cwd=directory) as process:
        try:
            ours = Path("/proc/self/ns/net").readlink()
            wait_for(lambda: Path(f"/proc/{process.pid}/ns/net").readlink() != ours)
            shell(
                f"ip link add of-{name} type veth peer name to-{name} netns {process.pid};"
                f"ip link set of-{name} master bridge0 up"
            )
            wait_for(lambda: answers(ADDRESSES[name], 22), 20)
            yield
        finally:
            process.kill()
            # The kernel removes the link only some time after the host's last process.
            subprocess.run(["ip", "link", "delete", f"of-{name}"], check=False, capture_output=True)
