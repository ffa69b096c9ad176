"""OpenAI's Chat Completions."""

from relay_assay.wire import history, usage
from relay_assay.wire.builder import CLIENT_KINDS, Call, ReplyBuilder, is_placeholder
from relay_assay.wire.codec import Codec
from relay_assay.wire.failures import find_error
from relay_assay.wire.recording import Recording, entries
from relay_assay.wire.text import text_of
from relay_assay.wire.types import Envelope, HttpRequest, Request, ToolTurn, Turn, Usage
from relay_assay.wire.urls import endpoint_url
from relay_assay.wire.values import Json, as_text, count, has_content, obj, objects, string

CALL_ID = "call_0a1b2c3d4e5f6g7h8i9j0k1l"
_CALL_PARTS = ("tool_use", "tool_call", "function_call", "function")


def _turn(model: str, turn: Turn, calls: dict[str, ToolTurn]) -> list[Json]:
    if not calls:
        return [{"role": turn.role, "content": turn.text}]
    said: Json = {"role": "assistant", "content": turn.text or None, "tool_calls": []}
    for id, call in calls.items():
        function = {"name": call.name, "arguments": as_text(call.arguments)}
        entry: Json = {"id": id, "type": "function", "function": function}
        if history.wants_signature(model):
            entry["extra_content"] = {"google": {"thought_signature": history.NO_SIGNATURE}}
        said["tool_calls"].append(entry)
    if history.wants_thought(model):
        said["reasoning_content"] = history.THOUGHT
    results = ({"role": "tool", "tool_call_id": id, "content": c.output} for id, c in calls.items())
    return [said, *results]


