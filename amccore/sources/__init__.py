"""Users' data sets and recordings."""


class SourceError(ValueError):
    """A file that is broken or ambiguous. The message names the cause, and leaves out the path.

    What the user can give to fix it is a field of `ReceiverSettings`, in backticks.
    """
