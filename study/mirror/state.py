"""What a mirror's keeper tells its driver."""

from dataclasses import dataclass
from typing import Literal

OTHER = "its mirror"
"""What the messages of a merge call it."""


@dataclass(frozen=True)
class State:
    stage: Literal["starting", "reached", "fetched", "done", "refused"] = "starting"
    problem: str | None = None
    """Why the last step failed. After `refused` it is not tried again."""
    is_silent: bool = False
    """Whether the last renewal of the lease failed."""

    @property
    def trouble(self) -> str | None:
        return self.problem or ("it does not answer" if self.is_silent else None)
