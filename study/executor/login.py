"""How to log in to the head of a cluster, as Ray's own launcher would."""

import io
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.autoscaler._private import command_runner, commands
from ray.autoscaler._private.local import node_provider
from ray.autoscaler._private.providers import _get_node_provider
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from study.errors import BadInput
from study.executor.overrides import attribute_set

_SECONDS_TO_CONNECT = 15


@dataclass(frozen=True)
class Login:
    ssh: tuple[str, ...]
    """The program with its options."""
    target: str
    """USER@HOST."""

    def command(self, words: Sequence[str]) -> list[str]:
        """Runs them with the environment that `ray exec` gives, but with no terminal."""
        return [*self.ssh, self.target, *command_runner._with_interactive(shlex.join(words))]


def login_to_head(file: Path) -> Login:
    """`file` is what `ray up` was given."""
    if not file.is_file():
        raise BadInput(f"--cluster {file} is no file; name the one that `ray up` was given")
    try:
        written = YAML(typ="safe", pure=True).load(file)
    except YAMLError as error:
        raise BadInput(f"--cluster {file} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(written, dict):
        raise BadInput(f"--cluster {file} holds no keys; name the file that `ray up` was given")
    said = io.StringIO()
    try:
        # Its log has the real stderr, and would list the addresses that it knows.
        quiet = attribute_set(node_provider.logger, "disabled", True)
        with redirect_stdout(said), redirect_stderr(said), quiet:
            return _login(written, file)
    except BadInput:
        raise
    # Ray's launcher raises all kinds of errors, and prints the cause of some.
    except Exception as error:
        lines = f"{error}\n{said.getvalue()}".strip().splitlines()
        raise BadInput(
            f"--cluster {file}: Ray finds no head by this file ({lines[0] if lines else error!r}); "
            "check it, and run `ray up` first"
        ) from None


def _login(written: dict[str, Any], file: Path) -> Login:
    config = commands._bootstrap_config(written)
    if config.get("docker", {}).get("container_name"):
        raise BadInput(
            f"--cluster {file}: the cluster runs in Docker, which this cannot reach into; use "
            "`ray job submit` with --mirror"
        )
    name, about = config["cluster_name"], config["provider"]
    provider = _get_node_provider(about, name)
    # Ray knows that a local provider's head is up only from a file in /tmp, which a reboot deletes.
    head = about.get("head_ip") or commands._get_running_head_node(config, str(file), None)
    is_internal = about.get("use_internal_ips", False) and not about.get("use_external_head_ip")
    runner: Any = provider.get_command_runner(
        "", head, config["auth"], name, subprocess, is_internal
    )
    options = runner.ssh_options.to_ssh_options_list(timeout=_SECONDS_TO_CONNECT)
    return Login(("ssh", *options), f"{runner.ssh_user}@{runner._get_ssh_target()}")
