"""Every socket call of a local run, traced in a network namespace that leads nowhere."""

import re
import subprocess
import sys
from ipaddress import ip_address

import pytest

from tests.support import AMCSTUDY, EXECUTORS, need, parameters, write_study

pytestmark = pytest.mark.end_to_end

# An interface with a default route, which is what tempts Ray off loopback. Both its ends are inside.
SEALED = """
    ip link set lo up
    ip link add near type veth peer name far
    ip address add 192.0.2.1/24 dev near
    ip link set near up
    ip route add default dev near
    exec strace --seccomp-bpf -f -qq -yy -e trace=bind,connect,listen,sendto,sendmsg,sendmmsg \
        -o trace "$@"
"""


def addresses(directory, *command):
    """Those that were listened on, and those that were spoken to."""
    need("unshare", "ip", "strace")
    sealed = ["unshare", "-rn", "sh", "-ec", SEALED, "sh", *command]
    subprocess.run(sealed, cwd=directory, check=True, stdout=subprocess.DEVNULL)
    lines = (directory / "trace").read_text(errors="replace").splitlines()
    listening = re.compile(r"listen\(\d+<TCP(?:v6)?:\[\[?([^\]]+?)\]?:\d+\]")
    speaking = re.compile(r'(?:connect|send\w+)\(.*(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')
    datagrams = re.compile(r'bind\(\d+<UDP.*(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')

    def found(*patterns):
        matches = (pattern.search(line) for line in lines for pattern in patterns)
        return {ip_address(match[1].removeprefix("::ffff:")) for match in matches if match}

    return found(listening, datagrams), found(speaking)


def test_the_trace_would_show_a_leak(tmp_path):
    leak = "import socket as s; a = s.create_server(('', 7000)); s.create_connection(('192.0.2.1', 7000))"
    listened, spoken = addresses(tmp_path, sys.executable, "-c", leak)
    assert (listened, spoken) == ({ip_address("0.0.0.0")}, {ip_address("192.0.2.1")})


@pytest.mark.faults
def test_a_local_run_listens_and_speaks_on_loopback_only(tmp_path):
    path = write_study(tmp_path, parameters=parameters(epochs=1), search={"trials": 1}, seeds=1)
    listened, spoken = addresses(tmp_path, AMCSTUDY, "run", path, *EXECUTORS["ray"])
    assert (tmp_path / "results/tiny/mlflow.db").exists()
    assert listened
    assert spoken
    assert [address for address in listened | spoken if not address.is_loopback] == []


def test_a_short_run_opens_no_network_socket(tmp_path):
    path = write_study(tmp_path, parameters=parameters(lr=0.05, epochs=1), seeds=1)
    assert addresses(tmp_path, AMCSTUDY, "run", path) == (set(), set())
    assert (tmp_path / "results/tiny/report.html").exists()
