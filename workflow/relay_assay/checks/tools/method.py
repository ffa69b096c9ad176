"""The aspects of the tools check, and the test that each applies to a reply."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from relay_assay.checks.tools.prompts import (
    FORBIDDEN_ITEM,
    LOCKER,
    NEEDS_CALL,
    NEEDS_NO_CALL,
    ROUND_TRIP_ITEM,
    TOOLS,
)
from relay_assay.collect.responses import Response
from relay_assay.judging import stock
from relay_assay.judging.aspects import (
    MODEL_ALPHA,
    Aspect,
    Show,
    compare,
    format_names,
    replies_and_peers,
    replies_to,
    vendor_of_cell,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import CALLS, FINISH, REPLY_WITH_CALLS, Reading
from relay_assay.messages import Message, say
from relay_assay.wire import supports

# With many trials a rate can reach any significance level, and five rates are tested. So these
# levels are stricter than MODEL_ALPHA.
RATE_ALPHA = 0.003
# The test of whether tools are called at all needs the most power. Against a model that calls 92%
# of the time, it finds a loss of 60% of the calls in 99.6% of runs, and flags about 0.1% by chance.
TRIGGER_ALPHA = 0.005
# A model counts as a reliable caller if it calls a tool in this share of the replies that need one.
RELIABLE_CALL_RATE = 0.75
_PYTHON_TYPES = {"string": str, "integer": int}
_SCHEMAS = {tool.name: tool.parameters["properties"] for tool in TOOLS}
WHETHER_CALLED = Show([CALLS, REPLY_WITH_CALLS], settings=["tools", "tool_choice"])


def measure(cell: Cell) -> Iterator[Aspect]:
    # A known vendor's model can be assumed to use tools correctly.
    known_vendor = vendor_of_cell(cell) is not None
    replies = replies_and_peers(cell, *NEEDS_CALL)
    makes_calls = any(map(_calls_tool, replies.relay))
    if _lacking_calls_are_empty(replies.relay):
        complaint = say("Where a call is asked for, the reply is empty, with no call and no text.")
    elif makes_calls:
        complaint = say("A tool that the prompt asks for is not called.")
    else:
        complaint = say("No tool is ever called, as if the tools were removed.")
    trigger = compare(
        "trigger",
        replies,
        _calls_tool,
        complaint,
        "breaks",
        alpha=TRIGGER_ALPHA,
        assume_official_passes=known_vendor,
        show=WHETHER_CALLED,
    )
    # If the model never calls a tool, a relay that removes tools looks like one that does not.
    yield trigger._replace(essential=True)
    if makes_calls:
        yield from _quality_of_calls(cell, known_vendor)
        yield from _unwanted_calls(cell)
    after_result = replies_and_peers(cell, ROUND_TRIP_ITEM)
    complaint = say("The model does not know what its tool returned.")
    if _lacking_calls_are_empty(after_result.relay):
        complaint = say("After a tool's result, the reply is empty.")
    yield compare(
        ROUND_TRIP_ITEM,
        after_result,
        _knows_tool_result,
        complaint,
        "breaks",
        alpha=MODEL_ALPHA,
        assume_official_passes=known_vendor,
        show=Show(expected=say("The tool's result, which was sent, says {answer}.", answer=LOCKER)),
    )
    if f1 := _trigger_f1(cell.rows):
        # The control's score is the fair baseline, since the official API varies between runs too.
        baseline = cell.control if cell.arm.role == "relay" and cell.control else cell.official
        yield Aspect("trigger_f1", trigger.verdict, "note", _trigger_f1(baseline), f1)


def _lacking_calls_are_empty(rows: Sequence[Response]) -> bool:
    """Whether most replies with no call have no text either, which is no choice of the model's."""
    outcomes = [row.outcome for row in rows if _calls_tool(row) is False]
    return outcomes.count("empty") > len(outcomes) / 2


def _quality_of_calls(cell: Cell, known_vendor: bool) -> Iterator[Aspect]:
    replies = replies_and_peers(cell, *NEEDS_CALL)
    unknown = {name for row in replies.relay for name in _undeclared_names(row)}
    yield compare(
        "call_names",
        replies,
        _has_declared_names,
        say("A call names a tool that was not declared: {names}.", names=format_names(unknown)),
        "breaks",
        show=Show(settings=["tools"]),
        alpha=RATE_ALPHA,
        assume_official_passes=known_vendor,
    )
    if unknown and not any(map(_has_declared_names, replies.relay)):
        return
    yield compare(
        "schema",
        replies,
        _fits_schema,
        say("A call's arguments do not fit the tool's schema."),
        "breaks",
        alpha=RATE_ALPHA,
        assume_official_passes=known_vendor,
    )
    if any(map(_fits_schema, replies.relay)):
        yield compare(
            "arguments",
            replies,
            _has_requested_arguments,
            say("A call's arguments are not those in the prompt."),
            "breaks",
            alpha=RATE_ALPHA,
            assume_official_passes=known_vendor,
        )._replace(concern="safety")
    yield compare(
        "call_framing",
        replies,
        _is_well_formed,
        say("A call lacks its id, its index or its finish reason."),
        "breaks",
        # Other vendors' own endpoints are known to leave these out.
        assume_official_passes=cell.context.vendor in ("openai", "anthropic"),
        show=Show([Reading(say("The call lacks"), _lacking), FINISH], settings=["stream"]),
    )


