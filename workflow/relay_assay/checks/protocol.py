"""Protocol: would a client that works with the official API work with this relay?

Every difference in keys, headers and events is listed. Only those that clients rely on are flagged.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from relay_assay.checks import parameters, streaming
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import illegal
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    AspectTable,
    Replies,
    Show,
    Verdict,
    compare,
    format_names,
    judge_aspects,
    names_in,
    note,
    replies_to,
)
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.exhibits import Reading
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import ONE_WORD, request_with_room
from relay_assay.judging.subjects import Subject
from relay_assay.messages import Message, say
from relay_assay.wire import CODECS

WORKLOAD = "protocol"
BODY_ITEM = "body"
# What the table shows for the side that lacks a name.
ABSENT = "—"
# The table lists more names than a finding does.
NAMES_IN_TABLE = 40
# The parser's notes that mean a broken stream.
STREAM_FAULTS = frozenset(
    {
        *("no_start_event", "no_end_event", "no_done", "no_finish_reason", "data_after_done"),
        *("delta_before_start", "block_not_closed", "event_name_missing", "deltas_differ"),
        *("final_output_empty", "wrapped_comment", "no_blank_line", "bare_line"),
    }
)
# These describe one connection, and say nothing about the API.
CONNECTION_HEADERS = {"connection", "keep-alive", "content-length", "transfer-encoding", "date"}

# The columns of a response that list names.
NameColumn = Literal["body_keys", "events", "headers"]

ASPECTS = AspectTable("protocol")


def probes(context: ProbeContext) -> list[Probe]:
    request = request_with_room(context, ONE_WORD, 16)
    body = Probe(workload=WORKLOAD, item=BODY_ITEM, request=request, trials=2)
    return [body, *streaming.probes(context), *illegal.probes(context)]


def judge(data: RoundData) -> Judgement:
    dropped_fields = {
        cell.arm.key: parameters.dropped_fields(cell.whole)
        for cell in data.cells(parameters.WORKLOAD)
    }

    def measure(cell: Cell) -> Iterator[Aspect]:
        if cell.native_only:
            # The official replies use another protocol, whose keys and events cannot be compared.
            cell = replace(cell, official=[], control=[], has_official=False)
        yield from _successful_replies(cell)
        yield from illegal.measure(cell, already_reported=dropped_fields[cell.arm.key])

    workloads = (WORKLOAD, streaming.WORKLOAD, illegal.WORKLOAD)
    return judge_aspects(data, ASPECTS, workloads, measure, CHECK.concern)


def _successful_replies(cell: Cell) -> Iterator[Aspect]:
    """Do replies and streams have the keys, events and framing of the official ones?"""
    bodies, streams = replies_to(cell, BODY_ITEM), replies_to(cell, streaming.WORKLOAD)
    codec = CODECS[cell.arm.endpoint.protocol]
    yield from _keys("body_keys", bodies, read_by_clients=set(codec.body_keys.split()))
    yield from _keys("stream_keys", streams, read_by_clients=set(codec.stream_keys.split()))
    yield _framing("body_framing", bodies, streamed=False)
    yield _framing("stream_framing", streams, streamed=True)
    yield _stream_grammar(streams)
    yield from _other_differences("events", streams, "events", ignored=set())
    yield from _other_differences("headers", bodies, "headers", ignored=CONNECTION_HEADERS)


def _keys(name: str, replies: Replies, read_by_clients: set[str]) -> Iterator[Aspect]:
    """A key is required if clients read it and the official API always sends it."""
    relay, official = _names(replies.relay, "body_keys"), _names(replies.official, "body_keys")
    required = read_by_clients.intersection(*official)
    missing = {key for key in required if sum(key not in keys for keys in relay) >= REPEATED}
    verdict: Verdict
    if not official and not replies.official_not_asked:
        verdict = "untestable"
    elif missing:
        verdict = "differs"
    elif any(required <= keys for keys in relay):
        verdict = "same"
    else:
        verdict = "inconclusive"

    only_usage_is_missing = bool(missing) and all("usage" in key for key in missing)
    names = format_names(missing)
    lacking = say("The reply lacks what clients read: {names}.", names=names)
    if name == "stream_keys":
        lacking = say("The stream lacks what clients read: {names}.", names=names)
    yield Aspect(
        name,
        verdict,
        "changes" if only_usage_is_missing else "breaks",
        official=names,
        measured=ABSENT if missing else "",
        detail=[lacking],
        rows=[row for row in replies.relay if _lacks(row, missing)] or replies.relay,
        others=[row for row in replies.official if row.delivered],
        show=Show([_presence(key) for key in sorted(missing)[:6]], settings=["stream"]),
    )
    yield from _other_differences(name, replies, "body_keys", ignored=missing)


def _lacks(row: Response, keys: set[str]) -> bool:
    return any(not keys <= names for names in _names([row], "body_keys"))


def _presence(key: str) -> Reading:
    return Reading(
        say("The field {name}", name=key),
        lambda row: say("missing") if _lacks(row, {key}) else say("present"),
    )


def _form(row: Response) -> Message:
    if row.error_kind:
        return say("unreadable")
    return say("a stream") if row.streamed else say("one JSON body")


def _framing(name: str, replies: Replies, streamed: bool) -> Aspect:
    """A request for a stream must get a stream, and any other request one JSON body."""

    def is_as_asked(row: Response) -> bool | None:
        if row.error_kind == "malformed" and row.http_status == 200:
            return False
        return None if row.error_kind else row.streamed == streamed

    if streamed:
        complaint = say("A request for a stream gets no well-formed stream.")
    else:
        complaint = say("A request for one JSON body gets a stream or something unreadable.")
    show = Show([Reading(say("Form of the reply"), _form)], settings=["stream"])
    return compare(name, replies, is_as_asked, complaint, "breaks", show=show)


def _stream_grammar(replies: Replies) -> Aspect:
    """A fault that the official streams have too is not counted."""
    official_notes = {code for row in replies.official for code in row.notes.split()}

    def faults(row: Response) -> frozenset[str]:
        return STREAM_FAULTS.intersection(row.notes.split()) - official_notes

    def is_well_formed(row: Response) -> bool | None:
        return None if row.error_kind else not faults(row)

    codes = {code for row in replies.relay if not row.error_kind for code in faults(row)}
    in_words = format_names(codes).replace("_", " ")
    complaint = say("The stream is not in the official form: {codes}.", codes=in_words)

    def own_faults(row: Response) -> Message | None:
        found = format_names(faults(row)).replace("_", " ")
        return say("{codes}", codes=found) if found else None

    readings = [
        Reading(say("Fault in the stream"), own_faults),
        Reading(say("Its events, in order"), lambda row: ", ".join(json.loads(row.events))),
    ]
    show = Show(readings, settings=["stream"])
    return compare("stream_grammar", replies, is_well_formed, complaint, "breaks", show=show)


def _other_differences(
    name: str, replies: Replies, column: NameColumn, ignored: set[str]
) -> Iterator[Aspect]:
    """Notes on the names that one side always has and the other side never has."""
    relay, official = _names(replies.relay, column), _names(replies.official, column)
    if not relay or not official:
        return
    if absent := _only_in(official, relay) - ignored:
        message = say("Absent from {aspect}: {names}.", aspect=name, names=format_names(absent))
        aspect = note(f"{name}_absent", format_names(absent, NAMES_IN_TABLE), ABSENT, message)
        yield aspect._replace(rows=replies.relay)
    if added := _only_in(relay, official) - ignored:
        message = say("Added to {aspect}: {names}.", aspect=name, names=format_names(added))
        aspect = note(f"{name}_added", ABSENT, format_names(added, NAMES_IN_TABLE), message)
        yield aspect._replace(rows=replies.relay)


def _only_in(side: Sequence[frozenset[str]], other: Sequence[frozenset[str]]) -> set[str]:
    """The names in all of `side` and none of `other`. If `a` is among them, `a.b` is left out."""
    paths = frozenset.intersection(*side).difference(*other)
    return {path for path in paths if _parent(path) not in paths}


def _parent(path: str) -> str:
    parent, _, _ = path.rpartition(".")
    return parent.removesuffix("[]")


def _names(rows: Sequence[Response], column: NameColumn) -> list[frozenset[str]]:
    """Each answer's names. A refusal or an error has another shape, so it is left out."""
    answers = [row for row in rows if row.outcome in ("answer", "unconfirmed")]
    return [names_in(getattr(row, column)) for row in answers]


CHECK = Check(
    concern="compatibility",
    covers=(Subject(say("the format of replies, streams and errors")),),
    probes=probes,
    judge=judge,
    tables=(ASPECTS,),
    provokes=True,
    looks_for="differences in keys, stream events and error handling that would break a client",
    advice=Advice(
        claim=say("Speaks the official protocol."),
        severity="medium",
        harm=say("Clients written for the official API may break."),
        fix=say("Return the official fields, events and errors."),
    ),
)
