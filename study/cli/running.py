"""`amcstudy run`."""

import sys
import time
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
    deadline: float | None,
) -> bool:
    """All are checked before any starts. Returns whether all gave every result that time allowed.

    Each gets an equal part of the time that the earlier ones have left.
    """
    prepared = [
        prepare(s, out=out, address=address, overrides=overrides, size=size) for s in studies
    ]
    folders = [each.folder for each in prepared]
    for each in prepared:
        if folders.count(each.folder) > 1:
            raise BadInput(f"two studies are called {each.plan.name}; give each a name of its own")
    outcomes = []
    for number, each in enumerate(prepared):
        now = time.monotonic()
        own = None if deadline is None else now + (deadline - now) / (len(prepared) - number)
        outcomes.append(_run(each, retry_failed, crew, own))
    return all(outcomes)


def _run(prepared: Prepared, retry_failed: bool, crew: Crew, deadline: float | None) -> bool:
    say(headline(prepared), "bold")
    show_superseded(prepared)
    with stale_views_told(), watching(prepared) as watcher:
        execute(
            prepared,
            crew,
            retry_failed=retry_failed,
            deadline=deadline,
            tick=watcher.tick,
            finish=_finish,
        )
    overview = Overview(Folder(prepared.folder))
    overview.show()
    is_cut_short = deadline is not None and not overview.is_finished
    if is_cut_short:
        say()
        say("The budget has ended the study early. Another run goes on from here.")
        if lacking := overview.without_intervals:
            say(f"The time was too short for an interval in {lacking} of the arms.")
    where = quoted(prepared.folder)
    say()
    say("Next:", "bold")
    say(f"  open {quoted(Folder(prepared.folder).report)} in a browser")
    say(f"  amcstudy ui {where}")
    say(f"  amcstudy query {where} --sql 'SELECT label, test, accuracy FROM summary'")
    say()
    if is_cut_short:
        return not (overview.without_intervals or overview.has_failures)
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
