"""Does the relay count more output tokens than the official API does for the same answer?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, median

import scipy

from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import REPEATED, Aspect, Replies, Show
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import REPLY, Reading
from relay_assay.messages import say

# The count of one text may be off by this many tokens, or by this share if that is more.
TOLERANCE_TOKENS = 3
TOLERANCE_SHARE = 0.05
# Counts of one text that vary by more than this include reasoning that the usage does not list.
MAX_VARIATION = 2
# Totals are flagged with this many replies in each arm, at this level, and from this ratio.
TOTALS_MIN_REPLIES = 20
TOTALS_ALPHA = 0.001
TOTALS_MIN_RATIO = 1.15


def of_identical_answers(replies: Replies, rounding_step: int) -> Aspect:
    """The same text must have the same count. Reasoning is hidden, so it is left out."""
    official = [row for row in replies.official if row.output_tokens]
    expected = {text: max(counts) for text, counts in stable_counts(official, REPEATED).items()}
    rows = [row for row in replies.relay if row.output_tokens and row.text in expected]
    if any(row.reasoning_tokens for row in official):
        # A reply that lists no reasoning may have it in its output count.
        rows = [row for row in rows if row.reasoning_tokens]
    if not rows:
        return Aspect("output_counts", "untestable")

    def is_too_high(row: Response) -> bool:
        surplus = visible_tokens(row) - expected[row.text]
        return surplus >= tolerance(expected[row.text], rounding_step)

    too_high = [row for row in rows if is_too_high(row)]
    # An inflated count is the same each time, to within one token. Unlisted reasoning is not.
    recurrences = Counter(visible_tokens(row) + offset for row in too_high for offset in (0, 1))
    recurs = any(times >= REPEATED for times in recurrences.values())

    example = (too_high or rows)[0]
    complaint = say(
        "An answer that officially counts {official} output tokens is counted as {own}.",
        official=expected[example.text],
        own=visible_tokens(example),
    )
    return Aspect(
        "output_counts",
        "differs" if recurs else "same",
        official=str(expected[example.text]),
        measured=str(visible_tokens(example)),
        detail=[complaint],
        rows=too_high or rows,
        others=[row for row in official if row.text == example.text],
        show=SAME_ANSWER,
    )


def visible_tokens(row: Response) -> int:
    return (row.output_tokens or 0) - (row.reasoning_tokens or 0)


SAME_ANSWER = Show([REPLY, Reading(say("Output tokens, without reasoning"), visible_tokens)])


def tolerance(expected: float, rounding_step: int) -> float:
    # Both the output count and the reasoning count may have been rounded.
    return max(TOLERANCE_TOKENS, TOLERANCE_SHARE * expected) + 2 * (rounding_step - 1)


def stable_counts(rows: Iterable[Response], min_replies: int) -> dict[str, list[int]]:
    """The counts of each text that recurs and is always counted about the same."""
    by_text = defaultdict(list)
    for row in rows:
        if row.text and row.output_tokens:
            by_text[row.text].append(visible_tokens(row))
    return {
        text: counts
        for text, counts in by_text.items()
        if len(counts) >= min_replies and max(counts) - min(counts) <= MAX_VARIATION
    }


def of_totals(cell: Cell, rounding_step: int) -> Iterator[Aspect]:
    """For a relay that lists no reasoning tokens, we can compare only the total output counts.

    Totals vary from reply to reply, so this needs many replies. Each count is divided by the
    median for the same request and answer, and the arms are compared by a Mann-Whitney U test.
    """
    official_totals = _totals_by_answer(cell.official)
    relay: list[float] = []
    official: list[float] = []
    for answer, totals in _totals_by_answer(cell.rows).items():
        if answer in official_totals:
            typical = median(totals + official_totals[answer])
            relay += [(total - (rounding_step - 1)) / typical for total in totals]
            official += [total / typical for total in official_totals[answer]]
    if min(len(relay), len(official)) < TOTALS_MIN_REPLIES:
        return
    ratio = fmean(relay) / fmean(official)
    p = scipy.stats.mannwhitneyu(relay, official, alternative="greater").pvalue
    complaint = say(
        "The same answers count {ratio:.2f} times the official output, reasoning included.",
        ratio=ratio,
    )
    yield Aspect(
        "output_totals",
        "differs" if p <= TOTALS_ALPHA and ratio >= TOTALS_MIN_RATIO else "same",
        official="×1.00",
        measured=f"×{ratio:.2f}",
        detail=[complaint],
        rows=cell.rows,
        show=Show((), overview=lambda: exhibits.mean_outputs(cell.rows, cell.official)),
    )


def _totals_by_answer(rows: Sequence[Response]) -> dict[tuple[str, str], list[int]]:
    totals = defaultdict(list)
    for row in rows:
        if row.outcome == "answer" and row.output_tokens:
            totals[row.request_hash, row.text].append(row.output_tokens)
    return totals
