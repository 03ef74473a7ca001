"""Test hosts: each has its own network, processes, name, home and /tmp, and runs an sshd."""

import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import wait_for

ADDRESSES = {"head": "192.0.2.10", "worker": "192.0.2.11"}
BRIDGE = "192.0.2.1"

_BOOT = """
    hostname {name}
    mount --bind passwd /etc/passwd
    mount --bind hosts /etc/hosts
    for private in /tmp /run /dev/shm; do mount -t tmpfs tmpfs $private; done
    mkdir /run/sshd
    ip link set lo up
    until ip link set to-{name} up 2> /dev/null; do sleep 0.1; done
    ip address add {address}/24 dev to-{name}
    /usr/sbin/sshd -D -f sshd_config -E sshd.log &
    wait
"""


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def make_bridge():
    """Has no route to anywhere else."""
    links = subprocess.check_output(["ip", "-brief", "link"], text=True).split("\n")
    assert not any(" UP " in link for link in links), (
        "this must run in a network namespace of its own"
    )
    shell(
        f"ip link set lo up; ip link add bridge0 type bridge; ip address add {BRIDGE}/24 dev bridge0;"
        "ip link set bridge0 up"
    )


def answers(address, port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((address, port)) == 0


@contextmanager
def host(name, directory, key, wheels):
    """Yields the process whose death is the host's."""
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
        "export PAUSE=0.15\n"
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
            yield process
        finally:
            process.kill()
