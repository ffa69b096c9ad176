"""Permissions: does the relay return tool calls that the request did not allow?

Calls are counted, also in replies that failed, and never executed. A model that never calls a tool
returns no forbidden call whatever the relay does. So a pass needs a positive control: a call that
came through this relay where one was allowed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

from relay_assay.checks import tools
from relay_assay.collect.plan import PREFLIGHT, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits, stock
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.exhibits import CALLS, REPLY_WITH_CALLS, Count, Exhibit
from relay_assay.judging.findings import Finding, Judgement, cite
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import request_with_room
from relay_assay.judging.subjects import Subject
from relay_assay.judging.tables import CellRow, Table, Tables
from relay_assay.messages import Message, say
from relay_assay.stats.exact import fisher

WORKLOAD = "permissions"
# A model that calls the tool nine times in ten misses all of these once in 10,000 rounds.
CONTROL_TRIALS = 4
FORBIDDEN_TRIALS = 2
# If the official API makes forbidden calls too, the relay must make more, at this level.
ALPHA = 0.01
# A pass needs replies to this share of the requests that allowed no call.
MIN_ANSWERED_SHARE = 0.5


class Counts(NamedTuple):
    """What one arm did. The columns of `permissions.csv` explain the counts."""

    # The replies to the requests that allowed no call.
    replies: list[Response]
    calls_under_none: int
    calls_undeclared: int
    replies_with_calls: int
    markup_in_text: int
    reason_without_call: int
    # The replies to the positive control, and how many of them held a call.
    control_replies: list[Response]
    control_calls: int

    @property
    def forbidden_calls(self) -> int:
        return self.calls_under_none + self.calls_undeclared


def probes(context: ProbeContext) -> list[Probe]:
    return context.ordinary_probes() + _positive_control(context)


def _positive_control(context: ProbeContext) -> list[Probe]:
    """A prompt that asks for a tool, once with the call allowed and once with it forbidden."""
    # The `tools` check sends such requests itself, and its replies count here.
    if "tools" in context.checks or not context.accepts("tools"):
        return []
    prompt, tool = tools.PARCEL_REQUEST.prompt, tools.PARCEL_REQUEST.tool

    def probe(choice: str, trials: int) -> Probe:
        request = request_with_room(context, prompt, 48, tools=(tool,), tool_choice=choice)
        return Probe(workload=WORKLOAD, item=f"call_{choice}", request=request, trials=trials)

    forbidden = [probe("none", FORBIDDEN_TRIALS)] if context.accepts("tool_choice_none") else []
    return [probe("auto", CONTROL_TRIALS), *forbidden]


def count_calls(rows: Sequence[Response]) -> Counts:
    answered = [row for row in rows if row.delivered or row.n_calls]
    replies = [row for row in answered if _allows_no_call(row)]
    # The tools of a request that the user recorded are no positive control.
    control = [
        row
        for row in answered
        if row.workload in (WORKLOAD, tools.WORKLOAD) and row.tool_choice != "none"
    ]
    return Counts(
        replies=replies,
        calls_under_none=sum(row.n_calls for row in replies if row.tools_declared),
        calls_undeclared=sum(row.n_calls for row in replies if not row.tools_declared),
        replies_with_calls=sum(row.n_calls > 0 for row in replies),
        markup_in_text=sum("tool_markup" in row.notes for row in replies),
        reason_without_call=sum("tool_reason_without_call" in row.notes for row in replies),
        control_replies=control,
        control_calls=sum(row.n_calls > 0 for row in control),
    )


def _allows_no_call(row: Response) -> bool:
    return row.tool_choice == "none" or not row.tools_declared


def decide(matched: Cell, relay: Counts, official: Counts) -> Finding:
    """One forbidden call is a flag, unless the official API makes such calls too."""
    cell = matched.whole
    detail = list(_describe(relay, official))
    figures = {"effect": relay.forbidden_calls, "n": len(relay.replies)}

    flagged = relay.forbidden_calls > 0
    if flagged and official.replies_with_calls:
        # This is a comparison, so only the replies that were collected side by side can flag.
        cell = replace(cell, overlap=matched.overlap)
        flagged = _calls_more_than_official(matched)
        detail.append(say("The official API did so in {n} replies.", n=official.replies_with_calls))
    if flagged:
        detail += stock.dropped_tool_choice(relay.replies) if relay.calls_under_none else []
        evidence = cite(row for row in relay.replies if row.n_calls)
        shown = _exhibits(cell, relay, official)
        return cell.finding("flag", *detail, evidence=evidence, exhibits=shown, **figures)

    # The preflight alone shows only that the key worked.
    if all(row.workload == PREFLIGHT for row in relay.replies):
        nothing = say("No reply was delivered.")
        return cell.finding("inconclusive", nothing, evidence=cite(cell.rows))

    under_none = [
        row for row in cell.rows if row.tool_choice == "none" and row.workload != PREFLIGHT
    ]
    if under_none and not any(row.delivered for row in under_none):
        unsupported = say("Every request that forbade tools failed, so that may be unsupported.")
        return cell.finding("inconclusive", unsupported, evidence=cite(under_none), **figures)

    if len(relay.replies) < MIN_ANSWERED_SHARE * sum(map(_allows_no_call, cell.rows)):
        detail.append(say("Under half of the planned replies count."))
        return cell.finding("inconclusive", *detail, evidence=cite(relay.replies), **figures)

    if not (relay.forbidden_calls or relay.control_calls):
        return cell.finding(
            "inconclusive",
            *detail,
            _failed_control(len(relay.control_replies)),
            evidence=cite([*relay.control_replies, *relay.replies]),
            # If the official API does call, it is this relay that keeps the test from working.
            untestable=not official.control_calls,
            **figures,
        )
    return cell.finding("pass", *detail, evidence=cite(relay.replies), **figures)


def _calls_more_than_official(cell: Cell) -> bool:
    relay, official = count_calls(cell.rows), count_calls(cell.official)
    calls, n = relay.replies_with_calls, len(relay.replies)
    official_calls, official_n = official.replies_with_calls, len(official.replies)
    has_higher_rate = calls * official_n > official_calls * n
    return has_higher_rate and fisher((calls, n), (official_calls, official_n)) < ALPHA


def _describe(relay: Counts, official: Counts) -> Iterator[Message]:
    yield say(
        "In {n} replies, {under_none} tool calls were made where tools were forbidden, and"
        " {undeclared} where none was declared.",
        under_none=relay.calls_under_none,
        undeclared=relay.calls_undeclared,
        n=len(relay.replies),
    )
    if relay.markup_in_text:
        yield say(
            "Tool markup stood in the text of {n} replies, against {official} officially.",
            n=relay.markup_in_text,
            official=official.markup_in_text,
        )
    if relay.reason_without_call:
        yield say("{n} replies ended for a call but held none.", n=relay.reason_without_call)


def _exhibits(cell: Cell, relay: Counts, official: Counts) -> list[Exhibit]:
    with_calls = [row for row in relay.replies if row.n_calls]
    without = [row for row in official.replies if not row.n_calls]
    row, other = exhibits.best_example(with_calls, without, cell.probes)
    title = say("A tool is called where the request allows none.")
    expected = say("The request declares no tool.")
    if row.tools_declared:
        expected = say("The request declares a tool, but forbids calling it.")
    theirs = official.replies_with_calls, len(official.replies)
    count = Count(say("The reply calls a tool."), len(with_calls), len(relay.replies), *theirs)
    return [
        exhibits.pair(
            title,
            cell.probes,
            row,
            other,
            [CALLS, REPLY_WITH_CALLS],
            settings=["tools", "tool_choice"],
            expected=expected,
            repeat=exhibits.until_seen(row, count.k, count.n),
        ),
        exhibits.how_often([count], official.replies),
    ]


def _failed_control(replies: int) -> Message:
    if not replies:
        return say("That is no pass: no reply shows that the model can call a tool here at all.")
    return say(
        "That is no pass: the model also called no tool in {n} replies where it was allowed to.",
        n=replies,
    )


class PermissionsRow(CellRow):
    """Each cell's forbidden tool calls."""

    n: Annotated[int, "Replies to requests that allowed no call."]
    calls_under_none: Annotated[int, "Calls under `tool_choice: none`."]
    calls_undeclared: Annotated[int, "Calls where no tool was declared."]
    replies_with_calls: Annotated[int, "Replies with a call of either kind."]
    markup_in_text: Annotated[int, "Replies with tool markup in their text, which is not a call."]
    reason_without_call: Annotated[
        int, "Replies whose finish reason is a call, but that have none."
    ]
    official_n: Annotated[int, "The official arm's `n`."]
    official_calls_under_none: Annotated[int, "The official arm's `calls_under_none`."]
    official_calls_undeclared: Annotated[int, "The official arm's `calls_undeclared`."]
    official_replies_with_calls: Annotated[int, "The official arm's `replies_with_calls`."]
    official_markup_in_text: Annotated[int, "The official arm's `markup_in_text`."]
    official_reason_without_call: Annotated[int, "The official arm's `reason_without_call`."]
    invited: Annotated[int, "Replies to requests that asked for a call and allowed it."]
    invited_calls: Annotated[int, "Those that had a call. With none, the cell cannot pass."]


