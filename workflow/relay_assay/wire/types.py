"""Requests and replies, in a form that is the same for every protocol."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from relay_assay.vocabulary import Protocol as Protocol
from relay_assay.vocabulary import TextProtocol as TextProtocol

Speaker = Literal["user", "assistant"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Tool(Frozen):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolTurn(Frozen):
    """A tool call that the request presents as made by the model, with the tool's result."""

    name: str
    arguments: dict[str, Any]
    output: str


class Turn(Frozen):
    role: Speaker
    text: str = ""
    calls: tuple[ToolTurn, ...] = ()


class Label(Frozen):
    """What identifies a request's envelope. Unlike the envelope, it may be published."""

    digest: str
    # In bytes.
    size: int
    tools: int


class Original(Frozen):
    """A recorded request as it came, less its settings."""

    protocol: str
    body: dict[str, Any]
    headers: dict[str, str] = {}
    stream: bool = False
    # Whether it ends with the user's turn or a tool's result.
    awaits_reply: bool = True


class Envelope(Frozen):
    """What comes before the prompt in a request that the user recorded. It is private."""

    system: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    turns: tuple[Turn, ...] = ()
    # In its own protocol, this is sent in place of the three fields above.
    original: Original | None = None

    def label(self) -> Label:
        content = self.model_dump_json(exclude_defaults=True).encode()
        digest = hashlib.sha256(content).hexdigest()[:16]
        if self.original:
            content = self.original.model_dump_json(include={"body"}).encode()
        return Label(digest=digest, size=len(content), tools=len(self.tools))


class Clip(Frozen):
    """What a request for a video adds to its prompt. Plans store it."""

    # The resolution, in lower case: `720p`, `2k`.
    tier: str
    seconds: int
    # The tier's usual size at 16:9.
    width: int
    height: int
    # The clip's size in tokens, for a relay that bills by the token.
    tokens: int
    # The price of a token at this tier, as a multiple of its price at the lowest tier.
    token_price_factor: float = 1.0

    def __str__(self) -> str:
        return f"{self.tier}, {self.seconds} s"


class Request(Frozen):
    prompt: str
    max_output_tokens: int
    system: str | None = None
    tools: tuple[Tool, ...] = ()
    tool_choice: Literal["auto", "none"] | None = None
    # It follows the prompt.
    tool_turn: ToolTurn | None = None
    effort: str | None = None
    temperature: float | None = None
    stop: tuple[str, ...] = ()
    stream: bool = False
    # Merged into the body, and over the headers, as they are.
    extra_body: dict[str, Any] = {}
    extra_headers: dict[str, str] = {}
    # Ask the count endpoint instead of generating.
    count_only: bool = False
    # The collector sends a made-up key in place of the real one.
    wrong_key: bool = False
    # Chat only: name the cap `max_tokens`, the only name that Ollama, DeepSeek and others read.
    legacy_cap: bool = False
    # Set in a request for a video. Of the fields above, only the prompt then applies.
    clip: Clip | None = None
    # The prompt is the last turn of this envelope.
    envelope: Label | None = None
    # Or of this conversation, which is our own and so is public.
    history: Envelope | None = None
    # Leave out the cache marks that a history gets, as a protocol with none does.
    unmarked: bool = False
    # Further system messages after `system`. They are never joined into one.
    more_system: tuple[str, ...] = ()
    # A PNG file in Base64, which comes before the prompt.
    image: str | None = None
    # The JSON Schema that the answer must fit.
    output_schema: dict[str, Any] | None = None
    # Makes the request two turns long. After a reply with tool calls, the next trial sends that
    # reply back as it came, with its thinking, and with this text as each call's result.
    call_output: str | None = None
    # A healthy endpoint may lack what the request asks for, and refuse it in any words.
    optional: bool = False

    @property
    def tools_declared(self) -> int:
        earlier = len(self.history.tools) if self.history else 0
        return len(self.tools) + earlier + (self.envelope.tools if self.envelope else 0)


@dataclass(frozen=True)
class HttpRequest:
    """A POST, still without its key."""

    url: str
    headers: dict[str, str]
    body: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str | None
    name: str | None
    arguments: str
    kind: str = "function"


@dataclass(frozen=True)
class Usage:
    """Token counts; None is unknown. `input` includes the cache, and `output` the reasoning."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    # The part of `cache_write` with the longer and more expensive lifetime.
    cache_write_long: int | None = None
    reasoning: int | None = None
    # By how much the stated total exceeds `input` and `output`.
    unexplained: int = field(default=0, compare=False)


FailureKind = Literal[
    # Certainly not served.
    "unreachable",  # no connection was made
    "rate_limit",
    "overloaded",  # also a gateway that has no upstream account free
    "auth",
    "quota",
    "not_sold",  # the key is good, but may not use this model
    "client_only",  # the relay takes requests from one program alone, such as Claude Code
    # Rejected because of the request's content; sending it again would change nothing.
    "invalid",  # a refused parameter
    "not_found",  # no such path or model
    "setup",  # a web page or a redirect where the API should be
    "blocked",  # a word filter, a 451, or a 403 that is about neither the key nor the account
    # Possibly served and billed.
    "server",
    "timeout",
    "network",  # the connection broke after the request left
    "malformed",
    "limit",  # past our limit on size or depth
    "lost",  # the collector died before the reply was stored
]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    retry_after: float | None = None
    # An error inside a 200 is classed by its inner code, but may have been billed whatever it says.
    inside_success: bool = False


# `empty`: well formed, with no answer text (it may hold tool calls).
# `unconfirmed`: a stream that ended with no finish reason.
Outcome = Literal["answer", "refusal", "empty", "unconfirmed", "error"]


@dataclass(slots=True)
class Reply:
    outcome: Outcome
    failure: Failure | None = None
    # The answer, and the same before thinking tags were removed.
    text: str = ""
    raw_text: str = ""
    # The thinking that came beside the text. It is paid for, so it counts where usage is missing.
    thinking: str = ""
    # What a refusal said, or its category, where the protocol keeps that apart from the text.
    refusal: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish: Literal["stop", "length", "tool_calls", "refusal", "other"] | None = None
    raw_finish: str | None = None
    usage: Usage = Usage()
    # The usage object as it came (for a stream, a list of them all), as JSON.
    raw_usage: str | None = None
    # USD, where the relay states a cost for the response in a header or in the usage.
    stated_cost: float | None = None
    model: str | None = None
    id: str | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    # What a Responses body says that it was asked; None where it does not say.
    echoed_instructions: str | None = None
    echoed_tools: list[str] | None = None
    streamed: bool = False
    # Event names in order, runs of one name written once. Unnamed events are named by their role.
    events: list[str] = field(default_factory=list)
    # Sorted dotted paths of the JSON keys seen, such as `choices[].message.role`.
    keys: list[str] = field(default_factory=list)
    # For each event that carried answer text: (the byte offset of its end, its characters).
    text_events: list[tuple[int, int]] = field(default_factory=list)
    # Short fixed codes for each repair or oddity; docs/reference.md lists them.
    notes: list[str] = field(default_factory=list)
