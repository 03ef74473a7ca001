"""`amcstudy run`."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from study.cli.display import displaying
from study.cli.options import Options
from study.cli.planning import headline, show_superseded
from study.cli.progress import Watcher
from study.cli.status import Overview
from study.cli.terminal import quoted, say
from study.driver.crew import Crew
from study.driver.mirroring import mirrored
from study.driver.running import Prepared, execute, prepare
from study.errors import BadInput, Displaced
from study.mirror.handle import checked_uri
from study.storage.folder import Folder
from study.views.follower import StaleView


def run_studies(studies: Sequence[str], options: Options, crew: Crew) -> bool:
    """Returns whether all gave every result that time allowed.

    Each gets an equal part of the time that the earlier ones have left.
    """
    prepared, deadline, outcomes = prepare_all(studies, options), options.deadline, []
    for number, each in enumerate(prepared):
        now = time.monotonic()
        own = None if deadline is None else now + (deadline - now) / (len(prepared) - number)
        outcomes.append(_run(each, replace(options, deadline=own), crew))
    return all(outcomes)


def prepare_all(studies: Sequence[str], options: Options) -> list[Prepared]:
    """All are checked before any starts."""
    if options.mirror is not None:
        checked_uri(options.mirror)
    out, address, size = options.out, options.address, options.size
    prepared = [
        prepare(s, out=out, address=address, overrides=options.overrides, size=size)
        for s in studies
    ]
    folders = [each.folder for each in prepared]
    for each in prepared:
        if folders.count(each.folder) > 1:
            raise BadInput(f"two studies are called {each.plan.name}; give each a name of its own")
    return prepared


def _run(checked: Prepared, options: Options, crew: Crew) -> bool:
    say(headline(checked), "bold")
    with warnings_told(), mirrored(checked, options.mirror) as (prepared, mirror):
        show_superseded(prepared)
        with displaying(options.progress_to) as display:
            execute(
                prepared,
                crew,
                retry_failed=options.retry_failed,
                deadline=options.deadline,
                tick=Watcher(prepared, display, mirror).tick,
                finish=finish,
            )
        return conclude(prepared, has_budget=options.deadline is not None)


def conclude(prepared: Prepared, *, has_budget: bool) -> bool:
    """Print the results, and what to do next. Returns whether they are all that time allowed."""
    overview = Overview(Folder(prepared.folder))
    overview.show()
    is_cut_short = has_budget and not overview.is_finished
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
def warnings_told() -> Iterator[None]:
    """Our own, at the end, when Ray's chatter no longer goes to the log; the others are dropped."""
    ours = (StaleView, Displaced)
    with warnings.catch_warnings(record=True) as caught:
        for category in ours:
            warnings.simplefilter("always", category)
        try:
            yield
        finally:
            for warning in (each for each in caught if each.category in ours):
                print(f"warning: {warning.message}", file=sys.stderr)


def finish(folder: Folder) -> None:
    # Imported here, so that neither a refusal nor the first run waits for it.
    from study.cli.reporting import refresh_report

    refresh_report(folder)