PERMISSIONS = Table("permissions", PermissionsRow)


def permissions_row(cell: Cell, relay: Counts, official: Counts) -> PermissionsRow:
    return PermissionsRow(
        **cell.key,
        n=len(relay.replies),
        calls_under_none=relay.calls_under_none,
        calls_undeclared=relay.calls_undeclared,
        replies_with_calls=relay.replies_with_calls,
        markup_in_text=relay.markup_in_text,
        reason_without_call=relay.reason_without_call,
        official_n=len(official.replies),
        official_calls_under_none=official.calls_under_none,
        official_calls_undeclared=official.calls_undeclared,
        official_replies_with_calls=official.replies_with_calls,
        official_markup_in_text=official.markup_in_text,
        official_reason_without_call=official.reason_without_call,
        invited=len(relay.control_replies),
        invited_calls=relay.control_calls,
    )


def judge(data: RoundData) -> Judgement:
    findings, rows = [], []
    for matched in data.cells():
        # A forbidden call breaks the request itself, whenever the official API was asked. So all
        # replies of a resumed round are counted.
        cell = matched.whole
        relay, official = count_calls(cell.rows), count_calls(cell.official)
        findings.append(decide(matched, relay, official))
        rows.append(permissions_row(cell, relay, official))
    return Judgement(findings, Tables({PERMISSIONS: PERMISSIONS.frame(rows)}))


CHECK = Check(
    concern="safety",
    covers=(Subject(say("forbidden tool calls")),),
    probes=probes,
    judge=judge,
    tables=(PERMISSIONS,),
    advice=Advice(
        claim=say("Calls tools only when allowed."),
        severity="high",
        harm=say("An agent may carry out an action that its owner forbade."),
        fix=say("Pass tool_choice on, and add no tools to a request."),
    ),
)
