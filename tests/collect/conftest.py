from helpers.fixtures import server, study

__all__ = ["server", "study"]
