"""A relay over a real API. The upstream's bytes pass through unless a fault changes them."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import httpx
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from relay_assay.lab.endpoint import Endpoint
from relay_assay.lab.exchange import Exchange, Json, Rejection, Tokens
from relay_assay.lab.protocols import PROTOCOLS

PASSED_UP = ("authorization", "x-api-key", "x-goog-api-key", "anthropic-version", "anthropic-beta")
# These describe one connection, or a body that has since been decoded.
NOT_PASSED_DOWN = {"connection", "keep-alive", "transfer-encoding"}
NOT_PASSED_DOWN |= {"content-length", "content-encoding"}


async def forward(
    client: httpx.AsyncClient, endpoint: Endpoint, x: Exchange, request: Request, path: str
) -> Response:
    body = json.loads(await request.body())
    if x.protocol == "gemini":
        path = path.replace(f"/models/{x.sold}:", f"/models/{x.ask.model}:")
    else:
        body["model"] = x.ask.model
    if x.ask.hidden:
        PROTOCOLS[x.protocol].prepend_system(body.get("generateContentRequest", body), x.ask.hidden)
    if x.ask.stream and not x.ask.stream_usage:
        # The relay needs the usage for its bill, even if the caller does not.
        body["stream_options"] = {"include_usage": True}
    root = str(endpoint.relay.upstream).rstrip("/").removesuffix("/v1").removesuffix("/v1beta")
    headers = {name: request.headers[name] for name in PASSED_UP if name in request.headers}
    sent = client.build_request(
        "POST", f"{root}/{path}", params=request.url.query, headers=headers, json=body
    )
    rewriter = Rewriter(endpoint, x)
    try:
        reply = await client.send(sent, stream=True)
        headers = {key: value for key, value in reply.headers.items() if key not in NOT_PASSED_DOWN}
        if reply.is_success and "event-stream" in headers.get("content-type", ""):
            return StreamingResponse(_relay_stream(reply, rewriter), reply.status_code, headers)
        content = await reply.aread()
    except httpx.HTTPError as error:
        raise Rejection(502, f"The upstream failed: {type(error).__name__}.") from error
    if reply.is_success and not x.counting:
        content = rewriter.rewrite(content)
        rewriter.settle()
    return Response(content, reply.status_code, headers)


@dataclass
class Rewriter:
    """Restores the model's name in each payload of one reply, and meters its usage."""

    endpoint: Endpoint
    x: Exchange
    # A stream may give its usage in parts.
    usage: Json = field(default_factory=dict)
    reported: Tokens | None = None

    def rewrite(self, raw: bytes) -> bytes:
        """The payload to pass on; nothing for usage that the caller did not ask for."""
        x, protocol = self.x, PROTOCOLS[self.x.protocol]
        try:
            payload = json.loads(raw)
        except ValueError:
            return raw
        if not isinstance(payload, dict):
            return raw
        envelope, changed = protocol.envelope(payload), False
        if x.ask.model != x.sold and protocol.model_key in envelope:
            envelope[protocol.model_key], changed = x.sold, True
        if usage := envelope.get(protocol.usage_key):
            self.usage |= {key: value for key, value in usage.items() if value is not None}
            true = protocol.read_usage(self.usage)
            self.reported = self.endpoint.meter(x, true)
            if x.ask.stream and not x.ask.stream_usage and not payload.get("choices"):
                return b""
            if self.reported != true:
                changes = _differences(protocol.usage(true), protocol.usage(self.reported))
                envelope[protocol.usage_key], changed = _overlay(usage, changes), True
        return json.dumps(payload, ensure_ascii=False).encode() if changed else raw

    def settle(self) -> None:
        if self.reported:
            self.endpoint.bill(self.x, self.reported)


def _differences(old: Json, new: Json) -> Json:
    return {key: new.get(key, 0) for key in old | new if old.get(key) != new.get(key)}


def _overlay(usage: Json, changes: Json) -> Json:
    merged = dict(usage)
    for key, value in changes.items():
        merged[key] = (usage.get(key) or {}) | value if isinstance(value, dict) else value
    return merged


async def _relay_stream(reply: httpx.Response, rewriter: Rewriter) -> AsyncIterator[bytes]:
    rest = b""
    try:
        async for chunk in reply.aiter_bytes():
            *lines, rest = (rest + chunk).split(b"\n")
            yield b"".join(_relay_line(line, rewriter) + b"\n" for line in lines)
        yield _relay_line(rest, rewriter)
    except httpx.HTTPError:
        # The caller sees what the relay saw: a stream that stops short.
        return
    finally:
        rewriter.settle()
        await reply.aclose()


def _relay_line(line: bytes, rewriter: Rewriter) -> bytes:
    if not line.startswith(b"data:") or not (data := line[5:].strip()):
        return line
    rewritten = rewriter.rewrite(data)
    return line.replace(data, rewritten) if rewritten else b""
