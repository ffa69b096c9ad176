"""Do the relay's billed counts agree with its count endpoint, and with its cache figures?"""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from relay_assay.checks import cache
from relay_assay.checks.balance.log import Log
from relay_assay.checks.metering.ladder import (
    COUNT_WORKLOAD,
    RELATIVE_TOLERANCE,
    TEMPLATE_TOKENS,
    Rung,
    with_usage,
)
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits, stock
from relay_assay.judging.aspects import REPEATED, Aspect, Show, compare, replies_to, vendor_of_cell
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import CACHE_READ, INPUT_TOKENS, Reading, Repeat
from relay_assay.messages import say
from relay_assay.study.reconciliation import counts_cache_twice

# With no official counts, a count endpoint may be an estimate that is off by this share.
ESTIMATE_TOLERANCE = 0.5
# A shorter cache read is too small to show that it was counted twice.
MIN_CACHE_READ = 512


class _CountedRequest(NamedTuple):
    """One request's input tokens: as billed, and as the count endpoint gave them."""

    row: Response
    billed: int
    counted: int

    def __str__(self) -> str:
        return f"{self.counted} → {self.billed}"


def count_endpoint(cell: Cell, rungs: Sequence[Rung], tolerance: int) -> Iterator[Aspect]:
    """Many honest relays have no count endpoint, or only estimate, so neither is a fault."""
    requests = _counted_requests(cell.rows)
    if len(requests) < REPEATED:
        return
    official = _counted_requests(cell.official)
    normal_gap = max((request.billed - request.counted for request in official), default=0)
    relative_tolerance = RELATIVE_TOLERANCE
    if not rungs:
        vendor = vendor_of_cell(cell)
        normal_gap += TEMPLATE_TOKENS + (vendor.own_prompt if vendor else 0)
        relative_tolerance = ESTIMATE_TOLERANCE

    def is_overbilled(request: _CountedRequest) -> bool:
        excess = request.billed - request.counted - normal_gap
        return excess >= max(tolerance, relative_tolerance * request.counted)

    differs = all(map(is_overbilled, requests))
    # If the billed counts match the official ones, it is only the count endpoint that is wrong.
    billed_correctly = bool(rungs) and not any(rung.too_high for rung in rungs)
    complaint = say(
        "Its count endpoint gives {count} tokens for a request that is billed as {billed}.",
        count=requests[0].counted,
        billed=requests[0].billed,
    )
    yield Aspect(
        "count_endpoint",
        "differs" if differs else "same",
        "note" if differs and billed_correctly else "changes",
        official=str(official[0]) if official else "",
        measured=str(requests[0]),
        detail=[complaint],
        rows=[request.row for request in requests],
        show=_both_counts(cell, [*requests, *official]),
    )


def _both_counts(cell: Cell, requests: Sequence[_CountedRequest]) -> Show:
    counted = {request.row: request.counted for request in requests}

    def repeat(row: Response) -> Repeat:
        how = say("The first only counts the request, and the second sends it. Compare the counts.")
        counting = next(each for each in cell.rows if each.item == f"count_{row.item}")
        return exhibits.repeat(how, counting, row)

    by_endpoint = Reading(say("Input tokens, by the count endpoint"), counted.get)
    return Show([by_endpoint.unmarked(), INPUT_TOKENS], repeat=repeat)


def _counted_requests(rows: Sequence[Response]) -> list[_CountedRequest]:
    counts = {row.item: row.input_tokens for row in with_usage(rows, COUNT_WORKLOAD)}
    return [
        _CountedRequest(row, billed=row.input_tokens or 0, counted=counted)
        for row in with_usage(rows)
        if (counted := counts.get(f"count_{row.item}"))
    ]


def cache_counted_twice(cell: Cell, log: Log | None) -> Iterator[Aspect]:
    """Whether the input count of a cache hit is the prompt's size plus the tokens read."""
    first = cache.first_repeated(cell)
    # How many tokens each turn of a growing conversation is planned to have beyond the first.
    growth = {
        probe.item: probe.facts["tokens"] - first.facts["tokens"]
        for probe in cell.probes.values()
        if probe.category == first.category
    }
    replies = replies_to(cell, *growth)
    relay = with_usage(replies.relay, cache.WORKLOAD)
    official = with_usage(replies.official, cache.WORKLOAD)
    # A hit on new text comes from a prompt that the relay adds. Its size would look like a second
    # count of our prompt.
    if any((row.item, row.trial) == (first.item, 1) and row.cache_read_tokens for row in relay):
        return

    # The prompt's true size, by the relay's own count on a miss and by the official count.
    sizes = []
    if misses := [row for row in relay if not row.cache_read_tokens]:
        sizes.append((misses[0].input_tokens or 0) - growth[misses[0].item])
    if official:
        sizes.append(round(median((r.input_tokens or 0) - growth[r.item] for r in official)))

    def is_counted_once(row: Response) -> bool | None:
        read = row.cache_read_tokens or 0
        if not row.delivered or read < MIN_CACHE_READ:
            return None
        uncached = (row.input_tokens or 0) - read
        # Counted twice, the uncached part is the whole prompt again, to within 5% of the read.
        # The growth is only planned, so it may be off by half.
        grown = growth[row.item]
        return all(abs(uncached - size - grown) > read / 20 + grown / 2 for size in sizes)

    if sizes and any(is_counted_once(row) is not None for row in relay):
        complaint = say("Tokens read from the cache are counted again as fresh input.")
        show = Show([CACHE_READ.unmarked(), INPUT_TOKENS], repeat=cache.send_twice)
        aspect = compare("cache_counts", replies, is_counted_once, complaint, show=show)
        yield _unless_billed_once(aspect, log) if aspect.flagged else aspect


def _unless_billed_once(aspect: Aspect, log: Log | None) -> Aspect:
    """Stock new-api reports such counts when it translates to Messages, but bills the true ones."""
    matches = [match for row in aspect.rows for match in log.matches(row)] if log else []
    if matches:
        if not all(counts_cache_twice(m.call.usage, m.charge.usage) for m in matches):
            return aspect
        only_shown = say(
            "Its replies count cached tokens twice, as stock new-api's do, but its log bills them"
            " once. Your client's token totals will be too high."
        )
        return aspect._replace(impact="note", prominent=True, detail=[only_shown])
    if not stock.may_be_translated_by_new_api(aspect.rows):
        return aspect
    doubt = say("Stock new-api reports this too, and bills rightly. Only its log would tell.")
    return aspect._replace(verdict="inconclusive", shows_doubt=True, detail=[*aspect.detail, doubt])
