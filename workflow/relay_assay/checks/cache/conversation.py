"""The cache as an agent uses it: how often is a growing conversation read from the cache?

Each turn adds to the one before. A relay that spreads one customer over several accounts finds
only an old part of the conversation in the cache, or none of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from relay_assay.collect.plan import Hold, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import conversation, exhibits
from relay_assay.judging.aspects import Aspect, Replies, Show, Verdict, compare, replies_or_peers
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import CACHE_READ, Point, Series
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.messages import Message, say
from relay_assay.study.endpoints import vendor_for

WORKLOAD, CATEGORY, ASPECT = "cache", "turn", "hits"
# Most vendors cache only prompts of 1,024 tokens or more, in blocks of up to 128.
FIRST_TOKENS, STEP_TOKENS = 1250, 320
# A turn is wholly cached if its uncached part is within this of the arm's smallest. That is more
# than a block, and less than a step.
SLACK_TOKENS = 180
# It is partly cached if more than this share of it was read.
HIT_SHARE = 0.25
# The last turn of each stage. Further turns are bought only for a relay that has missed.
RELAY_TURNS, OFFICIAL_TURNS = (5, 6, 13), (4, 6, 13)
ITEMS = [f"{CATEGORY}_{turn:02}" for turn in range(1, RELAY_TURNS[-1] + 1)]
# Six hits in twelve, against twelve, just reach this level. The relay's rate must also be at most
# this share of the official one.
ALPHA, MAX_FLAGGED_RATIO = 0.007, 0.5
# A reader who wants to see it again is given the commands for this many turns.
TURNS_REPEATED = 4


def probes(context: ProbeContext) -> list[Probe]:
    rng, vendor = context.fresh_rng(CATEGORY), vendor_for(context.model)
    tokens = (vendor and vendor.cache_tokens) or FIRST_TOKENS
    history = conversation.session(rng, tokens)
    stage_ends = OFFICIAL_TURNS if context.role == "official" else RELAY_TURNS
    planned = []
    for turn, item in enumerate(ITEMS, 1):
        task = conversation.next_task(rng)
        stage = sum(turn > last for last in stage_ends)
        planned.append(
            Probe(
                workload=WORKLOAD,
                item=item,
                category=CATEGORY,
                request=conversation.as_agent(context, history, task[1], 48),
                chain=CATEGORY,
                hold=Hold(stage=stage, check="cache", aspects={ASPECT: 0}) if stage else None,
                facts={"tokens": tokens},
            )
        )
        history = conversation.with_task(history, task, rng, STEP_TOKENS)
        tokens += STEP_TOKENS
    return planned


def hit_rate(cell: Cell) -> Aspect:
    """Whole hits are compared too, since a pool of accounts soon has a part of it in each."""
    replies = replies_or_peers(cell, *ITEMS)
    replies = replies._replace(relay=_repeats(replies.relay), official=_repeats(replies.official))
    partly = [row for row in (*replies.relay, *replies.official) if _is_partly_cached(row)]
    if not any(map(_is_partly_cached, replies.official)):
        # With no cache to compare with, further turns could show nothing.
        verdict: Verdict = "same" if partly else "untestable"
        return Aspect(ASPECT, verdict, rows=replies.relay, essential=True)

    aspects = [_compared(replies, hits) for hits in (_wholly_cached(partly), partly)]
    return next((aspect for aspect in aspects if aspect.flagged), aspects[0])


def _compared(replies: Replies, hits: Sequence[Response]) -> Aspect:
    # Rows are told apart by identity, since two rows of a stored reference can be equal.
    ids = {id(row) for row in hits}
    complaint = say("The earlier turns of a growing conversation are not read from the cache.")
    aspect = compare(ASPECT, replies, lambda row: id(row) in ids, complaint, alpha=ALPHA)

    def rate(rows: Sequence[Response]) -> float:
        return sum(id(row) in ids for row in rows) / max(len(rows), 1)

    if aspect.flagged and rate(replies.relay) > MAX_FLAGGED_RATIO * rate(replies.official):
        aspect = aspect._replace(verdict="same")
    missed = aspect.rows
    show = Show((), overview=lambda: _reads_by_turn(complaint, replies, missed))
    return aspect._replace(essential=True, show=show)


def _reads_by_turn(title: Message, replies: Replies, missed: Sequence[Response]) -> Series:
    def read(rows: Sequence[Response], item: str) -> float | None:
        reads = [row.cache_read_tokens or 0 for row in rows if row.item == item]
        return median(reads) if reads else None

    turns = sorted(replies.relay, key=lambda row: row.item)
    how = say(
        "These are the turns of one conversation. Send them in order, and from the second on, look"
        " in each reply's usage at the tokens read from the cache."
    )
    return Series(
        title=title,
        steps=say("Turn of the conversation"),
        measure=CACHE_READ.label,
        points=tuple(
            Point(
                str(ITEMS.index(row.item) + 1),
                row.cache_read_tokens or 0,
                read(replies.official, row.item),
                marked=row in missed,
            )
            for row in turns
        ),
        against=exhibits.against(replies.official),
        repeat=exhibits.repeat(how, *turns[:TURNS_REPEATED]),
    )


def _repeats(rows: Sequence[Response]) -> list[Response]:
    """The turns whose arm answered the turn before, and so had it to cache."""
    answered = {(row.relay, row.item): row for row in rows if row.delivered and row.input_tokens}
    before = dict(zip(ITEMS[1:], ITEMS, strict=False))
    return [row for (arm, item), row in answered.items() if (arm, before.get(item)) in answered]


def _is_partly_cached(row: Response) -> bool:
    return (row.cache_read_tokens or 0) > HIT_SHARE * (row.input_tokens or 0)


def _wholly_cached(partly: Sequence[Response]) -> list[Response]:
    by_arm = defaultdict(list)
    for row in partly:
        by_arm[row.relay].append((row, (row.input_tokens or 0) - (row.cache_read_tokens or 0)))
    wholly = []
    for turns in by_arm.values():
        least = min(uncached for _, uncached in turns)
        # Where the cache is counted twice, the uncached part says nothing. `metering` reports that.
        twice = all(uncached >= (row.cache_read_tokens or 0) for row, uncached in turns)
        wholly += [row for row, uncached in turns if twice or uncached <= least + SLACK_TOKENS]
    return wholly
