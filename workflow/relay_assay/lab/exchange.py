"""The stages of one request in the lab: the parsed request, the answer and the HTTP reply."""

import json
import random
from dataclasses import dataclass, field
from typing import Any, Literal

from relay_assay.sections import Strict
from relay_assay.seeds import seed_for

Json = dict[str, Any]
BYTES_PER_TOKEN = 4


class Settings(Strict):
    """A part of lab.yaml."""


def count_tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def uniform(*parts: object) -> float:
    """A number in [0, 1) that depends on its arguments alone."""
    return (seed_for(*parts) >> 11) / 2**53


class Rejection(Exception):
    """An HTTP error, to be written in the caller's protocol."""

    def __init__(self, status: int, message: str, param: str | None = None) -> None:
        self.status, self.message, self.param = status, message, param


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass
class Ask:
    """A request, parsed into the same fields for every protocol."""

    model: str
    prompt: str
    system: str = ""
    # The last of the messages that `system` joins.
    last_system: str = ""
    # All that was said before the prompt, which is the user's last turn.
    history: str = ""
    # A relay's own system prompt, which comes before the caller's.
    hidden: str = ""
    tools: list[Tool] = field(default_factory=list)
    tool_choice: str = "auto"
    tool_result: str | None = None
    # In Base64.
    images: list[str] = field(default_factory=list)
    output_schema: Json | None = None
    # Whether the reply's thinking is to come with a signature, and the signatures that came back.
    signs_thinking: bool = False
    signatures: list[str] = field(default_factory=list)
    cap: int | None = None
    stop: list[str] = field(default_factory=list)
    effort: str | None = None
    temperature: float | None = None
    inference_geo: str | None = None
    # Chat only: the name under which the cap came, and whether a call came back with no reasoning.
    cap_name: str | None = None
    bare_call: bool = False
    stream: bool = False
    stream_usage: bool = True
    use_cache: bool = True
    # Fields that the vendor would refuse, each with the reason.
    invalid: dict[str, str] = field(default_factory=dict)

    @property
    def instructions(self) -> str:
        return f"{self.hidden}\n{self.system}".strip()

    @property
    def callers_text(self) -> str:
        tools = "".join(f"{t.name}{t.description}{json.dumps(t.schema)}" for t in self.tools)
        return f"{tools}{self.system}{self.history}{self.prompt}{self.tool_result or ''}"


@dataclass
class Tokens:
    """`input` includes the cache, and `output` the reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @property
    def uncached(self) -> int:
        return max(0, self.input - self.cache_read - self.cache_write)


@dataclass
class Call:
    name: str
    arguments: Json


@dataclass
class Answer:
    text: str
    call: Call | None
    finish: Literal["stop", "stop_sequence", "length", "call", "refusal"]
    tokens: Tokens
    model: str
    # The random part of every id in the reply, and the reply's own id where it is not the vendor's.
    serial: str
    id: str | None = None
    stop_sequence: str | None = None
    piece_length: int = 8
    # Over Chat, the usage shows the reasoning in its total alone.
    thinking_in_total: bool = False
    # The calls that it makes together with `call`.
    more_calls: list[Call] = field(default_factory=list)
    signature: str | None = None

    @property
    def calls(self) -> list[Call]:
        return [self.call, *self.more_calls] if self.call else []

    def call_serial(self, index: int, length: int) -> str:
        """The random part of the id of one of its calls."""
        return (self.serial * 2)[index : index + length]

    def pieces(self) -> list[str]:
        step = self.piece_length
        return [self.text[start : start + step] for start in range(0, len(self.text), step)]


@dataclass
class Event:
    name: str | None
    data: Json | str
    has_text: bool = False
    wait: float = 0.0


@dataclass
class Delivery:
    """A body, or the events of a stream."""

    status: int
    headers: dict[str, str]
    body: Json | None = None
    events: list[Event] = field(default_factory=list)
    wait: float = 0.0

    def payloads(self) -> list[Json]:
        found = [self.body, *(event.data for event in self.events)]
        return [payload for payload in found if isinstance(payload, dict)]


@dataclass
class Exchange:
    """One request with all the state that faults read and change. Variables call it `x`."""

    ask: Ask
    protocol: str
    # True for a request to a token-counting endpoint.
    counting: bool
    # Seed, round, prefix and arm: the start of every random stream's name.
    scope: str
    # The request's place in its arm's order, and a hash of its body and path.
    position: int
    digest: str
    rng: random.Random
    # The model that the caller named. `ask.model` is the one that will answer.
    sold: str
    name_in_errors: str
    # Changes to the charge: a factor, and input tokens that are reported but not billed.
    charge_factor: float = 1.0
    unbilled_input: int = 0
    bills_cache_as_input: bool = False
    # The upstream account that serves it. Each has its own cache.
    account: int = 0

    @property
    def relay_scope(self) -> str:
        """Without the arm, which only the collector names. So it is the same for any client."""
        return "/".join(self.scope.split("/")[:3])

    def chance(self, share: float) -> bool:
        return self.rng.random() < share