def encode(base_url: str, model: str, request: Request, envelope: Envelope) -> HttpRequest:
    # Many chat templates take only one system message.
    system = history.system_texts(request, envelope)
    messages: list[Json] = [{"role": "system", "content": "\n\n".join(system)}] if system else []
    messages += [{"role": "system", "content": text} for text in request.more_system]
    for turn, calls in history.turns(request, envelope, CALL_ID):
        messages += _turn(model, turn, calls)
    if request.image:
        image = {"type": "image_url", "image_url": {"url": history.image_url(request.image)}}
        messages[-1]["content"] = [image, {"type": "text", "text": request.prompt}]
    tools = (*envelope.tools, *request.tools)
    body: Json = {
        "model": model,
        "messages": messages,
        "max_tokens" if request.legacy_cap else "max_completion_tokens": request.max_output_tokens,
        "stream": request.stream,
        "stream_options": {"include_usage": True} if request.stream else None,
        "tools": [{"type": "function", "function": t.model_dump()} for t in tools] or None,
        "tool_choice": request.tool_choice,
        "reasoning_effort": request.effort,
        "temperature": request.temperature,
        "stop": list(request.stop) or None,
    }
    if request.output_schema:
        schema = {"name": "answer", "schema": request.output_schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return HttpRequest(endpoint_url(base_url, "chat/completions"), {}, body)


def next_turn(body: Json, reply: Json, output: str) -> Json:
    messages = [obj(choice.get("message")) for choice in objects(reply.get("choices"))]
    said = next((message for message in messages if message.get("tool_calls")), {})
    results = [
        {"role": "tool", "tool_call_id": call.get("id"), "content": output}
        for call in objects(said.get("tool_calls"))
    ]
    # A request takes no `annotations`, and strict servers refuse fields that are null.
    said = {key: value for key, value in said.items() if value is not None and key != "annotations"}
    return {"messages": [*body["messages"], said, *results]}


def read_request(body: Json, recording: Recording) -> None:
    for tool in entries(body, "tools") + entries(body, "functions"):
        if (kind := tool.get("type", "function")) in ("function", "custom"):
            inner = obj(tool.get(kind)) or tool
            schema = inner.get("parameters", {} if kind == "function" else None)
            recording.declare(inner.get("name"), inner.get("description"), schema)
        else:
            recording.leave_out(tool)
    for message in entries(body, "messages"):
        role, content = message.get("role"), message.get("content")
        if role in ("tool", "function"):
            recording.result(message.get("tool_call_id") or message.get("name"), content)
            continue
        recording.say(role, content)
        for call in map(_call, _call_entries(message)):
            recording.call(call.id, call.name, call.whole)


class ChatBuilder(ReplyBuilder):
    def __init__(self) -> None:
        super().__init__()
        # Streamed calls by index and by id. The key None holds the latest call.
        self.open_calls: dict[int | str | None, Call] = {}
        # Some streams repeat the whole message beside its deltas.
        self.whole_text = ""
        self.whole_calls: list[Call] = []

    def read(self, document: Json, event_name: str) -> None:
        self.recognised |= "choices" in document
        self.label(
            id=document.get("id"),
            model=document.get("model"),
            service_tier=document.get("service_tier"),
        )
        choices = objects(document.get("choices"))
        whole_calls: list[Call] = []
        for position, choice in enumerate(choices):
            if choice.get("error"):
                self.fail(find_error(choice))
            delta, message = obj(choice.get("delta")), obj(choice.get("message"))
            # One choice is asked for, but gateways put tool calls in a second.
            if delta:
                if position == 0:
                    self._read_delta_text(delta)
                self._read_beside_text(delta)
                for entry in _call_entries(delta):
                    self._extend_call(entry)
                    self.event("tool_calls")
            if message:
                if position == 0:
                    self.whole_text = text_of(message.get("content")) or self.whole_text
                self._read_beside_text(message)
                whole_calls += map(_call, _call_entries(message))
            if choice.get("finish_reason"):
                self.end(choice["finish_reason"])
                self.event("finish")
            # Moonshot puts a stream's usage here.
            self.add_usage(choice.get("usage"))
        self.whole_calls = whole_calls or self.whole_calls
        self.add_usage(document.get("usage"))
        if self.reply.streamed and document.get("usage") and not has_content(choices):
            self.event("usage")

    def _read_beside_text(self, message: Json) -> None:
        """The thinking, refusal and citations of a message or a delta."""
        self.thoughts.append(string(message.get("reasoning_content") or message.get("reasoning")))
        for part in (message, *objects(message.get("content"))):
            self.refusals.append(string(part.get("refusal")))
        if message.get("annotations") and any(map(_is_citation, objects(message["annotations"]))):
            self.traces.append(Call("url_citation"))

    def _read_delta_text(self, delta: Json) -> None:
        if text := text_of(delta.get("content")):
            self.add_text(text)
            self.event("content")
        elif delta.get("reasoning_content") or delta.get("reasoning"):
            self.event("reasoning")
        elif delta.get("refusal"):
            self.event("refusal")
        elif delta.get("role") and not self.reply.events:
            self.event("role")

    def _extend_call(self, entry: Json) -> None:
        piece, index = _call(entry), count(entry.get("index"))
        if index is None and "function" in entry:
            self.note("call_without_index")
        call = self.open_calls.get(index if index is not None else piece.id or None)
        if call is None and not piece.name and index is None:
            call = self.open_calls.get(None)
        # Some gateways give every call the index 0, or no index and no id.
        another = call and call.name and piece.name and (piece.id or call.id) != call.id
        unmarked = call and call.name and piece.name and index is None and not piece.id
        if another and index is not None:
            self.note("call_index_reused")
        if call is None or another or unmarked:
            call = Call(piece.kind)
            self.calls.append(call)
        call.id, call.name = call.id or piece.id, call.name or piece.name
        call.pieces.append(piece.whole)
        self.open_calls |= dict.fromkeys((index, piece.id or None, None), call)

    def close(self) -> None:
        if not self.pieces:
            self.add_text(self.whole_text)
        if len(self.whole_calls) > len(self.calls):
            self.calls = self.whole_calls
        if self.reply.streamed and not self.saw_done:
            self.note("no_done")

    def usage(self, delivered: bool) -> Usage:
        counts = usage.merge(self.usages, usage.OPENAI, self.note)
        return usage.openai(counts, delivered, self.note)


def _is_citation(annotation: Json) -> bool:
    cites = annotation.get("type") == "url_citation" or "url_citation" in annotation
    return cites and not is_placeholder(annotation)


def _call_entries(message: Json) -> list[Json]:
    """The calls in any of their three places, without the blank ones that gateways add."""
    entries = objects(message.get("tool_calls")) or objects(message.get("function_call"))
    entries += [part for part in objects(message.get("content")) if part.get("type") in _CALL_PARTS]
    return [e for e in entries if (call := _call(e)).id or call.name or call.whole]


def _call(entry: Json) -> Call:
    kind = string(entry.get("type"))
    if not kind or kind in _CALL_PARTS:
        kind = "custom" if has_content(entry.get("custom")) else "function"
    inner = obj(entry.get(kind)) or obj(entry.get("function")) or entry
    arguments = inner.get("arguments", inner.get("input"))
    if kind not in CLIENT_KINDS and not inner.get("name") and is_placeholder({"call": entry}):
        return Call(kind)
    return Call(kind, string(entry.get("id")), string(inner.get("name")), as_text(arguments))


_KEYS = "id model choices[].finish_reason usage.prompt_tokens usage.completion_tokens"
CODEC = Codec(
    encode=encode,
    recognises=lambda body: "messages" in body,
    read_request=read_request,
    builder=ChatBuilder,
    next_turn=next_turn,
    family="openai",
    features=("stop", "call_ids"),
    endpoints="chat/completions",
    url_hint=r"/chat/completions$|/openai$",
    body_keys=f"{_KEYS} choices[].message.role choices[].message.content",
    stream_keys=f"{_KEYS} choices[].index choices[].delta.role choices[].delta.content",
)
