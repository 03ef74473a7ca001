"""The processes beside a driver. Quick to import, so that they can start before it imports torch."""

from contextlib import ExitStack

from study.executor.forkserver import ForkServer
from study.views.follower import Follower


class Crew(ExitStack):
    """They do their imports while the driver plans. Closing the crew ends them."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self.server = self.enter_context(ForkServer())
        # With an address, Ray does the work.
        if address is None:
            self.server.start()
        self._standing_by = [self._new_follower()]

    def follower(self) -> Follower:
        """One that has no folder yet."""
        return self._standing_by.pop() if self._standing_by else self._new_follower()

    def _new_follower(self) -> Follower:
        follower = Follower()
        self.callback(follower.close)
        return follower
