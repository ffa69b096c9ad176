"""Building a reply piece by piece. Each protocol's subclass reads its own bodies and events."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

from relay_assay.wire.text import has_tool_markup, without_thinking
from relay_assay.wire.types import Failure, Outcome, Reply, ToolCall, Usage
from relay_assay.wire.values import Json, compact, number, storable, string

Finish = Literal["stop", "length", "tool_calls", "refusal", "other"]

# One table for all protocols, because gateways pass on their upstream's finish reasons.
_REASONS: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence completed eos",
    "length": "length max_tokens max_output_tokens model_context_window_exceeded",
    "tool_calls": "tool_calls function_call tool_use malformed_function_call unexpected_tool_call",
    "refusal": "refusal content_filter sensitive safety recitation blocklist prohibited_content "
    "spii image_safety",
}
_FINISHES = {word: finish for finish, words in _REASONS.items() for word in words.split()}
_FAILED = ("error", "failed", "cancelled", "network_error", "insufficient_system_resource")
_NO_REASON = ("", "null", "finish_reason_unspecified")
# Calls that the client is asked to run. The other kinds ran at the provider.
CLIENT_KINDS = ("function", "custom")
# The fields that even an empty block of a provider's tool has filled in.
_LABELS = {
    *("type", "id", "call_id", "item_id", "tool_use_id", "name", "status", "index"),
    *("output_index", "sequence_number", "language", "outcome", "toolType"),
}


def _is_blank(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_is_blank(child) for name, child in value.items() if name not in _LABELS)
    if isinstance(value, list):
        return all(map(_is_blank, value))
    return not (value.strip() if isinstance(value, str) else value)


def is_placeholder(block: Json) -> bool:
    """Whether a block of a tool that the provider runs has fields for content, all of them blank.

    Translating gateways add such blocks where no tool ran. One with no such field may be real.
    """
    return not _LABELS.issuperset(block) and _is_blank(block)


@dataclass
class Call:
    kind: str = "function"
    id: str = ""
    name: str = ""
    # The arguments as last given whole, and as they came in deltas.
    whole: str = ""
    pieces: list[str] = field(default_factory=list)

    def finished(self) -> ToolCall:
        arguments = self.whole if self.whole not in ("", "{}") else "".join(self.pieces)
        return ToolCall(
            storable(self.id) or None,
            storable(self.name) or None,
            storable(arguments or self.whole),
            storable(self.kind),
        )


class ReplyBuilder(ABC):
    # Whether the protocol has a finish reason of its own for tool calls.
    has_tool_reason = True

    def __init__(self) -> None:
        self.reply = Reply("empty")
        # Whether anything had this protocol's shape.
        self.recognised = False
        # Where the current event ends in the body.
        self.offset = 0
        self.saw_done = False
        self.pieces: list[str] = []
        self.thoughts: list[str] = []
        self.refusals: list[str] = []
        self.calls: list[Call] = []
        # Signs that a tool ran: results, citations and counters.
        self.traces: list[Call] = []
        self.usages: list[Json] = []
        self.error: Json | None = None
        self.pending = False

    @abstractmethod
    def read(self, document: Json, event_name: str) -> None:
        """Read a whole body, or one event of a stream."""

    @abstractmethod
    def close(self) -> None:
        """Do the work that must wait until the whole reply has been read."""

    @abstractmethod
    def usage(self, delivered: bool) -> Usage: ...

    def note(self, code: str) -> None:
        if code not in self.reply.notes:
            self.reply.notes.append(code)

    def event(self, name: str) -> None:
        events = self.reply.events
        if self.reply.streamed and name and (not events or events[-1] != name):
            events.append(storable(name))

    def add_text(self, text: str) -> None:
        if text:
            self.pieces.append(text)
            self.mark_text(text)

    def mark_text(self, text: str) -> None:
        if not (text and self.reply.streamed):
            return
        marks = self.reply.text_events
        earlier = marks.pop()[1] if marks and marks[-1][0] == self.offset else 0
        marks.append((self.offset, earlier + len(text)))

    def add_usage(self, usage: Any) -> None:
        if isinstance(usage, dict):
            self.usages.append(usage)

    def label(self, **labels: Any) -> None:
        """Set the reply's id, model and the like. A blank never replaces a value."""
        for name, value in labels.items():
            if value and isinstance(value, str):
                setattr(self.reply, name, storable(value))

    def end(self, reason: Any) -> None:
        word = string(reason).lower()
        if word in _NO_REASON:
            return
        if word in _FAILED:
            self.fail({"message": f"The reply ended with the reason '{word}'."})
        finish = _FINISHES.get(word, "other")
        # Gateways close with a "stop" of their own, after the real reason.
        if finish != "stop" or self.reply.finish is None:
            self.reply.finish, self.reply.raw_finish = finish, storable(reason)

    def fail(self, error: Json | None) -> None:
        if self.error is None:
            self.error = error

    def finished(self, failure: Failure | None) -> Reply:
        reply = self.reply
        reply.failure = failure
        self._finish_text()
        self._finish_calls()
        if reply.refusal:
            reply.finish = "refusal"
        reply.outcome = self._outcome()
        self._finish_usage()
        if reply.finish is None and failure is None:
            self.note("no_finish_reason")
        reply.notes.sort()
        return reply

    def _outcome(self) -> Outcome:
        reply = self.reply
        if reply.failure:
            return "error"
        if reply.finish == "refusal":
            return "refusal"
        if reply.finish is None and (reply.streamed or self.pending):
            return "unconfirmed"
        return "answer" if reply.text.strip() else "empty"

    def _finish_text(self) -> None:
        reply = self.reply
        reply.refusal = storable("".join(self.refusals))
        reply.thinking = storable("".join(self.thoughts))
        reply.raw_text = storable("".join(self.pieces))
        reply.text = without_thinking(reply.raw_text)
        if reply.text != reply.raw_text:
            self.note("think_stripped")
        if has_tool_markup(reply.text):
            self.note("tool_markup")

    def _finish_calls(self) -> None:
        reply, calls = self.reply, self.calls
        if not (calls or self.traces or reply.finish == "tool_calls"):
            return
        # One search leaves several traces. They count once, and only if its call is not shown.
        if all(call.kind in CLIENT_KINDS for call in calls):
            ids = {call.id for call in calls if call.id}
            calls = calls + [trace for trace in self.traces if trace.id not in ids][:1]
        reply.calls = [call.finished() for call in calls]
        if reply.finish == "tool_calls" and not calls:
            self.note("tool_reason_without_call")
        if reply.finish == "stop" and any(call.kind in CLIENT_KINDS for call in calls):
            if self.has_tool_reason:
                self.note("call_without_tool_reason")
            else:
                reply.finish = "tool_calls"

    def _finish_usage(self) -> None:
        reply = self.reply
        if self.usages:
            reply.usage = self.usage(delivered=bool(reply.raw_text or reply.calls))
            reply.raw_usage = compact(self.usages if reply.streamed else self.usages[-1])
            if reply.streamed and reply.outcome in ("error", "unconfirmed"):
                self.note("usage_partial")
        if reply.failure is None and None in (reply.usage.input, reply.usage.output):
            self.note("usage_missing")
        for usage in self.usages:
            cost = number(usage.get("cost"))
            if cost is not None and cost >= 0:
                reply.stated_cost = cost or reply.stated_cost or 0.0
