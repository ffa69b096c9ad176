"""The four kinds of exhibit. Each holds all that a page needs, so drawing one reads no journal.

A `str` is data, which may come from a relay and must be escaped. A `Message` is our own words.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from relay_assay.messages import Message

# Whose replies the relay's are set beside. No exhibit names another relay.
Against = Literal["official", "peers"]


@dataclass(frozen=True)
class Part:
    text: str | Message
    # True for the part in which the two sides differ.
    marked: bool = False


# The parts follow one another with nothing between them.
type Text = tuple[Part, ...]


@dataclass(frozen=True)
class Repeat:
    """How to see it again: send these requests in this order, and all of that `times` times."""

    # What to do, and what to look for. With no requests, it says why no command can show it.
    how: Message
    requests: tuple[str, ...] = ()
    times: int = 1
    has_question: bool = False


@dataclass(frozen=True, kw_only=True)
class _Exhibit:
    # One sentence that says what it shows.
    title: Message
    repeat: Repeat | None = None
    # True if it reveals a question of the bank or the panel, which a study may keep secret.
    has_question: bool = False

    def __post_init__(self) -> None:
        if self.repeat and self.repeat.has_question:
            object.__setattr__(self, "has_question", True)


@dataclass(frozen=True)
class Line:
    """One thing that was read from both replies."""

    label: Message
    relay: Text
    # Empty if the pair has no other reply.
    other: Text = ()


@dataclass(frozen=True, kw_only=True)
class Pair(_Exhibit):
    """A request, with the relay's reply beside another's, and the difference marked."""

    kind: Literal["pair"] = "pair"
    prompt: str
    # The settings under test, each as `name: value`.
    settings: tuple[str, ...] = ()
    # What a correct reply holds, such as the right answer.
    expected: Message | None = None
    lines: tuple[Line, ...]
    # Request ids. `other_id` and `against` are None if there is no other reply.
    relay_id: str
    other_id: str | None = None
    against: Against | None = None


@dataclass(frozen=True)
class Count:
    """`label` is true of `k` of the relay's `n` replies."""

    label: str | Message
    k: int
    n: int
    other_k: int | None = None
    # None or 0 if the other side has no such replies.
    other_n: int | None = None
    marked: bool = False


@dataclass(frozen=True, kw_only=True)
class Counts(_Exhibit):
    """How often each side did something."""

    kind: Literal["counts"] = "counts"
    # Set if all the replies answer one prompt.
    prompt: str = ""
    counts: tuple[Count, ...]
    against: Against | None = None


@dataclass(frozen=True)
class Point:
    label: str | Message
    relay: float | None
    other: float | None = None
    marked: bool = False


@dataclass(frozen=True, kw_only=True)
class Series(_Exhibit):
    """One measure, for each side, on several requests or at several steps."""

    kind: Literal["series"] = "series"
    # What the points' labels are, and what their values are, with the unit.
    steps: Message
    measure: Message
    points: tuple[Point, ...]
    against: Against | None = None


@dataclass(frozen=True)
class Entry:
    # The `item`s since the last `total` add up to the next. Two `reading`s of a balance differ by
    # it. The `excess` is the first total minus the second.
    role: Literal["reading", "item", "total", "excess"]
    label: Message
    usd: float
    # In UTC, as `2026-01-31 12:00:00`.
    at: str = ""
    requests: int | None = None
    tokens: int | None = None
    # USD for a million tokens.
    price: float | None = None


@dataclass(frozen=True, kw_only=True)
class Ledger(_Exhibit):
    """What was charged, what was due, and the difference."""

    kind: Literal["ledger"] = "ledger"
    entries: tuple[Entry, ...]


type Exhibit = Pair | Counts | Series | Ledger


def request_ids(exhibits: Iterable[Exhibit]) -> list[str]:
    """The relay's requests that these exhibits show or repeat, each once."""
    ids: list[str] = []
    for exhibit in exhibits:
        ids += [exhibit.relay_id] if isinstance(exhibit, Pair) else []
        ids += exhibit.repeat.requests if exhibit.repeat else []
    return list(dict.fromkeys(ids))


def stored(exhibits: Sequence[Exhibit]) -> str | None:
    """As one text, which the steps that draw nothing pass on without parsing it."""
    return json.dumps(exhibits, default=vars, separators=(",", ":")) if exhibits else None


def loaded(text: str | None) -> list[Exhibit]:
    return _adapter().validate_python(json.loads(text)) if text else []


@cache
def _adapter() -> TypeAdapter[list[Exhibit]]:
    return TypeAdapter(list[Annotated[Exhibit, Field(discriminator="kind")]])
