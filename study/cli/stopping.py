"""`amcstudy stop`."""

from pathlib import Path

from study.cli.running import warnings_told
from study.cli.terminal import say
from study.cluster.connection import Connection
from study.cluster.copy import LocalCopy
from study.errors import BadInput, Stopped
from study.executor.login import login_to_head
from study.storage.folder import Folder
from study.storage.merging import Side


def stop_campaign(path: Path, cluster: Path) -> None:
    """End the campaign of the study that has its folder at `path`, and fetch what it has done."""
    if path.is_file():
        raise BadInput(f"{path} is a file; name the study's folder, such as results/{path.stem}")
    folder, name = Folder(path), path.absolute().name
    folder.check_usable()
    connection = Connection(login_to_head(cluster))
    status = connection.ask("status", name)
    if status.order is None and not status.is_running:
        raise BadInput(f"no campaign called {name} runs on {connection.head}")
    connection.ask("stop", name)
    say(f"{name} has {'been stopped' if status.is_running else 'already ended'}.")
    # A command that is attached fetches the end by itself.
    if not folder.has_driver():
        with warnings_told(), folder.claimed():
            # A local run since the campaign's start has removed the mark, and has the later plan.
            plan_of: Side = "theirs" if folder.away.exists() else "ours"
            if shortfall := LocalCopy(connection, folder).take_the_end(plan_of):
                raise Stopped(shortfall)
        say(f"{path} has all that it had committed.")
