"""Do the same requests count more tokens than officially, in streams or in a share of replies?"""

from collections.abc import Iterator, Sequence

from relay_assay.checks import surplus
from relay_assay.checks.metering import output_counts
from relay_assay.checks.parameters.effort import MAX_FLAGGED_RATIO
from relay_assay.checks.replies.assembly import MIN_CHARACTERS
from relay_assay.checks.replies.sample import ALPHA, by_request, sample_of
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import Aspect, Replies, Show, compare, in_streams_and_outside
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import INPUT_TOKENS
from relay_assay.messages import Message, say
from relay_assay.stats import permutation

# An input count is too high if it is over by this share, as well as by the study's tolerance. A
# small surplus on every request is for `surplus` and `metering` to find.
INPUT_SHARE = 0.1
# It must be so for this many different requests, since gateways translate some in their own way.
INPUT_REQUESTS = 3
# The output is longer from this ratio. A stored reference gets more room, since models drift.
LONGER, LONGER_THAN_REFERENCE = 1.2, 1.5
# With fewer replies than this in an arm, the test of the length could not reach its level.
MIN_REPLIES = 8


def measure(cell: Cell, tolerance: int) -> Iterator[Aspect]:
    if not cell.has_official:
        yield Aspect("usage", "untestable", concern="money")
        return
    # A relay that translates may count as the official API does over either protocol.
    replies, *native = map(sample_of, cell.by_protocol)
    step = surplus.rounding_step(replies.relay)
    yield _input_counts(replies, native, tolerance + step - 1)
    yield from _stream_output_counts(replies, step)
    limit = LONGER_THAN_REFERENCE if cell.context.reference else LONGER
    yield _output_length(replies, native, step, limit)


def _highest_inputs(replies: Replies) -> dict[tuple[str, str], int]:
    return {
        (official[0].request_hash, official[0].category): highest
        for _, official in by_request(replies)
        if (highest := max(row.input_tokens or 0 for row in official))
    }


def _input_counts(replies: Replies, native: Sequence[Replies], tolerance: int) -> Aspect:
    own_protocol, others = _highest_inputs(replies), list(map(_highest_inputs, native))

    def official_count(row: Response) -> int | None:
        key = row.request_hash, row.category
        # Tools count very differently over two protocols, so then both counts are needed.
        if key not in own_protocol or (row.tools_declared and any(key not in o for o in others)):
            return None
        return max(counts.get(key, 0) for counts in (own_protocol, *others))

    def is_fair(row: Response) -> bool | None:
        if not (row.delivered and row.input_tokens and (official := official_count(row))):
            return None
        return row.input_tokens - official < max(tolerance, INPUT_SHARE * official)

    too_high = [row for row in replies.relay if is_fair(row) is False]
    example = max(too_high, key=lambda row: row.input_tokens or 0, default=None)
    complaint = say(
        "Input counts are too high, such as {own} tokens where the official count is {official}.",
        own=(example and example.input_tokens) or 0,
        official=(example and official_count(example)) or 0,
    )
    aspect = compare(
        "input_counts", replies, is_fair, complaint, show=Show([INPUT_TOKENS], settings=["stream"])
    )
    aspect = aspect._replace(concern="money")
    if aspect.flagged and len({row.request_hash for row in too_high}) < INPUT_REQUESTS:
        return aspect._replace(impact="note", prominent=True)
    return aspect


def _stream_output_counts(replies: Replies, step: int) -> Iterator[Aspect]:
    """The test that `metering` makes outside streams. A short text cannot show a small factor."""

    def long_streams(rows: Sequence[Response]) -> list[Response]:
        return [r for r in rows if r.streamed and r.delivered and len(r.text) >= MIN_CHARACTERS]

    streams = replies._replace(
        relay=long_streams(replies.relay), official=long_streams(replies.official)
    )
    aspect = output_counts.of_identical_answers(streams, step)
    if aspect.verdict != "untestable":
        yield aspect._replace(
            detail=[*aspect.detail, say("It was seen in streams.")], concern="money"
        )


def _outputs(replies: Replies, step: int) -> list[permutation.Stratum]:
    """Each request's output counts, reasoning included. Empty replies have a test of their own."""

    def counts(rows: Sequence[Response], rounding: int) -> list[float]:
        counted = (row.output_tokens for row in rows if not row.blank)
        return [max(tokens - rounding, 1) for tokens in counted if tokens]

    strata = ((counts(own, step - 1), counts(other, 0)) for own, other in by_request(replies))
    return [stratum for stratum in strata if all(stratum)]


def _output_length(replies: Replies, native: Sequence[Replies], step: int, limit: float) -> Aspect:
    """More output costs more. Less reasoning than was paid for is a matter of the model."""
    # A usage that lists no reasoning may leave it out, and then looks shorter than it is.
    counted = [row for row in replies.relay if row.output_tokens]
    lists_reasoning = sum(bool(row.reasoning_tokens) for row in counted) > len(counted) / 2

    def direction(strata: Sequence[permutation.Stratum]) -> int:
        ratio = permutation.ratio(strata)
        if ratio >= limit:
            return 1
        return -1 if lists_reasoning and ratio <= min(MAX_FLAGGED_RATIO, 1 / limit) else 0

    def measure(part: Replies, share_of_alpha: float) -> Aspect:
        strata = _outputs(part, step)
        n = sum(len(own) for own, _ in strata)
        if min(n, sum(len(other) for _, other in strata)) < MIN_REPLIES:
            return Aspect("output_length", "inconclusive")
        ratio, sign = permutation.ratio(strata), direction(strata)
        aspect = Aspect("output_length", "same", official="×1.00", measured=f"×{ratio:.2f}")
        natively = (_outputs(each._replace(relay=part.relay), step) for each in native)
        if not sign or any(other and direction(other) != sign for other in natively):
            return aspect
        p = permutation.p_of_higher(strata if sign > 0 else [(b, a) for a, b in strata])
        if p > ALPHA * share_of_alpha:
            return aspect._replace(verdict="inconclusive")
        complaint = say(
            "The same requests count {ratio:.2f} times the official output, over {n} replies.",
            ratio=ratio,
            n=n,
        )
        answered = [row for row in part.relay if not row.blank]
        return aspect._replace(
            verdict="differs",
            detail=[complaint, _cause(part, ratio)] if sign > 0 else [complaint],
            rows=_most_unlike(part, sign),
            show=Show((), overview=lambda: exhibits.mean_outputs(answered, part.official)),
            concern="money" if sign > 0 else "model",
        )

    return in_streams_and_outside(replies, measure)


def _cause(replies: Replies, token_ratio: float) -> Message:
    """Whether the text accounts for most of the extra output."""

    def characters(rows: Sequence[Response]) -> list[int]:
        return [len(row.text) + len(row.calls) for row in rows]

    lengths = [(characters(own), characters(other)) for own, other in by_request(replies)]
    if permutation.ratio(lengths) - 1 > (token_ratio - 1) / 2:
        return say("Its answers are longer, as another model's or a hidden prompt's can be.")
    return say("The text does not account for it: the effort is raised, or the counts are.")


def _most_unlike(replies: Replies, sign: int) -> list[Response]:
    """The relay's replies, with those first whose output is furthest from the official one."""
    ratios = [
        (sign * row.output_tokens / highest, row)
        for own, official in by_request(replies)
        if (highest := max(other.output_tokens or 0 for other in official))
        for row in own
        if row.output_tokens and not row.blank
    ]
    return [row for _, row in sorted(ratios, key=lambda pair: -pair[0])]
