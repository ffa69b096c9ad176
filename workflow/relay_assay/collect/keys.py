"""API keys. Only this module reads them from the environment. A user's file may give others."""

import os
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from relay_assay.errors import AssayError
from relay_assay.study.endpoints import Endpoint

# For local servers and the lab, which want some key but no particular one.
NO_KEY = "no-key"
WRONG_KEY = "invalid-0000000000000000"
# These stay out of the environment, which other programs can read and every child inherits.
_provided: dict[str, str] = {}
_origins: dict[str, str] = {}


def origin_of(url: str) -> str:
    """The scheme, host and port. It is empty if the address cannot be read."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return ""
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def provide_key(variable: str, key: str, url: str) -> None:
    """Use this key in place of the environment variable, and only at the origin of this address."""
    _provided[variable], _origins[variable] = key, origin_of(url)


def read_keys(endpoints: Iterable[Endpoint]) -> dict[str, str]:
    """The keys and header values of these endpoints, by variable name."""
    real = [endpoint for endpoint in endpoints if not endpoint.simulated]
    for endpoint in real:
        origin = origin_of(endpoint.base_url)
        for name in filter(None, (endpoint.key_env, *endpoint.headers.values())):
            if _origins.get(name, origin) != origin:
                raise AssayError(f"nothing was sent: {name} is for {_origins[name]}, not {origin}")
    key_names = {endpoint.key_env for endpoint in real if endpoint.key_env}
    names = sorted(key_names.union(*(endpoint.headers.values() for endpoint in real)))
    keys = {name: (_provided.get(name) or os.environ.get(name, "")).strip() for name in names}
    if unset := [name for name, key in keys.items() if not key]:
        raise AssayError(f"nothing was sent: set {', '.join(unset)} in the environment")
    for name, key in keys.items():
        # A header's value may have a scheme before it, as in "Basic ...".
        lowest = "!" if name in key_names else " "
        if not all(lowest <= char <= "~" for char in key):
            raise AssayError(f"nothing was sent: {name} holds a space or a character no key has")
    return keys


def further_headers(endpoint: Endpoint, keys: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): keys.get(env, NO_KEY) for name, env in endpoint.headers.items()}
