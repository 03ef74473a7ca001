"""A laptop's side of a campaign: starting it or attaching to it, and following it to its end."""

import shlex
import tempfile
import time
from pathlib import Path

from study.cluster.connection import Connection
from study.cluster.copy import LocalCopy
from study.cluster.messages import Order, Start, Status
from study.cluster.packing import Package
from study.driver.running import Prepared
from study.errors import BadInput, Stopped
from study.storage.folder import Folder
from study.storage.merging import Side
from study.system.version import FINGERPRINT

_LEAST_SECONDS_BETWEEN_FETCHES = 5.0
_OWN_EXIT_CODES = (0, 1, 2)
"""The others follow a signal."""


class RemoteCampaign:
    """Its user holds the lock of the local folder."""

    def __init__(
        self,
        connection: Connection,
        prepared: Prepared,
        *,
        budget: str | None,
        retry_failed: bool,
        mirror: str | None,
    ) -> None:
        """Fetches what the head has of the study, and plans with that."""
        self._connection, self.name = connection, prepared.plan.name
        self.folder = Folder(prepared.folder)
        self._copy, self._fetch_due = LocalCopy(connection, self.folder), 0.0
        self.status = connection.ask("open", self.name)
        self._copy.update(None, is_final=not self.status.is_running)
        self.prepared = prepared.refreshed()
        self._package = Package(self.prepared)
        study = self._package.digest
        self._order = Order(study=study, budget=budget, retry_failed=retry_failed, mirror=mirror)
        self._has_study_file = False
        self.shortfall: str | None = None
        """What the folder lacks although the end has been fetched."""
        self.is_new = self._needs_a_start(self.status)

    def _needs_a_start(self, status: Status) -> bool:
        head, folder = self._connection.head, shlex.quote(str(self.folder.path))
        if status.is_running:
            if status.order is None or not self._order.may_attach_to(status.order):
                raise BadInput(
                    f"{self.name} runs on {head} with another study file, other code or other "
                    f"options; end it first with `amcstudy stop {folder} --cluster FILE`"
                )
            return False
        # One that ended while the laptop was away must not get its budget a second time.
        if status.order == self._order and status.exit_code in _OWN_EXIT_CODES:
            return False
        if status.fingerprint != FINGERPRINT:
            raise BadInput(
                f"{head} has another version of the code ({status.fingerprint}) than this machine "
                f"({FINGERPRINT}); run `ray down` and `ray up`"
            )
        return True

    def start(self, deadline: float | None) -> None:
        """`deadline` is by `time.monotonic`."""
        package = self._package
        if package.links:
            with tempfile.TemporaryDirectory() as tree:
                package.link_into(Path(tree))
                self._connection.send_data(Path(tree))
        self._connection.send_records(self.folder)
        seconds = None if deadline is None else deadline - time.monotonic()
        start = Start(order=self._order, files=package.files, data=package.data, seconds=seconds)
        self.status = self._connection.ask("start", self.name, start)

    def poll(self) -> bool:
        """Update `status`, and now and then the folder. Returns False once the end has been fetched."""
        began, status = time.monotonic(), self._connection.ask("status", self.name)
        if not status.is_running and status.exit_code is None:
            self.folder.away.unlink(missing_ok=True)
            raise Stopped(
                f"{self.name} no longer runs on {self._connection.head}, which may have been "
                "restarted or replaced; the same command resumes it"
            )
        # Until the driver has planned, the head may still have an earlier plan.
        has_planned = status.progress is not None or status.exit_code in (0, 1)
        plan_of: Side | None = "theirs" if has_planned else None
        lacks_study_file = has_planned and not self._has_study_file
        if not status.is_running:
            self.shortfall = self._copy.take_the_end(plan_of)
        else:
            if lacks_study_file or began >= self._fetch_due:
                self._copy.update(plan_of, is_final=False)
                took = time.monotonic() - began
                self._fetch_due = time.monotonic() + max(_LEAST_SECONDS_BETWEEN_FETCHES, took)
            self.folder.away.touch()
        if lacks_study_file and self.folder.plan.exists():
            self.prepared.write_study_file()
            self._has_study_file = True
        self.status = status
        return status.is_running
