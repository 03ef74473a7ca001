"""A laptop, and two test hosts that it brings up with the repository's cluster.yaml."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.cluster.hosts import ADDRESSES, host
from tests.support import ROOT, started


class Lab(ExitStack):
    def __init__(self, directory):
        """The hosts can see `directory`, but not the laptop's /tmp."""
        super().__init__()
        self.directory, self.key = directory, directory / "key"
        self.file, self.checkout = directory / "cluster.yaml", directory / "checkout"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key], check=True)
        text = (ROOT / "cluster.yaml").read_text()
        for blank, value in {
            "HEAD_ADDRESS": ADDRESSES["head"],
            "WORKER_ADDRESS": ADDRESSES["worker"],
            "ssh_user: USER": "ssh_user: root",
            "# ssh_private_key: ~/.ssh/amcstudy": f"ssh_private_key: {self.key}",
        }.items():
            assert blank in text
            text = text.replace(blank, value)
        self.file.write_text(text)
        shutil.copytree(
            ROOT, self.checkout, ignore=shutil.ignore_patterns(".*", "results", "tests")
        )
        self._wheels = shutil.copytree(ROOT / ".wheels", directory / "wheels")
        self._hosts = {name: self.enter_context(ExitStack()) for name in ADDRESSES}
        self.homes = {name: directory / name / "home" for name in ADDRESSES}
        self._env = os.environ | dict.fromkeys(("HOME", "RAY_TMPDIR", "TMPDIR"), str(directory))

    def boot(self, name):
        self._hosts[name].enter_context(host(name, self.directory / name, self.key, self._wheels))

    def kill(self, name):
        self._hosts[name].close()

    def destroy(self, name):
        self.kill(name)
        shutil.rmtree(self.directory / name)

    def start(self, program, *arguments, cwd=None):
        return started(
            Path(sys.executable).with_name(program),
            *arguments,
            cwd=cwd or self.checkout,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def run(self, program, *arguments, code=0, cwd=None):
        with self.start(program, *arguments, cwd=cwd) as process:
            said = process.communicate()[0]
        assert process.returncode == code, said
        return said

    def ray(self, command, *arguments):
        return self.run("ray", command, self.file, *arguments)

    def wait_for_the_worker(self):
        script = "while ray.cluster_resources()['CPU'] < 2: time.sleep(1)"
        script = f"import ray, time; ray.init('auto')\n{script}"
        self.ray("exec", f'timeout --foreground 600 python -c "{script}"')
