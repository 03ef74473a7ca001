"""What a laptop and a head say to each other, as JSON, and where things lie on the head."""

from typing import Any

from pydantic import BaseModel

RESULTS, HOME = "results", ".amcstudy"
"""Both count from the home folder."""
MARK = "amcstudy answers: "
"""A login may print other lines too."""


class Order(BaseModel):
    """What a campaign was asked to do."""

    study: str
    """A hash of the study file and the user's code. The file names its data by their hashes."""
    budget: str | None
    retry_failed: bool
    mirror: str | None

    def may_attach_to(self, running: "Order") -> bool:
        """Options need not be repeated, but cannot be changed."""
        given = {key: value for key, value in self.model_dump().items() if value}
        return given.items() <= running.model_dump().items()


class Start(BaseModel):
    order: Order
    files: dict[str, str]
    """The texts of the study file and the user's code, by their paths."""
    data: dict[str, str]
    """The hash of each data file, by its path."""
    seconds: float | None
    """What is left of the budget."""


class Status(BaseModel):
    fingerprint: str
    order: Order | None
    """None unless a campaign runs, or has ended unseen."""
    is_running: bool
    exit_code: int | None
    progress: dict[str, Any] | None
    complaints: list[str]
    """The last lines of the driver's errors and warnings."""


class Answer(BaseModel):
    status: Status | None = None
    error: str | None = None
    is_bad_input: bool = False
