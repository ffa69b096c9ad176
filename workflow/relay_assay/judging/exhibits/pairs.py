"""Making a pair: the check chooses the two replies, and says what to read from each."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil, log

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.exhibits.kinds import (
    Against,
    Count,
    Counts,
    Line,
    Pair,
    Part,
    Repeat,
    Text,
)
from relay_assay.judging.exhibits.readings import REPLY, Reading
from relay_assay.judging.exhibits.text import cut, mark_differences
from relay_assay.messages import Message, say
from relay_assay.wire.types import Request

WITHHELD = "[withheld]"
# Ids inside the text of an error message.
ID_WORD = re.compile(
    r"\b(?:org|proj|projects|project_number|req|user|acct|wrkspc|msg|resp|chatcmpl)[-_/:]"
    r"(?=[\w-]*[A-Z\d])[\w-]{6,}"
    r"|\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
)
# A cloud deployment's host is named after its owner.
_HOST = re.compile(r"\b(?:[\w-]{1,63}\.){1,6}(?:com|net|org|io|ai|cn|dev|app|cloud|example)\b")
_ID_HEADER = re.compile(r"id$|organization|project|account|ray$")
QUESTION_WORKLOADS = ("bank", "dilution")
# The characters that are shown of each end of a prompt.
PROMPT_KEPT = 200
# A command is repeated until a fault of the measured rate is this unlikely to be missed.
MISSED, MOST_TIMES = 0.01, 40
NOTHING = say("(none)")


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
    request = _request(probes, row)
    if other and other.error_message:
        # An error message may name the customer's account, and a vendor may be shown it.
        other = other._replace(error_message=_without_account(other))
    return Pair(
        title=title,
        prompt=cut(request.prompt, PROMPT_KEPT) if request else "",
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


def how_often(counts: Iterable[Count], others: Sequence[Response]) -> Counts:
    """What follows the pairs of a finding, to show that they are not the only ones."""
    title = say("How often it was seen.")
    return Counts(title=title, counts=tuple(counts), against=against(others))


def same_request(row: Response, others: Iterable[Response]) -> Response | None:
    """A reply to the same probe, a delivered one if there is one.

    A hash would not do, because some probes send each arm its own text.
    """
    same = [other for other in others if (other.workload, other.item) == (row.workload, row.item)]
    return min(same, key=lambda other: not other.delivered, default=None)


def best_example(
    rows: Sequence[Response], others: Sequence[Response], probes: Mapping[str, Probe]
) -> tuple[Response, Response | None]:
    """The first of `rows` that `others` answered too, and their reply.

    A request that can be printed whole comes before one that is long, or may be secret.
    """
    answered = {(other.workload, other.item) for other in others}

    def drawbacks(row: Response) -> tuple[bool, ...]:
        request = _request(probes, row)
        is_secret = row.workload in QUESTION_WORKLOADS or bool(request and request.envelope)
        is_long = bool(request and len(request.prompt) > 2 * PROMPT_KEPT)
        return (row.workload, row.item) not in answered, request is None, is_secret, is_long

    row = min(rows, key=drawbacks)
    return row, same_request(row, others)


def _request(probes: Mapping[str, Probe], row: Response) -> Request | None:
    """None for the preflight, which is not among the probes."""
    probe = probes.get(row.item)
    return probe.request if probe and probe.workload == row.workload else None


def repeat(how: Message, *rows: Response, times: int = 1) -> Repeat:
    has_question = any(row.workload in QUESTION_WORKLOADS for row in rows)
    return Repeat(how, tuple(row.request_id for row in rows), times, has_question)


def until_seen(row: Response, k: int = 1, n: int = 1) -> Repeat:
    """For a fault that was in `k` of `n` replies: enough repeats that it is seldom missed."""
    if not 0 < k < n:
        return repeat(say("Send it, and look for what is marked."), row)
    times = max(min(ceil(log(MISSED) / log(1 - k / n)), MOST_TIMES), 2)
    how = say(
        "It was seen in {k} of {n} replies, so send it {times} times, and look for what is marked.",
        k=k,
        n=n,
        times=times,
    )
    return repeat(how, row, times=times)


def _line(reading: Reading, row: Response, other: Response | None) -> Line:
    own = reading.read(row)
    if other is None:
        return Line(reading.label, _as_text(own, marked=True))
    theirs = reading.read(other)
    if own and theirs and isinstance(own, str) and isinstance(theirs, str):
        return Line(reading.label, *mark_differences(own, theirs))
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
    """What is merged into the body or the headers is listed under its own names.

    A field that this request does not set is left out.
    """
    for name in names:
        value = getattr(request, name)
        if value == Request.model_fields[name].default:
            continue
        if name == "tools":
            value = [tool.name for tool in value]
        for key, each in value.items() if name.startswith("extra_") else [(name, value)]:
            yield f"{key}: {cut(json.dumps(each, ensure_ascii=False))}"


def _without_account(row: Response) -> str:
    """The error message, without its ids, its hosts and the values of its id headers."""
    message = _HOST.sub(WITHHELD, ID_WORD.sub(WITHHELD, row.error_message or ""))
    for name, value in json.loads(row.headers or "{}").items():
        if _ID_HEADER.search(name) and len(value) >= 6:
            message = message.replace(value, WITHHELD)
    return message
