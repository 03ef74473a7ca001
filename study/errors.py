"""The two ways in which a command ends early with a message, and a warning."""


class BadInput(Exception):
    """Something that the user must fix; the message says where, what and how."""


class Stopped(Exception):
    """A study cannot go on for now; what was committed is kept, and the same command resumes."""


class Displaced(UserWarning):
    """Another copy of the study has done some runs too, and its results now stand for them."""

    def __init__(self, kept_in: object, runs: list[str]) -> None:
        super().__init__(
            f"{len(runs)} runs, such as {runs[0]}, were done both here and in the other copy of this "
            f"study. Its results stand, and this folder's own are now in {kept_in}"
        )
