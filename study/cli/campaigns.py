"""`amcstudy run --cluster`."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from study.cli.display import Display, Progress, displaying
from study.cli.options import Options
from study.cli.planning import headline, show_superseded
from study.cli.running import conclude, finish, prepare_all, warnings_told
from study.cli.terminal import printable, quoted, say
from study.cluster.campaign import RemoteCampaign
from study.cluster.connection import Connection, Unreachable
from study.driver.crew import Crew
from study.executor.login import login_to_head
from study.mirror.handle import checked_uri
from study.storage.folder import Folder

_SECONDS_BETWEEN_POLLS = 2.0
_SECONDS_OF_PATIENCE = 45.0
"""With a head that cannot be reached, as after a change of networks."""


def run_on_cluster(
    studies: Sequence[str], options: Options, cluster: Path, crew: Crew, *, detach: bool
) -> int:
    """All run at once, so that none waits for the laptop. Returns the highest exit code."""
    prepared, connection = prepare_all(studies, options), Connection(login_to_head(cluster))
    mirror = options.mirror and checked_uri(options.mirror)
    with warnings_told(), ExitStack() as held:
        campaigns = []
        for each in prepared:
            held.enter_context(Folder(each.folder).claimed())
            campaigns.append(
                RemoteCampaign(
                    connection,
                    each,
                    budget=options.budget,
                    retry_failed=options.retry_failed,
                    mirror=mirror,
                )
            )
        for campaign in campaigns:
            say(headline(campaign.prepared), "bold")
            show_superseded(campaign.prepared)
            if campaign.is_new:
                say(f"Sending it to {connection.head}...")
                campaign.start(options.deadline)
            say(f"{'Started' if campaign.is_new else 'Attached to it'} on {connection.head}.")
        with displaying() as display:
            _Following(campaigns, display, crew, held).until_done(detach=detach)
        for campaign in filter(_has_results, campaigns):
            finish(campaign.folder)
    return max(_conclude(campaign, cluster) for campaign in campaigns)


class _Following:
    def __init__(
        self, campaigns: list[RemoteCampaign], display: Display, crew: Crew, held: ExitStack
    ) -> None:
        self._live, self._display, self._crew, self._held = list(campaigns), display, crew, held
        self._without_views = list(campaigns)
        self._are_several = len(campaigns) > 1

    def until_done(self, *, detach: bool) -> None:
        """With `detach`, only until each driver has passed its checks."""
        reached = time.monotonic()
        while True:
            try:
                self._live = [campaign for campaign in self._live if self._poll(campaign, detach)]
                reached = time.monotonic()
            except Unreachable:
                if time.monotonic() - reached > _SECONDS_OF_PATIENCE:
                    raise
                for campaign in self._live:
                    self._show(campaign, Progress("the head cannot be reached; trying again"))
            if not self._live:
                return
            time.sleep(_SECONDS_BETWEEN_POLLS)

    def _poll(self, campaign: RemoteCampaign, detach: bool) -> bool:
        """Returns whether to follow it further."""
        is_running = campaign.poll()
        if campaign in self._without_views and campaign.folder.plan.exists():
            self._without_views.remove(campaign)
            self._held.enter_context(self._crew.follower().following(campaign.folder.path))
        if (progress := campaign.status.progress) is not None:
            self._show(campaign, Progress(**progress))
        return is_running and not (detach and progress)

    def _show(self, campaign: RemoteCampaign, progress: Progress) -> None:
        self._display.show(progress, campaign.name if self._are_several else "")


def _has_results(campaign: RemoteCampaign) -> bool:
    return campaign.status.exit_code in (0, 1) and bool(campaign.folder.record_files())


def _conclude(campaign: RemoteCampaign, cluster: Path) -> int:
    status, order = campaign.status, campaign.status.order
    if status.exit_code is None:
        say(f"{campaign.name} goes on. The same command without --detach attaches to it, and")
        say(f"  amcstudy stop {quoted(campaign.folder.path)} --cluster {quoted(cluster)}")
        say("ends it.")
        return 0
    has_stopped = any(line.startswith("error: ") for line in status.complaints)
    is_whole = True
    if _has_results(campaign) and not has_stopped:
        is_whole = conclude(campaign.prepared, has_budget=bool(order and order.budget))
    for line in status.complaints:
        print(printable(line), file=sys.stderr)
    if status.exit_code and not status.complaints and not _has_results(campaign):
        killed = f"its driver ended with exit code {status.exit_code}; the same command resumes"
        print(f"error: {campaign.name}: {killed}", file=sys.stderr)
    if campaign.shortfall:
        print(printable(f"error: {campaign.shortfall}"), file=sys.stderr)
    return status.exit_code or int(bool(campaign.shortfall) or not is_whole)
