"""A real SLURM on the test hosts, as an ordinary installation has it but for its paths."""

import shlex
import subprocess

from tests.cluster.hosts import ADDRESSES
from tests.support import wait_for

_CONFIGURATION = """
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/tmp/slurm-state
SlurmdSpoolDir=/tmp/slurm-spool
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
NodeName=head,worker CPUs=1 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""
_MUNGE = (
    "munged --force --key-file={key} --socket=/run/munge.socket --pid-file=/run/munge.pid "
    "--log-file=/tmp/munge.log --seed-file=/tmp/munge.seed"
)


class Slurm:
    def __init__(self, lab):
        self._lab, self._file = lab, lab.directory / "slurm.conf"
        self._file.write_text(_CONFIGURATION.format(directory=lab.directory))
        (key := lab.directory / "munge.key").write_bytes(lab.key.read_bytes())
        key.chmod(0o600)
        for name in ADDRESSES:
            daemons = "slurmctld; slurmd" if name == "head" else "slurmd"
            self.run(f"{_MUNGE.format(key=key)}; {daemons}", name)
        wait_for(lambda: self.run("sinfo --noheader --format=%T,%D") == "idle,2", 60)

    def run(self, script, name="head"):
        """In the lab's folder, which both hosts see, and with the installations of `ray up`."""
        programs = ":".join(f"{home}/amcstudy/.venv/bin" for home in self._lab.homes.values())
        settings = f"SLURM_CONF={self._file} PATH={programs}:$PATH:/usr/sbin"
        start = f"cd {self._lab.directory}; export {settings}"
        unchecked = ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"]
        ssh = ["ssh", "-q", "-i", self._lab.key, *unchecked, f"root@{ADDRESSES[name]}"]
        command = f"sh -ec {shlex.quote(f'{start}; {script}')}"
        return subprocess.check_output([*ssh, command], text=True, stdin=subprocess.DEVNULL).strip()
