"""Keys: read from the environment, here and nowhere else."""

import os
from collections.abc import Iterable

from relay_assay.errors import AssayError
from relay_assay.study.endpoints import Endpoint

# For local servers and the lab, which want some key but no particular one.
NO_KEY = "no-key"
WRONG_KEY = "invalid-0000000000000000"


def read_keys(endpoints: Iterable[Endpoint]) -> dict[str, str]:
    """The keys of these endpoints, by variable name."""
    names = sorted({e.key_env for e in endpoints if e.key_env and not e.simulated})
    keys = {name: os.environ.get(name, "").strip() for name in names}
    if unset := [name for name, key in keys.items() if not key]:
        raise AssayError(f"nothing was sent: set {', '.join(unset)} in the environment")
    for name, key in keys.items():
        if not all("!" <= char <= "~" for char in key):
            raise AssayError(f"nothing was sent: {name} holds a space or a character no key has")
    return keys
