"""Does each reply come whole, say truly why it ended, and come at the ordinary price?"""

from collections.abc import Iterator, Mapping

import scipy

from relay_assay.checks.parameters.method import OUTPUT_CAP, fills
from relay_assay.checks.replies.sample import ALPHA, WORKLOAD, balanced
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import REPEATED, Aspect, Replies, Show, compare, format_names
from relay_assay.judging.exhibits import (
    FINISH,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REPLY,
    STATUS,
    WORDING,
    Reading,
)
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import counting_prompt
from relay_assay.messages import say

# Service tiers that cost more than the listed price. No probe asks for one.
EXPENSIVE_TIERS = ("priority", "fast")
# The largest share of its streams that an official API is assumed to break, if it broke none here.
USUALLY_BROKEN = 0.02


def capped_probe(context: ProbeContext) -> Probe:
    request = context.request(counting_prompt(200), max_output_tokens=OUTPUT_CAP, stream=True)
    trials = 1 if context.role == "official" else REPEATED
    return Probe(workload=WORKLOAD, item="capped_stream", request=request, trials=trials)


def measure(replies: Replies, caps: Mapping[tuple[str, str], int]) -> Iterator[Aspect]:
    """`caps` has each request's output cap, by workload and item."""
    yield _stream_ends(replies.only(streamed=True))
    yield _finish_at_cap(replies, caps)
    yield _service_tier(replies)


def empty_replies(replies: Replies, loses_text: bool) -> Aspect:
    """If the relay `loses_text` in streams, a short answer is empty for that reason alone."""

    def says_something(row: Response) -> bool | None:
        return not row.blank if row.delivered else None

    blank = [row for row in replies.relay if row.blank]
    are_billed = sum(bool(row.input_tokens or row.cost_usd) for row in blank) > len(blank) / 2
    complaint = say("Some replies are empty, though marked as a success.")
    if are_billed:
        complaint = say("Some replies are empty, though marked as a success and counted as usage.")
    aspect = compare(
        "empty_replies",
        balanced(replies),
        says_something,
        complaint,
        "breaks",
        alpha=ALPHA,
        show=Show([STATUS.unmarked(), WORDING, INPUT_TOKENS.unmarked()]),
    )
    return aspect._replace(concern="money" if are_billed and not loses_text else None)


def _stream_ends(streams: Replies) -> Aspect:
    def reaches_its_end(row: Response) -> bool | None:
        if row.outcome == "unconfirmed" or row.error_kind in ("network", "malformed"):
            return False
        # An error event tells the client to try again, as an error status does.
        return True if row.delivered else None

    complaint = say("Some streams stop before their end, with no finish reason and no error.")
    aspect = compare(
        "stream_ends",
        streams,
        reaches_its_end,
        complaint,
        "breaks",
        alpha=ALPHA,
        show=Show([FINISH, REPLY], settings=["stream"]),
    )
    # A broken stream has no usage, so it is reserved at its largest cost, and the spending cap may
    # end the check after a few. Fisher's test alone would then have too few replies.
    counts = aspect.counts
    if counts and counts.k >= REPEATED and (streams.official_not_asked or counts.official_k == 0):
        p = scipy.stats.binom.sf(counts.k - 1, counts.n, USUALLY_BROKEN)
        broken = [row for row in streams.relay if reaches_its_end(row) is False]
        return aspect._replace(verdict="differs", rows=broken) if p <= ALPHA else aspect
    return aspect


def _finish_at_cap(replies: Replies, caps: Mapping[tuple[str, str], int]) -> Aspect:
    ends_by_itself = {row.request_hash for row in replies.official if row.finish == "stop"}

    def admits_the_cap(row: Response) -> bool | None:
        if row.finish == "length":
            return True
        # Only a request to count far past the cap cannot end just there by chance.
        is_cut = caps.get((row.workload, row.item)) == OUTPUT_CAP and fills(row, OUTPUT_CAP)
        is_hidden = is_cut and row.finish == "stop" and row.request_hash not in ends_by_itself
        return False if is_hidden else None

    complaint = say("A reply that was cut off at the output cap is marked as complete.")
    show = Show([FINISH, OUTPUT_TOKENS.unmarked(), REPLY], settings=["max_output_tokens", "stream"])
    return compare("finish_at_cap", replies, admits_the_cap, complaint, "breaks", show=show)


def _service_tier(replies: Replies) -> Aspect:
    def is_ordinary(row: Response) -> bool | None:
        tier = (row.service_tier or "").lower()
        return not any(word in tier for word in EXPENSIVE_TIERS) if row.delivered else None

    tiers = {row.service_tier or "" for row in replies.relay if is_ordinary(row) is False}
    complaint = say(
        "It answers in the service tier {names}, which costs more and was not asked for.",
        names=format_names(tiers),
    )
    show = Show([Reading(say("Service tier"), lambda row: row.service_tier)])
    aspect = compare("service_tier", replies, is_ordinary, complaint, show=show)
    # A relay that names no tier has not shown that it uses the ordinary one.
    is_named = any(row.service_tier for row in replies.relay)
    return aspect._replace(concern="money", verdict=aspect.verdict if is_named else "inconclusive")
