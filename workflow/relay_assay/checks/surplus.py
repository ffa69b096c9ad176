"""Token surplus: does the relay report more input tokens than the official API, for one request?

A surplus is a fact about the reported counts. It proves neither a hidden prompt nor an overcharge.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import gcd, inf
from operator import attrgetter
from statistics import median, median_high
from typing import Annotated, NamedTuple

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits, peers
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.exhibits import CACHE_READ, INPUT_TOKENS, Exhibit
from relay_assay.judging.findings import Finding, Judgement, cite
from relay_assay.judging.probe_context import BANK, ProbeContext
from relay_assay.judging.subjects import Subject
from relay_assay.judging.tables import CellRow, Table, Tables
from relay_assay.messages import Message, say
from relay_assay.stats.intervals import FEWEST_FOR_MEDIAN, median_interval
from relay_assay.wire.types import Usage

# Everyday requests. Those that other checks send to provoke a relay would not be a fair sample.
WORKLOADS = (BANK, "ordinary", "dilution", "content")
# A median of fewer pairs than this cannot raise a flag.
MIN_PAIRS = 3
# A pass needs a count for this share of the relay's replies.
MIN_COUNTED_SHARE = 0.5
# Honest chat templates differ by fewer tokens than this.
TEMPLATE_TOKENS = 10
# Some relays round their counts to a multiple of one of these.
ROUNDING_STEPS = (16, 10, 8, 5)
# Prompts must differ in length by this many tokens to show how a surplus grows with length.
MIN_LENGTH_RANGE = 1500


def probes(context: ProbeContext) -> list[Probe]:
    return context.ordinary_probes()


def judge(data: RoundData) -> Judgement:
    cells, threshold = list(data.cells(*WORKLOADS)), data.analysis.surplus_tokens
    findings = list(peers.judge(cells, _peer_sample, partial(_peer_gap, threshold)))
    rows: list[SurplusRow] = []
    for cell in (best_fit(cell) for cell in cells if not cell.context.against_peers):
        pairs = pairs_of(cell)
        findings.append(_decide(cell, pairs, threshold))
        rows += _table_rows(cell, pairs)
    return Judgement(findings, Tables({SURPLUS: SURPLUS.frame(rows)}))


# Measure


class Pair(NamedTuple):
    row: Response
    official: Response
    # The relay's input tokens minus the official ones.
    extra: int


def pairs_of(cell: Cell) -> list[Pair]:
    """Each of the relay's replies, with the median official reply to the identical request."""
    by_request = defaultdict(list)
    for row in sorted(_counted(cell.official), key=attrgetter("input_tokens")):
        by_request[row.request_hash].append(row)
    medians = {request: rows[(len(rows) - 1) // 2] for request, rows in by_request.items()}
    return [
        Pair(row, official, (row.input_tokens or 0) - (official.input_tokens or 0))
        for row in _counted(cell.rows)
        if (official := medians.get(row.request_hash))
    ]


def _counted(rows: Sequence[Response]) -> list[Response]:
    return [row for row in rows if row.input_tokens and row.delivered]


def _input_tokens(row: Response) -> int:
    return row.input_tokens or 0


def _median(pairs: Sequence[Pair]) -> float:
    return median(pair.extra for pair in pairs)


def _by_category(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Outside the bank, a request's workload is its category.

    If only some replies are streams, they are kept apart, or a median could hide a fault in them.
    """
    is_mixed = len({pair.row.streamed for pair in pairs}) > 1
    groups = defaultdict(list)
    for pair in pairs:
        category = pair.row.category if pair.row.workload == BANK else pair.row.workload
        groups[f"streamed {category}" if is_mixed and pair.row.streamed else category].append(pair)
    return groups


def best_fit(cell: Cell) -> Cell:
    """The cell with the official replies of the one protocol that best explains its counts.

    That is the protocol from which requests with tools and without differ by the same amount, so
    that a deficit on one kind cannot hide a surplus on the other. A tie goes to a protocol with no
    large deficit, and then to the nearest.
    """

    def distance(candidate: Cell) -> tuple[float, bool, float]:
        by_tools = defaultdict(list)
        for pair in pairs_of(candidate):
            by_tools[pair.row.tools_declared > 0].append(pair)
        medians = [_median(pairs) for pairs in by_tools.values()] or [inf]
        spread = max(medians) - min(medians) if by_tools else inf
        return spread, min(medians) <= -TEMPLATE_TOKENS, min(map(abs, medians))

    return min(cell.by_protocol, key=distance) if cell.translated else cell


def rounding_step(rows: Sequence[Response]) -> int:
    """The step to which a relay rounds the counts that it reports, or else 1."""
    counts = {n for r in rows for n in (r.input_tokens, r.output_tokens) if r.delivered and n}
    divisor = gcd(*counts)
    # A few counts may share a factor by chance. That chance must be at most 1 in 1,000.
    steps = (s for s in ROUNDING_STEPS if divisor % s == 0 and s ** len(counts) >= 1000)
    return next(steps, 1)


class SurplusCost(NamedTuple):
    """What a cell's surplus costs. Each is None if it cannot be measured."""

    # What the reported usage costs, minus what it would cost with the official input counts.
    usd: float | None = None
    # The surplus as a fixed number of tokens, and a rate for each official token.
    fixed: float | None = None
    rate: float | None = None


def surplus_costs(data: RoundData) -> dict[str, SurplusCost]:
    """By arm."""
    return {cell.arm.key: cost_of(cell.whole) for cell in data.cells()}


def cost_of(cell: Cell) -> SurplusCost:
    if cell.context.against_peers:
        cell = replace(cell, official=_counted_without_tools(cell.others))
    pairs = pairs_of(best_fit(cell))
    return SurplusCost(_usd(cell, pairs), *_line(pairs)) if pairs else SurplusCost()


def _usd(cell: Cell, pairs: Sequence[Pair]) -> float:
    total = 0.0
    for row, official, _ in (pair for pair in pairs if pair.extra):
        fair = Usage(
            input=official.input_tokens,
            output=row.output_tokens,
            cache_read=min(row.cache_read_tokens or 0, official.cache_read_tokens or 0),
            cache_write=min(row.cache_write_tokens or 0, official.cache_write_tokens or 0),
            cache_write_long=row.cache_write_long_tokens,
        )
        # A request that only counts tokens costs nothing, whatever it counts.
        if row.cost_usd is not None and row.maybe_billed:
            total += row.cost_usd - (cell.arm.endpoint.prices.cost(fair) or 0.0)
    return total


def _line(pairs: Sequence[Pair]) -> tuple[float, float] | tuple[None, None]:
    """Through the medians of the shortest and the longest prompts, if those differ enough."""
    pairs = sorted(pairs, key=attrgetter("official.input_tokens"))
    ends = pairs[:MIN_PAIRS], pairs[-MIN_PAIRS:]
    if len(pairs) < 2 * MIN_PAIRS:
        return None, None
    short, long = (median(_input_tokens(pair.official) for pair in end) for end in ends)
    if long - short < MIN_LENGTH_RANGE:
        return None, None
    rate = (_median(ends[1]) - _median(ends[0])) / (long - short)
    return _median(ends[0]) - rate * short, rate


# Decide


def _decide(cell: Cell, pairs: Sequence[Pair], threshold: int) -> Finding:
    """A flag if the median surplus reaches the threshold, overall or in any one category."""
    if not cell.has_official:
        return cell.without_official()
    too_few = say("Too few replies report their input tokens in both arms.")
    if len(pairs) < MIN_PAIRS:
        return cell.finding("inconclusive", too_few, n=len(pairs), evidence=cite(cell.rows))

    overall, step = _median(pairs), rounding_step(cell.rows)
    threshold += step - 1
    high_categories = {
        category: _median(group)
        for category, group in _by_category(pairs).items()
        if len(group) >= MIN_PAIRS and _median(group) >= threshold
    }
    flagged = overall >= threshold or bool(high_categories)
    asked = {row.request_hash for row in cell.official}
    comparable = sum(row.delivered and row.request_hash in asked for row in cell.rows)
    sparse = len(pairs) < MIN_COUNTED_SHARE * comparable

    cited = [pair for pair in pairs if pair.extra >= threshold] if flagged else pairs
    # If only some categories are too high, the means of all requests would hide that.
    groups = _by_category(pairs)
    shown = pairs if overall >= threshold else [p for c in high_categories for p in groups[c]]
    extras = [pair.extra for pair in pairs]
    low, high = median_interval(extras) if len(extras) >= FEWEST_FOR_MEDIAN else (None, None)
    return cell.finding(
        "flag" if flagged else "inconclusive" if sparse else "pass",
        *_describe(overall, high_categories, threshold, step),
        *([too_few] if sparse else []),
        *(_cache_note(cited) if flagged else []),
        effect=overall,
        low=low,
        high=high,
        n=len(pairs),
        evidence=cite(pair.row for pair in cited),
        exhibits=_exhibits(cell, shown) if flagged else (),
    )


# Describe


def _describe(
    overall: float, high_categories: Mapping[str, float], threshold: int, step: int
) -> Iterator[Message]:
    yield say("The median request reports {extra:+g} input tokens.", extra=overall)
    if overall < threshold:
        for category, extra in high_categories.items():
            yield say("On {category} requests it is {extra:+g}.", extra=extra, category=category)
    if overall <= -threshold:
        yield say("A deficit can mean that the tool was removed, or another tokenizer.")
    if step > 1:
        yield rounding_note(step)


def _exhibits(cell: Cell, pairs: Sequence[Pair]) -> list[Exhibit]:
    """One request with a typical surplus, and then the counts of many."""
    typical = median_high(pair.extra for pair in pairs)
    at_least = sorted((pair for pair in pairs if pair.extra >= typical), key=lambda p: p.extra)
    others = [pair.official for pair in pairs]
    row, _ = exhibits.best_example([pair.row for pair in at_least], others, cell.probes)
    other = next(pair.official for pair in at_least if pair.row is row)
    is_cached = row.cache_read_tokens or other.cache_read_tokens
    title = say("The same request is counted as more input tokens.")
    return [
        exhibits.pair(
            title,
            cell.probes,
            row,
            other,
            [INPUT_TOKENS, CACHE_READ] if is_cached else [INPUT_TOKENS],
            repeat=exhibits.until_seen(row),
        ),
        exhibits.by_request(
            say("The input tokens that each side reports for the same requests."),
            INPUT_TOKENS,
            [pair.row for pair in pairs],
            others,
        ),
    ]


def rounding_note(step: int) -> Message:
    return say("It rounds its counts to multiples of {step}, which is allowed for.", step=step)


def _cache_note(pairs: Sequence[Pair]) -> list[Message]:
    def cached(row: Response) -> int:
        return (row.cache_read_tokens or 0) + (row.cache_write_tokens or 0)

    # A cached hidden prompt also equals the surplus, but it can be longer than the request.
    twice = sum(0 < cached(p.row) == p.extra <= (p.official.input_tokens or 0) for p in pairs)
    if twice > len(pairs) / 2:
        return [say("The surplus equals the cache count, so the cache is probably counted twice.")]
    if sum(cached(pair.row) >= pair.extra / 2 for pair in pairs) > len(pairs) / 2:
        return [say("Most of it is reported as cache tokens.")]
    return []


class SurplusRow(CellRow):
    """Each cell's input tokens beyond the official count, by category of request."""

    category: Annotated[str, "The question's category, or else the workload. Streams are apart."]
    n: Annotated[int, "Replies with a count in both arms."]
    median_surplus: Annotated[
        int | float, "The median of the relay's count minus the official one.", "tokens"
    ]
    least: Annotated[int, "The smallest difference.", "tokens"]
    most: Annotated[int, "The largest.", "tokens"]
    median_official_input: Annotated[int | float, "The median official count.", "tokens"]
    median_cache_read: Annotated[
        int | float, "The median that the relay read from a cache.", "tokens"
    ]


SURPLUS = Table("surplus", SurplusRow)


def _table_rows(cell: Cell, pairs: Sequence[Pair]) -> Iterator[SurplusRow]:
    for category, group in _by_category(pairs).items():
        yield SurplusRow(
            **cell.key,
            category=category,
            n=len(group),
            median_surplus=_median(group),
            least=min(pair.extra for pair in group),
            most=max(pair.extra for pair in group),
            median_official_input=median(_input_tokens(pair.official) for pair in group),
            median_cache_read=median(pair.row.cache_read_tokens or 0 for pair in group),
        )


# With no official arm, each relay is compared with the others


def peer_probes(context: ProbeContext) -> list[Probe]:
    """Requests with no tool, because a tool's token count depends on the protocol."""
    return [
        Probe(workload="ordinary", item=f"bare{n}", request=context.request(p.request.prompt))
        for n, p in enumerate(replace(context, bank=None).ordinary_probes(), 1)
    ]


class InputCounts(NamedTuple):
    """One relay's input counts on the requests with no tool."""

    cell: Cell
    rows: list[Response]
    # The median input count, by request hash.
    inputs: dict[str, float]
    # The step to which it rounds its counts.
    step: int


def input_counts(cell: Cell) -> InputCounts:
    usable, by_request = _counted_without_tools(cell.rows), defaultdict(list)
    for row in usable:
        by_request[row.request_hash].append(_input_tokens(row))
    medians = {request: median(counts) for request, counts in by_request.items()}
    return InputCounts(cell, usable, medians, rounding_step(cell.rows))


def _counted_without_tools(rows: Sequence[Response]) -> list[Response]:
    return [row for row in _counted(rows) if not row.tools_declared]


def usual_counts(others: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """For each key, the median over relays. Each counts once, however many replies it gave."""
    keys = {key for counts in others for key in counts}
    return {key: median(counts[key] for counts in others if key in counts) for key in keys}


def fewer_note() -> Message:
    return say("It counts fewer tokens than they do, which is no overcharge.")


def _peer_sample(cell: Cell) -> InputCounts | None:
    counts = input_counts(cell)
    return counts if len(counts.rows) >= MIN_PAIRS else None


def _peer_gap(
    threshold: int, own: InputCounts, others: Sequence[InputCounts], voters: int
) -> peers.Gap:
    usual = usual_counts([other.inputs for other in others])
    rows = [row for row in own.rows if row.request_hash in usual]
    extra = median([_input_tokens(row) - usual[row.request_hash] for row in rows] or [0])
    size = abs(extra) / (threshold + max(each.step for each in (own, *others)) - 1)
    detail = [say("The median request reports {extra:+g} input tokens.", extra=extra)]
    if extra < 0 and size >= 1:
        detail.append(fewer_note())

    def shown() -> list[Exhibit]:
        theirs = [row for other in others for row in other.rows]
        return _exhibits(own.cell, pairs_of(replace(own.cell, rows=rows, official=theirs)))

    return peers.Gap(size, detail, "pass" if extra < 0 else "flag", extra, rows, shown)


CHECK = Check(
    concern="money",
    covers=(Subject(say("input tokens added to each request")),),
    probes=probes,
    judge=judge,
    depends_on_upstream=True,
    tables=(SURPLUS,),
    peer_probes=peer_probes,
    across=peers.across,
    varies=True,
    advice=Advice(
        claim=say("Reports the official number of input tokens."),
        severity="medium",
        harm=say("Each request is billed for more input than the customer sent."),
        fix=say("Remove whatever is added to the prompt or to the count, or disclose it."),
    ),
)
