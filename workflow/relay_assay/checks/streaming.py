"""Streaming: does the text flow as it is written, or is a finished reply played back?

The wait before the first word says nothing, since a model may think first. What counts is how long
the text takes to arrive once it has begun. A stream whose text arrives all at once is a "burst".
"""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    AspectTable,
    Replies,
    Show,
    Verdict,
    judge_aspects,
    replies_to,
)
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.exhibits import Point, Series
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import counting_prompt, request_with_room
from relay_assay.judging.subjects import Subject
from relay_assay.messages import Message, say

WORKLOAD = "stream"
TRIALS = 3
# A shorter text may rightly come all at once.
MIN_CHARACTERS = 40
# A burst lasts at most this share of the official duration, and of the wait before it.
BURST_SHARE = 0.15
# An official stream that is quicker than this cannot be told from a burst.
MIN_OFFICIAL_MS = 80
# But if it has this many chunks, it can still be told from a stream that has only one.
MIN_OFFICIAL_CHUNKS = 5
# With no official stream: no model writes the whole answer in this time.
INSTANT_MS = 15
# With no official stream: a relay that has buffered the answer has waited at least this long.
MIN_BUFFERING_MS = 250
ASPECTS = AspectTable("streaming")


class Timing(NamedTuple):
    """When a stream's text arrived. All times are in milliseconds."""

    chunks: int
    # From the request to the first text, and to the last.
    first: int
    last: int
    # How long the middle 80% of the text took, so that one early word cannot hide a burst.
    duration: int
    # From the request to the start of that middle part.
    wait: int


def probes(context: ProbeContext) -> list[Probe]:
    request = request_with_room(context, counting_prompt(60), 64, stream=True)
    return [Probe(workload=WORKLOAD, item=WORKLOAD, request=request, trials=TRIALS, timed=True)]


def judge(data: RoundData) -> Judgement:
    return judge_aspects(data, ASPECTS, [WORKLOAD], _measure, CHECK.concern)


def _measure(cell: Cell) -> Iterator[Aspect]:
    replies = replies_to(cell)
    relay, official = _timings(replies.relay), _timings(replies.official)
    if replies.official_not_asked:
        verdict = _verdict_without_official(relay)
    else:
        verdict = _verdict(relay, official)
    if _all_in_one_chunk(relay):
        complaint = say("All {n} streams held their whole text in one chunk.", n=len(relay))
    else:
        complaint = say(
            "In all {n} streams the text came in one burst, after a wait.", n=len(relay)
        )
    yield Aspect(
        "flow",
        verdict,
        official=_describe(official),
        measured=_describe(relay),
        detail=[complaint],
        rows=replies.relay,
        show=Show((), overview=lambda: _arrivals(complaint, replies)),
    )


def _arrivals(title: Message, replies: Replies) -> Series:
    """When the text of each side's first stream arrived."""
    row, *_ = filter(timing_of, replies.relay)
    other = next(filter(timing_of, replies.official), None)
    how = say("Send it, and watch whether the text comes bit by bit, or all at once after a wait.")
    return Series(
        title=title,
        steps=say("Share of the text that had arrived"),
        measure=say("Milliseconds since the request"),
        points=tuple(
            Point(f"{share:.0%}", _arrival(row, share), other and _arrival(other, share), True)
            for share in (0.1, 0.3, 0.5, 0.7, 0.9)
        ),
        against="official" if other else None,
        repeat=exhibits.repeat(how, row),
    )


def _verdict(relay: Sequence[Timing], official: Sequence[Timing]) -> Verdict:
    if not official:
        return "untestable"
    limit = BURST_SHARE * median(timing.duration for timing in official)
    # One official burst shows that the API, or a stall on our side, can cause bursts.
    for timing in official:
        flows = timing.duration >= max(MIN_OFFICIAL_MS, limit)
        has_more_chunks = _all_in_one_chunk(relay) and timing.chunks >= MIN_OFFICIAL_CHUNKS
        if not (flows or has_more_chunks):
            return "untestable"
    return _burst_verdict(relay, limit)


def _verdict_without_official(relay: Sequence[Timing]) -> Verdict:
    verdict = _burst_verdict(relay, INSTANT_MS)
    waited = all(timing.wait >= MIN_BUFFERING_MS for timing in relay)
    if verdict == "same" or waited or _all_in_one_chunk(relay):
        return verdict
    return "untestable"


def _burst_verdict(relay: Sequence[Timing], limit_ms: float) -> Verdict:
    """The relay differs only if every one of its streams is a burst."""
    # The bound from the wait keeps a backend that is merely fast from being flagged.
    if any(timing.duration > min(limit_ms, BURST_SHARE * timing.wait) for timing in relay):
        return "same"
    return "differs" if len(relay) >= REPEATED else "inconclusive"


def _all_in_one_chunk(timings: Sequence[Timing]) -> bool:
    return bool(timings) and all(timing.chunks == 1 for timing in timings)


def _timings(rows: Sequence[Response]) -> list[Timing]:
    return [timing for row in rows if (timing := timing_of(row))]


def timing_of(row: Response) -> Timing | None:
    """None if the reply has too little text to be timed."""
    if row.outcome not in ("answer", "unconfirmed") or len(row.text) < MIN_CHARACTERS:
        return None
    chunks, start, end = _chunks(row), _arrival(row, 0.1), _arrival(row, 0.9)
    return Timing(len(chunks), chunks[0][0], chunks[-1][0], duration=end - start, wait=start)


def _chunks(row: Response) -> list[list[int]]:
    """Each is a time and a number of characters. A reply that was not streamed is one chunk."""
    return json.loads(row.text_times) or [[round((row.seconds or 0) * 1000), len(row.text)]]


def _arrival(row: Response, share: float) -> int:
    """When this share of the text had arrived."""
    times, sizes = zip(*_chunks(row), strict=True)
    needed = share * sum(sizes)
    return int(times[bisect_left(list(accumulate(sizes)), needed)])


def _describe(timings: Sequence[Timing]) -> str:
    if not timings:
        return ""
    duration = median(timing.duration for timing in timings)
    chunks = median(timing.chunks for timing in timings)
    return f"text flowed for {duration:.0f} ms, chunks: {chunks:.0f}"


CHECK = Check(
    concern="compatibility",
    covers=(Subject(say("whether streams are buffered")),),
    probes=probes,
    judge=judge,
    tables=(ASPECTS,),
    looks_for="a buffered reply replayed as a stream",
    advice=Advice(
        claim=say("Streams text as it is generated."),
        severity="low",
        harm=say("Users wait for the whole reply before they see any of it."),
        fix=say("Turn off buffering, and pass each chunk on as it comes."),
    ),
)
