"""Are the input counts on the ladder too high, and if so, by what rule?"""

from collections.abc import Iterator, Sequence
from statistics import median_low

from relay_assay.checks.metering.ladder import (
    RELATIVE_TOLERANCE,
    RUNG_COUNT,
    TEMPLATE_TOKENS,
    WORKLOAD,
    Rung,
    with_usage,
)
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    Show,
    Verdict,
    note,
    replies_to,
    vendor_of_cell,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import INPUT_TOKENS, Against, Point, Series
from relay_assay.messages import Message, say

# A count that is too low is noted from this many tokens.
MIN_DEFICIT = 10
# A rule explains a count if it is right to within this many tokens, or more for a long prompt.
RULE_TOLERANCE = 5


def measure(cell: Cell, rungs: Sequence[Rung]) -> Iterator[Aspect]:
    items = [row.item for row in cell.rows if row.workload == WORKLOAD]
    if not rungs and replies_to(cell, *items).official_not_asked:
        yield _without_official(cell)
        return

    too_high = [rung for rung in rungs if rung.too_high]
    verdict: Verdict
    if len(too_high) >= REPEATED:
        verdict = "differs"
    elif too_high or len(rungs) <= RUNG_COUNT / 2:
        verdict = "inconclusive"
    else:
        verdict = "same"
    official = " ".join(str(rung.official) for rung in rungs)
    measured = " ".join(str(rung.relay) for rung in rungs)
    yield Aspect(
        "input_counts",
        verdict,
        official=official,
        measured=measured,
        detail=describe_surplus(rungs) if verdict == "differs" else [],
        rows=[rung.row for rung in too_high or rungs] or cell.rows,
        essential=True,
        show=Show((), overview=lambda: ladder_series(rungs, "official")),
    )
    if sum(map(_is_too_low, rungs)) >= REPEATED:
        message = say("Some input counts are below the official.")
        yield note("input_deficit", official, measured, message)


def ladder_series(rungs: Sequence[Rung], against: Against) -> Series:
    """The rungs must be sorted from the shortest, and some must be too high."""

    def label(number: int, rung: Rung) -> Message:
        if rung.row.category == "system":
            return say("Prompt {number}, with a system prompt", number=number)
        return say("Prompt {number}", number=number)

    number, shortest = next(each for each in enumerate(rungs, 1) if each[1].too_high)
    # A fixed surplus is within the tolerance of a long prompt, but is the same fault there.
    least = min(rung.surplus for rung in rungs if rung.too_high)
    how = say("This sends prompt {number}. Compare the input tokens in its usage.", number=number)
    return Series(
        title=say("The input tokens that each side reports for the same requests."),
        steps=say("Prompts, from the shortest"),
        measure=INPUT_TOKENS.label,
        points=tuple(
            Point(label(number, rung), rung.relay, rung.official, rung.surplus >= least)
            for number, rung in enumerate(rungs, 1)
        ),
        against=against,
        repeat=exhibits.repeat(how, shortest.row),
    )


def _is_too_low(rung: Rung) -> bool:
    return -rung.surplus >= max(MIN_DEFICIT, RELATIVE_TOLERANCE * rung.official)


def _without_official(cell: Cell) -> Aspect:
    """With nothing to compare with, we can still see more tokens than the prompt has characters."""

    def characters(row: Response) -> int:
        return len(cell.probes[row.item].request.prompt)

    untestable = Aspect("input_counts", "untestable", essential=True)
    vendor = vendor_of_cell(cell)
    if vendor is None:
        return untestable
    allowed = TEMPLATE_TOKENS + 2 * vendor.own_prompt
    too_high = [
        row for row in with_usage(cell.rows) if (row.input_tokens or 0) > characters(row) + allowed
    ]
    if len(too_high) < REPEATED:
        return untestable
    tokens = too_high[0].input_tokens or 0
    complaint = say(
        "A prompt of {characters} characters is counted as {tokens} tokens.",
        characters=characters(too_high[0]),
        tokens=tokens,
    )
    return Aspect(
        "input_counts",
        "differs",
        measured=str(tokens),
        detail=[complaint],
        rows=too_high,
        show=Show([INPUT_TOKENS]),
    )


def describe_surplus(rungs: Sequence[Rung]) -> list[Message]:
    """The simplest rule that explains the counts that are too high, and when it applies.

    The rungs must be sorted from the shortest.
    """
    too_high = [rung for rung in rungs if rung.too_high]
    conditions = []
    if _only_without_system_prompt(rungs, too_high):
        conditions.append(say("That happens only when no system prompt is sent."))
        rungs = [rung for rung in rungs if rung.row.category == "bare"]
    rule, exceptions = _simplest_rule(rungs, too_high)
    if exceptions and exceptions[-1].official < too_high[0].official:
        conditions.append(
            say(
                "That starts between {low} and {high} tokens of input.",
                low=exceptions[-1].official,
                high=too_high[0].official,
            )
        )
    return [rule, *conditions]


def _only_without_system_prompt(rungs: Sequence[Rung], too_high: Sequence[Rung]) -> bool:
    if any(rung.row.category != "bare" for rung in too_high):
        return False
    # Some shorter rung with a system prompt must have been counted, and found right.
    shorter = rungs[: rungs.index(too_high[-1])]
    return any(rung.row.category == "system" for rung in shorter)


def _simplest_rule(rungs: Sequence[Rung], too_high: Sequence[Rung]) -> tuple[Message, list[Rung]]:
    """A fixed surplus, else a factor, else only a range; and the rungs that do not follow it."""
    shortest, longest = too_high[0], too_high[-1]
    extra = median_low(rung.surplus for rung in too_high)
    factor = longest.relay / longest.official

    def fits(rung: Rung, predicted: float) -> bool:
        allowed = max(RULE_TOLERANCE, RELATIVE_TOLERANCE * rung.official / 4)
        return abs(rung.relay - predicted) <= allowed

    def fits_extra(rung: Rung) -> bool:
        return fits(rung, rung.official + extra)

    def fits_factor(rung: Rung) -> bool:
        return fits(rung, factor * rung.official)

    # On prompts of similar length, a fixed surplus cannot be told from a factor.
    lengths_differ = 2 * shortest.official < longest.official
    if lengths_differ and all(map(fits_extra, too_high)):
        rule = say("Input counts carry a fixed surplus of {extra} tokens.", extra=extra)
        return rule, [rung for rung in rungs if not fits_extra(rung)]
    if all(map(fits_factor, too_high)):
        rule = say("Input counts are multiplied by {factor:.2f}.", factor=factor)
        return rule, [rung for rung in rungs if not fits_factor(rung)]
    rule = say(
        "Input counts are {least} to {most} tokens too high.",
        least=min(rung.surplus for rung in too_high),
        most=max(rung.surplus for rung in too_high),
    )
    return rule, [rung for rung in rungs if not rung.too_high]
