"""Making a pair: the check chooses the two replies, and says what to read from each."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.exhibits.kinds import Against, Line, Pair, Part, Repeat, Text
from relay_assay.judging.exhibits.text import cut, plain
from relay_assay.messages import Message, say
from relay_assay.wire.types import Request

WITHHELD = "[withheld]"
# Ids inside the text of an error message.
ID_WORD = re.compile(
    r"\b(?:org|proj|projects|project_number|req|user|acct|wrkspc|msg|resp|chatcmpl)[-_/:]"
    r"(?=[\w-]*[A-Z\d])[\w-]{6,}"
    r"|\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
)
QUESTION_WORKLOADS = ("bank", "dilution")
NOTHING = say("(none)")


class Reading(NamedTuple):
    """One thing to read from a reply.

    A `Text` is shown with the marks that it has. Any other value is marked where the two sides'
    values differ.
    """

    label: Message
    read: Callable[[Response], Text | Message | str | float | None]


def said(row: Response) -> str:
    """The reply's text and calls, or its error."""
    calls = [f"{call['name']}({call['arguments']})" for call in json.loads(row.calls)]
    return "\n".join(filter(None, [row.text, *calls, row.error_message]))


REPLY = Reading(say("Reply"), lambda row: plain(said(row)))


def pair(
    title: Message,
    probes: Mapping[str, Probe],
    row: Response,
    other: Response | None,
    readings: Sequence[Reading] = (REPLY,),
    *,
    settings: Sequence[str] = (),
    expected: Message | None = None,
    repeat: Repeat | None = None,
) -> Pair:
    """`probes` are the cell's. `settings` names the fields of the request that are under test."""
    probe = probes.get(row.item)
    # The preflight is not among the probes.
    request = probe.request if probe and probe.workload == row.workload else None
    if other and other.error_message:
        # An error message may name the customer's account, and a vendor may be shown it.
        other = other._replace(error_message=ID_WORD.sub(WITHHELD, other.error_message))
    return Pair(
        title=title,
        prompt=cut(request.prompt, 300) if request else "",
        settings=tuple(_settings(request, settings)) if request else (),
        expected=expected,
        lines=tuple(_line(reading, row, other) for reading in readings),
        relay_id=row.request_id,
        other_id=other.request_id if other else None,
        against=against([other] if other else []),
        repeat=repeat,
        has_question=row.workload in QUESTION_WORKLOADS,
    )


def against(others: Sequence[Response]) -> Against | None:
    if not others:
        return None
    return "peers" if others[0].role == "relay" else "official"


def same_request(row: Response, others: Iterable[Response]) -> Response | None:
    """A reply to the same probe, a delivered one if there is one.

    A hash would not do, because some probes send each arm its own text.
    """
    same = [other for other in others if (other.workload, other.item) == (row.workload, row.item)]
    return min(same, key=lambda other: not other.delivered, default=None)


def repeat(how: Message, *rows: Response, times: int = 1) -> Repeat:
    return Repeat(how, tuple(row.request_id for row in rows), times)


def _line(reading: Reading, row: Response, other: Response | None) -> Line:
    own = reading.read(row)
    if other is None:
        return Line(reading.label, _as_text(own, marked=True))
    theirs = reading.read(other)
    return Line(reading.label, _as_text(own, own != theirs), _as_text(theirs, own != theirs))


def _as_text(value: Text | Message | str | float | None, marked: bool) -> Text:
    if isinstance(value, Message):
        return (Part(value, marked),)
    if isinstance(value, tuple):
        parts = tuple(part for part in value if isinstance(part, Part) and part.text)
        return parts or (Part(NOTHING),)
    if value is None or value == "":
        return (Part(NOTHING, marked),)
    return (Part(cut(value) if isinstance(value, str) else f"{value:,}", marked),)


def _settings(request: Request, names: Sequence[str]) -> Iterator[str]:
    """What is merged into the body or the headers is listed under its own names."""
    for name in names:
        value = getattr(request, name)
        if name == "tools":
            value = [tool.name for tool in value]
        for key, each in value.items() if name.startswith("extra_") else [(name, value)]:
            yield f"{key}: {cut(json.dumps(each, ensure_ascii=False))}"
