"""Base URLs as people paste them."""

import re
from functools import cache
from urllib.parse import urlsplit

# `/v1`, `/v4`, `/v1beta`, and Google's `/v1beta/openai`.
_VERSION = re.compile(r"/v\d+((alpha|beta)\d*)?(/openai)?$")
# A key must stay out of URLs, and `alt` belongs to the endpoint.
_DROPPED_PARAMETERS = ("key", "alt")


@cache
def _endpoint() -> re.Pattern[str]:
    from relay_assay.wire.registry import CODECS  # each protocol's module imports this one

    return re.compile(f"/({'|'.join(codec.endpoints for codec in CODECS.values())})$")


def _split(base_url: str) -> tuple[str, str | None, list[str]]:
    """The service's root, its version segment (None if left to us), and the query's parameters."""
    url = urlsplit(base_url.strip())
    path, pasted_whole = _endpoint().subn("", url.path.rstrip("/"))
    query = [p for p in url.query.split("&") if p and p.split("=")[0] not in _DROPPED_PARAMETERS]
    origin = f"{url.scheme}://{url.netloc}"
    if version := _VERSION.search(path):
        return origin + path[: version.start()], version.group(), query
    return origin + path, "" if pasted_whole else None, query


def service_root(base_url: str) -> str:
    return _split(base_url)[0]


def without_added_version(base_url: str, endpoint: str) -> str:
    """The address, spelt so that no version is added to a path of its own."""
    url = urlsplit(base_url)
    path = url.path.rstrip("/")
    if not path or _split(base_url)[1] is not None:
        return base_url
    return url._replace(path=f"{path}/{endpoint}").geturl()


def endpoint_url(base_url: str, endpoint: str, *, gemini: bool = False) -> str:
    root, version, query = _split(base_url)
    # A service that publishes an OpenAI-style address serves Gemini's protocol beside it.
    if gemini and version in (None, "/v1", "/v1beta/openai"):
        version = "/v1beta"
    elif version is None:
        version = "/v1"
    path, _, own_query = endpoint.partition("?")
    parameters = "&".join(filter(None, [own_query, *query]))
    return f"{root}{version}/{path}" + (f"?{parameters}" if parameters else "")
