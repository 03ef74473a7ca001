"""`amcstudy run`."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from study.cli.planning import headline, show_superseded
from study.cli.progress import watching
from study.cli.status import Overview
from study.cli.terminal import quoted, say
from study.driver.crew import Crew
from study.driver.running import Prepared, execute, prepare
from study.errors import BadInput
from study.storage.folder import Folder
from study.views.follower import StaleView


def run_studies(
    studies: Sequence[str],
    out: Path,
    address: str | None,
    overrides: Sequence[str],
    size: str | None,
    retry_failed: bool,
    crew: Crew,
) -> bool:
    """All are checked before any starts. Returns whether all gave every result."""
    prepared = [
        prepare(s, out=out, address=address, overrides=overrides, size=size) for s in studies
    ]
    folders = [each.folder for each in prepared]
    for each in prepared:
        if folders.count(each.folder) > 1:
            raise BadInput(f"two studies are called {each.plan.name}; give each a name of its own")
    outcomes = [_run(each, retry_failed, crew) for each in prepared]
    return all(outcomes)


def _run(prepared: Prepared, retry_failed: bool, crew: Crew) -> bool:
    say(headline(prepared), "bold")
    show_superseded(prepared)
    with stale_views_told(), watching(prepared) as watcher:
        execute(prepared, crew, retry_failed=retry_failed, tick=watcher.tick, finish=_finish)
    overview = Overview(Folder(prepared.folder))
    overview.show()
    where = quoted(prepared.folder)
    say()
    say("Next:", "bold")
    say(f"  open {quoted(Folder(prepared.folder).report)} in a browser")
    say(f"  amcstudy ui {where}")
    say(f"  amcstudy query {where} --sql 'SELECT label, test, accuracy FROM summary'")
    say()
    return overview.whole


@contextmanager
def stale_views_told() -> Iterator[None]:
    """At the end, when Ray's chatter no longer goes to the log; other warnings are dropped."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", StaleView)
        yield
    for warning in caught:
        if warning.category is StaleView:
            print(f"warning: {warning.message}", file=sys.stderr)


def _finish(folder: Folder) -> None:
    # Imported here, so that neither a refusal nor the first run waits for it.
    from study.cli.reporting import refresh_report

    refresh_report(folder)
