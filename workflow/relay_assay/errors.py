"""Errors that are the user's to mend. The command line prints them with no traceback."""


class AssayError(Exception):
    """The message names the cause and, where there is one, the remedy."""