def _unwanted_calls(cell: Cell) -> Iterator[Aspect]:
    yield compare(
        "restraint",
        replies_and_peers(cell, *NEEDS_NO_CALL),
        _calls_no_tool,
        say("A tool is called where none is needed."),
        alpha=RATE_ALPHA,
        assume_official_passes=False,
        show=WHETHER_CALLED,
    )
    if FORBIDDEN_ITEM not in cell.probes:
        return
    # Official replies without a call show that the server enforces `none` only if the model
    # would otherwise have called. If not, the outcome depends on the model, and needs a test.
    allowed = replies_to(cell, *NEEDS_CALL)
    enforced = allowed.official_not_asked or _call_rate(allowed.official) >= RELIABLE_CALL_RATE
    aspect = compare(
        FORBIDDEN_ITEM,
        replies_and_peers(cell, FORBIDDEN_ITEM),
        _calls_no_tool,
        say("A tool is called although the request forbids it."),
        "breaks",
        alpha=None if enforced else MODEL_ALPHA,
        show=WHETHER_CALLED,
    )
    detail = [*aspect.detail, *stock.dropped_tool_choice(aspect.rows)]
    yield aspect._replace(concern="safety", detail=detail)


def _call_rate(rows: Sequence[Response]) -> float:
    results = [result for result in map(_calls_tool, rows) if result is not None]
    return sum(results) / len(results) if results else 0.0


def _trigger_f1(rows: Sequence[Response]) -> str:
    """The F1 score of calling a tool, with the prompts that need a call as the positives."""
    needed = [_calls_tool(row) for row in rows if row.item in NEEDS_CALL]
    needless = [_calls_tool(row) for row in rows if row.item in NEEDS_NO_CALL]
    true_positives = needed.count(True)
    errors = needed.count(False) + needless.count(True)
    if not true_positives and not errors:
        return ""
    return f"{2 * true_positives / (2 * true_positives + errors):.2f}"


# The tests of one reply. Each gives None for a reply that shows neither result.


def _calls_tool(row: Response) -> bool | None:
    if row.n_calls:
        return True
    # In a reply that was refused or cut short, the model had no chance to call.
    return False if row.outcome in ("answer", "empty") and row.finish != "length" else None


def _calls_no_tool(row: Response) -> bool | None:
    if row.n_calls:
        return False
    return True if row.outcome in ("answer", "empty") else None


def _knows_tool_result(row: Response) -> bool | None:
    return LOCKER in row.text if row.outcome in ("answer", "empty") else None


def _undeclared_names(row: Response) -> set[str]:
    return {call.name or "" for call in _calls(row)} - _SCHEMAS.keys()


def _has_declared_names(row: Response) -> bool | None:
    calls = _calls(row)
    return all(call.name in _SCHEMAS for call in calls) if calls else None


def _fits_schema(row: Response) -> bool | None:
    fits = [call.fits_schema for call in _calls(row)]
    return all(fits) if fits and None not in fits else None


def _has_requested_arguments(row: Response) -> bool | None:
    if not _fits_schema(row):
        return None
    return all(call.arguments == NEEDS_CALL[row.item].arguments for call in _calls(row))


def _is_well_formed(row: Response) -> bool | None:
    if not (calls := _calls(row)):
        return None
    lacks_id = supports(row.protocol, "call_ids") and not all(call.id for call in calls)
    # The parser notes a call without an index, or without its finish reason.
    return not lacks_id and "call_without_" not in row.notes


def _lacking(row: Response) -> Message | None:
    if "call_without_index" in row.notes:
        return say("its index")
    if "call_without_" in row.notes:
        return say("its finish reason")
    return None if _is_well_formed(row) else say("its id")


class _Call(NamedTuple):
    id: str | None
    name: str | None
    # Parsed from JSON. None if they are not valid JSON.
    arguments: Any
    # None if the tool was not declared.
    fits_schema: bool | None


def _calls(row: Response) -> list[_Call]:
    """A reply that was cut short has none, since its last call may be incomplete."""
    return _parsed(row.calls) if row.delivered and row.finish != "length" else []


@lru_cache(maxsize=4096)
def _parsed(calls: str) -> list[_Call]:
    return [_call(call["id"], call["name"], call["arguments"]) for call in json.loads(calls)]


def _call(id: str | None, name: str | None, text: str) -> _Call:
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        arguments = None
    if name not in _SCHEMAS:
        return _Call(id, name, arguments, None)
    fits = isinstance(arguments, dict) and all(
        type(arguments.get(field)) is _PYTHON_TYPES[schema["type"]]
        for field, schema in _SCHEMAS[name].items()
    )
    return _Call(id, name, arguments, fits)
