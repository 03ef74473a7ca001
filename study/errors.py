"""The two ways in which a command ends early with a message."""


class BadInput(Exception):
    """Something that the user must fix; the message says where, what and how."""


class Stopped(Exception):
    """A study cannot go on for now; what was committed is kept, and the same command resumes."""
