"""Invented replies, the same one in each protocol, for the tests to bend."""

import copy
import json

from relay_assay.wire import parse

PROTOCOLS = ["chat", "responses", "messages", "gemini"]
FORMS = [(protocol, stream) for protocol in PROTOCOLS for stream in (False, True)]
COUNT_NAMES = {
    "chat": ("prompt_tokens", "completion_tokens"),
    "responses": ("input_tokens", "output_tokens"),
    "messages": ("input_tokens", "output_tokens"),
    "gemini": ("promptTokenCount", "candidatesTokenCount"),
}
USAGE_KEY = dict.fromkeys(PROTOCOLS, "usage") | {"gemini": "usageMetadata"}
ARGUMENTS = '{"a": 1}'
DONE = "[DONE]"
WRONG = [None, True, -1, 1e400, 10**30, "", "\ud800", [], [[], {}, None], {"type": {}, "text": 1}]


def counts(protocol, prompt=30, output=2, **more):
    return dict(zip(COUNT_NAMES[protocol], (prompt, output), strict=True)) | more


def _chat(pieces, usage, call):
    head = {"id": "r1", "model": "m"}
    reason = "tool_calls" if call else "stop"
    message = {"role": "assistant", "content": "".join(pieces)}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces)]
    if call:
        entry = {"id": "t1", "type": "function", "function": {"name": "noop"}}
        message["tool_calls"] = [entry | {"function": {"name": "noop", "arguments": ARGUMENTS}}]
        entries = [entry, *({"function": {"arguments": piece}} for piece in call)]
        deltas += [{"tool_calls": [{"index": 0, **entry}]} for entry in entries]
    whole = head | {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
    return whole, [
        *(head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        head | {"choices": [], "usage": usage},
        DONE,
    ]


def _responses(pieces, usage, call):
    def event(name, index, **fields):
        return {"type": f"response.{name}", "output_index": index, **fields}

    items = [{"type": "message", "content": [{"type": "output_text", "text": "".join(pieces)}]}]
    events = [
        {"type": "response.created", "response": {"id": "r1", "status": "in_progress"}},
        event("output_item.added", 0, item={"type": "message", "content": []}),
        event("content_part.added", 0, part={"type": "output_text", "text": ""}),
        *(event("output_text.delta", 0, delta=piece) for piece in pieces),
        event("output_item.done", 0, item=items[0]),
    ]
    if call:
        item = {"type": "function_call", "id": "fc1", "call_id": "t1", "name": "noop"}
        items.append(item | {"arguments": ARGUMENTS})
        events += [
            event("output_item.added", 1, item=item),
            *(event("function_call_arguments.delta", 1, item_id="fc1", delta=p) for p in call),
            event("output_item.done", 1, item=items[1]),
        ]
    whole = {"id": "r1", "model": "m", "status": "completed", "output": items, "usage": usage}
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _messages(pieces, usage, call):
    def block(index, start, deltas):
        return [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": d} for d in deltas),
            {"type": "content_block_stop", "index": index},
        ]

    head = {"type": "message", "id": "r1", "model": "m"}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    content = [{"type": "text", "text": "".join(pieces)}]
    events = [
        {"type": "message_start", "message": head | {"content": []}},
        *block(
            0, {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces]
        ),
    ]
    if call:
        start = {"type": "tool_use", "id": "t1", "name": "noop", "input": {}}
        content.append(start | {"input": json.loads(ARGUMENTS)})
        events += block(1, start, [{"type": "input_json_delta", "partial_json": p} for p in call])
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return head | ending | {"content": content, "usage": usage}, events


def _gemini(pieces, usage, call):
    def chunk(parts, **candidate):
        candidates = [{"content": {"role": "model", "parts": parts}, **candidate}]
        return {"responseId": "r1", "modelVersion": "m", "candidates": candidates}

    function = {"id": "t1", "name": "noop", "args": json.loads(ARGUMENTS)}
    calls = [{"functionCall": function}] if call else []
    tail = {"usageMetadata": usage}
    whole = chunk([{"text": "".join(pieces)}, *calls], finishReason="STOP") | tail
    parts = [*({"text": piece} for piece in pieces), *calls]
    return whole, [*(chunk([part]) for part in parts), chunk([], finishReason="STOP") | tail]


_BUILDERS = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}


def sample(protocol, stream, pieces=("Pa", "ris"), usage=..., call=()):
    """A whole body, or a list of events. `call` holds the pieces of ARGUMENTS."""
    usage = counts(protocol) if usage is ... else usage
    return _BUILDERS[protocol](pieces, usage, call)[stream]


def before_ending(protocol, **options):
    """A stream's events, up to the one with the finish reason."""
    closing = {"chat": 3, "responses": 1, "messages": 2, "gemini": 1}[protocol]
    return sample(protocol, True, **options)[:-closing]


def to_bytes(reply, newline="\n", space=" ", ascii_only=True):
    if not isinstance(reply, list):
        return json.dumps(reply, ensure_ascii=ascii_only).encode()
    lines = []
    for event in reply:
        if isinstance(event, dict) and isinstance(event.get("type"), str):
            lines.append(f"event:{space}{event['type']}")
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=ascii_only)
        lines += [f"data:{space}{data}", ""]
    return "".join(line + newline for line in lines).encode(errors="surrogatepass")


def read(protocol, reply, status=200, headers=None):
    body = reply if isinstance(reply, bytes) else to_bytes(reply)
    return parse(protocol, status, headers or {}, body)


def tokens(reply):
    return reply.usage.input, reply.usage.output


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def with_value(document, path, value):
    changed = copy.copy(document)
    changed[path[0]] = with_value(document[path[0]], path[1:], value) if path[1:] else value
    return changed
