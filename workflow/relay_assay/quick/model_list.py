"""Asks a relay for its list of models. The request is free, and nothing from it is stored."""

import asyncio
import difflib
import json
from collections.abc import Sequence

from relay_assay import wire
from relay_assay.collect.keys import NO_KEY, further_headers, read_keys
from relay_assay.collect.redact import redactor_for
from relay_assay.collect.transport import client_for, exchange
from relay_assay.errors import AssayError
from relay_assay.quick.aliases import is_same
from relay_assay.study.config import Limits
from relay_assay.study.endpoints import Endpoint, lab_name
from relay_assay.wire.types import Protocol, Request
from relay_assay.wire.urls import endpoint_url

LIMITS = Limits(deadline_s=20)
LONGEST_ID = 200
MOST_SUGGESTIONS = 5


def list_models(endpoint: Endpoint, protocols: Sequence[Protocol]) -> list[str]:
    """Each protocol sends the key in its own way, so the protocols are tried in turn."""
    return asyncio.run(_list_models(endpoint, protocols))


async def _list_models(endpoint: Endpoint, protocols: Sequence[Protocol]) -> list[str]:
    keys = read_keys([endpoint])
    key = keys.get(endpoint.key_env or "", NO_KEY)
    redact = redactor_for(endpoint, keys)
    # It is encoded only to get the headers that the protocol requires.
    empty_request = Request(prompt="", max_output_tokens=1)
    causes = []
    async with client_for(endpoint.base_url) as client:
        for protocol in protocols:
            headers = wire.encode(protocol, endpoint.base_url, "", empty_request).headers
            headers |= wire.auth_headers(protocol, key, endpoint.key_header)
            headers |= further_headers(endpoint, keys)
            url = endpoint_url(endpoint.base_url, "models", gemini=protocol == "gemini")
            reply = await exchange(client, url, headers, None, LIMITS)
            if reply.status == 200 and (ids := _ids(reply.body)):
                return sorted({redact(id)[:LONGEST_ID] for id in ids})
            if reply.broke:
                causes.append(redact(reply.broke.message))
                break
            causes.append(f"HTTP {reply.status}")
    raise AssayError(
        f"the relay lists no models ({causes[0]}); check the URL and the key, or give --model"
    )


def _ids(body: bytes) -> list[str]:
    """Most protocols list `data` by `id`, and Gemini's lists `models` by `name`."""
    try:
        page = json.loads(body)
        ids = [entry.get("id") or entry["name"] for entry in page.get("data") or page["models"]]
        return [id.removeprefix("models/") for id in ids]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def suggest_model_id(endpoint: Endpoint) -> str:
    """Advice on an id that the relay rejected. Empty if it has no list, or lists that very id."""
    if lab_name(endpoint.base_url):
        return ""
    try:
        listed = list_models(endpoint, [endpoint.protocol])
    except AssayError:
        return ""
    wanted = endpoint.model
    if wanted in listed:
        return ""
    aliases = [id for id in listed if is_same(id, wanted)]
    spelt_alike = difflib.get_close_matches(wanted, listed, MOST_SUGGESTIONS)
    similar = list(dict.fromkeys(aliases + spelt_alike))[:MOST_SUGGESTIONS]
    if not similar:
        return f"It lists no id like {wanted}; `assay check` without --model shows what it sells."
    # The ids are the relay's text, so control characters in them are escaped.
    names = " or ".join(ascii(id)[1:-1] for id in similar)
    return f"It does not list {wanted}. Did you mean {names}?"
