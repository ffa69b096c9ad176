"""The protocols by name, and what is common to their requests."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from relay_assay.errors import AssayError
from relay_assay.wire import chat, gemini, messages, responses
from relay_assay.wire.draft import Draft
from relay_assay.wire.types import HttpRequest, Protocol, Request
from relay_assay.wire.values import Json

Feature = Literal["count", "stop"]


@dataclass(frozen=True)
class Codec:
    encode: Callable[[str, str, Request], HttpRequest]
    draft: Callable[[], Draft]
    # The header that carries the key, if it is no Bearer token.
    key_header: str | None = None
    lacks: tuple[Feature, ...] = ()


CODECS: dict[Protocol, Codec] = {
    "chat": Codec(chat.encode, chat.ChatDraft, lacks=("count",)),
    "responses": Codec(responses.encode, responses.ResponsesDraft, lacks=("stop",)),
    "messages": Codec(messages.encode, messages.MessagesDraft, key_header="x-api-key"),
    "gemini": Codec(gemini.encode, gemini.GeminiDraft, key_header="x-goog-api-key"),
}


def supports(protocol: Protocol, feature: Feature) -> bool:
    return feature not in CODECS[protocol].lacks


def auth_headers(protocol: Protocol, key: str) -> dict[str, str]:
    name = CODECS[protocol].key_header
    return {name: key} if name else {"authorization": f"Bearer {key}"}


def encode(protocol: Protocol, base_url: str, model: str, request: Request) -> HttpRequest:
    if request.count_only and not supports(protocol, "count"):
        raise AssayError(f"The {protocol} protocol has no endpoint that counts tokens.")
    if request.stop and not supports(protocol, "stop"):
        raise AssayError(f"The {protocol} protocol has no stop sequences.")
    plain = CODECS[protocol].encode(base_url, model, request)
    headers = {"content-type": "application/json", **plain.headers}
    headers |= {name.lower(): value for name, value in request.extra_headers.items()}
    # The protocols write None for what the request leaves unset.
    body = {name: value for name, value in plain.body.items() if value is not None}
    if inner := body.get(gemini.COUNT_WRAPPER):
        body[gemini.COUNT_WRAPPER] = _merged(inner, request.extra_body)
    else:
        body = _merged(body, request.extra_body)
    return HttpRequest(plain.url, headers, body)


def _merged(body: Json, extra: Json) -> Json:
    merged = dict(body)
    for name, value in extra.items():
        both_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        merged[name] = _merged(body[name], value) if both_objects else value
    return merged
