"""Errors that are the user's to mend. The command line prints them with no traceback."""

# The exit code of any error. 1 and 2 are taken: they are verdicts of `assay check`.
ERROR = 3


class AssayError(Exception):
    """The message names the cause and, where there is one, the remedy."""
