"""From a status, headers and bytes to a Reply."""

import re
from collections.abc import Mapping
from dataclasses import replace

from relay_assay import kinds
from relay_assay.wire import sse
from relay_assay.wire.builder import ReplyBuilder
from relay_assay.wire.failures import classify, find_error, shorten
from relay_assay.wire.key_paths import Shapes, key_paths, shape_of
from relay_assay.wire.registry import CODECS
from relay_assay.wire.types import Failure, Protocol, Reply, Usage
from relay_assay.wire.values import (
    MAX_DEPTH,
    Json,
    TooDeep,
    as_text,
    count,
    load,
    number,
    objects,
    storable,
)

# A damaged stream is read on for its calls and usage, but not through megabytes of junk.
MAX_DAMAGED = 100
_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype|!--|html|head|body|script|meta|title)", re.I)


def parse(
    protocol: Protocol,
    status: int,
    headers: Mapping[str, str],
    body: bytes,
    *,
    count_only: bool = False,
) -> Reply:
    """Never raises. Header names are in lower case, and the body is already inflated."""
    return kinds.of(protocol).part("parse", parse_text)(protocol, status, headers, body, count_only)


def parse_text(
    protocol: str, status: int, headers: Mapping[str, str], body: bytes, count_only: bool
) -> Reply:
    builder = CODECS[protocol].builder()
    shapes: Shapes = {}
    documents, damage = _read(builder, body, shapes)
    keys = key_paths(shapes, len(body))
    builder.close()
    tokens = _token_count(documents) if count_only else None
    only_pings = builder.reply.streamed and keys in ([], ["type"])

    failure = None
    if not 200 <= status < 300:
        failure = _rejection(status, headers, body, builder.error)
    elif builder.error is not None:
        failure = classify(status, headers, builder.error)
    elif damage:
        failure = damage
    elif count_only and not tokens:
        failure = Failure("malformed", "The reply holds no token count.")
    elif not (count_only or builder.recognised or only_pings):
        failure = Failure("malformed", f"The reply does not follow the {protocol} protocol.")

    if count_only and failure is None:
        raw = storable(as_text(documents[-1]))
        reply = Reply("answer", usage=Usage(input=tokens), raw_usage=raw)
    else:
        reply = builder.finished(failure)
    if failure and (reply.raw_text or reply.thinking or reply.calls or reply.usage.output):
        # Something was generated, so it may have been billed whatever the status says.
        reply.failure = replace(failure, inside_success=True)
    # LiteLLM writes 0 where it has no price.
    if (cost := number(headers.get("x-litellm-response-cost"))) and cost > 0:
        reply.stated_cost = cost
    reply.keys = keys
    return reply


def _read(builder: ReplyBuilder, body: bytes, shapes: Shapes) -> tuple[list[Json], Failure | None]:
    """Feed the body to the builder. Returns the objects of a JSON body, and any damage."""
    try:
        if sse.is_stream(body):
            return [], _read_stream(builder, body, shapes)
        if _PAGE.match(body):
            advice = "The reply is a web page, not an API response. Check the base URL."
            return [], Failure("setup", advice)
        try:
            value = load(body)
        except ValueError:
            return [], Failure("malformed", _quoted("The reply is not JSON", body))
    except TooDeep:
        return [], Failure("limit", f"The reply's JSON is nested more than {MAX_DEPTH} deep.")
    documents = objects(value)
    # Gemini streams a JSON array when a gateway drops `alt=sse`.
    builder.reply.streamed = len(documents) > 1
    builder.offset = len(body)
    for document in documents:
        _take(builder, document, "", shapes)
    return documents, None


def _read_stream(builder: ReplyBuilder, body: bytes, shapes: Shapes) -> Failure | None:
    builder.reply.streamed = True
    damaged: list[int] = []
    for name, data, end in sse.events(body, builder.note):
        builder.offset = end
        if data is sse.DONE:
            builder.saw_done = True
            builder.event("done")
        elif isinstance(data, dict):
            if builder.saw_done:
                builder.note("data_after_done")
            _take(builder, data, name, shapes)
        elif data is not None:
            damaged.append(end)
            if len(damaged) >= MAX_DAMAGED:
                break
    if damaged:
        line = body[: damaged[0]].rsplit(b"\n", 1)[-1]
        lead = f"The stream is damaged before byte {damaged[0]}"
        return Failure("malformed", _quoted(lead, line))
    return None


def _take(builder: ReplyBuilder, document: Json, event_name: str, shapes: Shapes) -> None:
    error = find_error(document)
    if error is None and event_name == "error":
        error = document
    builder.fail(error)
    builder.read(document, event_name)
    if error is not None:
        builder.event("error")
    shapes[shape_of(document)] = None


def _token_count(documents: list[Json]) -> int | None:
    last = documents[-1] if documents else {}
    return count(last.get("input_tokens", last.get("totalTokens")))


def _rejection(status: int, headers: Mapping[str, str], body: bytes, error: Json | None) -> Failure:
    if 300 <= status < 400:
        error = {"message": f"HTTP {status}: a redirect where the API should be. Check the URL."}
    elif status == 407:
        error = {"message": "HTTP 407: a proxy refused the login; check HTTP_PROXY or ALL_PROXY."}
    elif error is None and _PAGE.match(body):
        # A page's words are not searched: its scripts and footers mention anything.
        error = {"message": f"HTTP {status}, with a web page."}
    elif error is None:
        error = {"message": _quoted(f"HTTP {status}", body)}
    return classify(status, headers, error)


def _quoted(lead: str, body: bytes) -> str:
    return shorten(f"{lead}: {body.decode(errors='replace').strip() or 'the body is empty.'}")
