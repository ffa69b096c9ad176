"""Each open flag explained for a reader who knows no statistics: what, how much and how sure."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.analyse.standing.ranking import ModelStandingRow, StandingRow
from relay_assay.analyse.verdict import is_cross_check
from relay_assay.checks.accuracy.tables import ACCURACY
from relay_assay.checks.dilution.sequential import share_unlike
from relay_assay.checks.dilution.tables import DILUTION
from relay_assay.judging.findings import Concern
from relay_assay.judging.tables import CellKey, CellRow, Table, Tables
from relay_assay.messages import Message, say

# With a q-value this small, a buyer can ignore the possibility of a false alarm.
VERY_SURE_Q = 0.001
# A smaller share of the cost is taken for rounding.
LEAST_COST = 0.0005


class ExplanationRow(CellRow):
    """The open flags in plain words, most severe first."""

    check: Annotated[str, "The check's name."]
    concern: Annotated[Concern, "The question: `model`, `money`, `safety` or `compatibility`."]
    wrong: Annotated[list[Message], "What is wrong."]
    amount: Annotated[list[Message], "How large the difference is."]
    certainty: Annotated[list[Message], "How sure the finding is."]
    grade: Annotated[list[Message], "`certainty` in a word or two."]
    cost: Annotated[list[Message], "What it adds to the true cost, if it concerns money."]


EXPLANATIONS = Table("explanations", ExplanationRow)


class _Test(NamedTuple):
    """The statistical test behind a flag."""

    amount: Message
    q: float


def explanations(
    results: Tables,
    flags: Sequence[OutcomeRow],
    standings: Sequence[StandingRow],
    by_model: Sequence[ModelStandingRow],
) -> Iterator[ExplanationRow]:
    tests = dict(_tests(results))
    # A flag with no target is about the whole account.
    costs = {(row.relay, ""): row for row in standings}
    costs |= {(row.relay, row.target): row for row in by_model}
    for flag in flags:
        test = None if flag.summed else tests.get(flag.key)
        if flag.summed:
            amount = [say("No one round tells how many.")]
        elif test:
            amount = [test.amount]
        else:
            # The other checks report counts and sums, which need no explanation.
            amount = flag.detail[:2]
        grade, certainty = _certainty(flag, test)
        own = costs.get((flag.relay, flag.target))
        yield ExplanationRow(
            **flag.cell._asdict(),
            check=flag.check,
            concern=flag.concern,
            wrong=flag.harm,
            amount=amount,
            certainty=[certainty],
            grade=[grade],
            cost=_cost(flag, own) if own else [],
        )


def _tests(results: Tables) -> Iterator[tuple[tuple[CellKey, str], _Test]]:
    for counts in results.rows(ACCURACY):
        amount = say(
            "It got {hits} of {n} test answers right, and the official API {official_hits} of"
            " {official_n}.",
            hits=counts.hits,
            n=counts.n,
            official_hits=counts.official_hits,
            official_n=counts.official_n,
        )
        yield (counts.cell, "accuracy"), _Test(amount, counts.q)

    for row in results.rows(DILUTION):
        if row.share_is_confident and row.substitute is None:
            assert row.share is not None and row.low is not None and row.high is not None
            amount = share_unlike(row.share, row.low, row.high)
        elif row.share_is_confident:
            assert row.share is not None and row.low is not None and row.high is not None
            amount = say(
                "About {share:.0%} of its answers ({low:.0%} to {high:.0%}) look like those of"
                " {model}, a different model that was tested for comparison.",
                share=row.share,
                low=row.low,
                high=row.high,
                model=str(row.substitute),
            )
        else:
            amount = say(
                "How many cannot be told. Another model, hidden instructions or changed settings"
                " could each do this."
            )
        yield (row.cell, "dilution"), _Test(amount, row.q)


def _certainty(flag: OutcomeRow, test: _Test | None) -> tuple[Message, Message]:
    """In a word or two, and in a sentence."""
    likely = say("Likely")
    if flag.summed:
        why = say("Likely: the rounds show it when taken together, though not the latest alone.")
        return likely, why
    if test and test.q <= VERY_SURE_Q:
        return say("Very sure"), say("Very sure: chance is practically ruled out.")
    if flag.repeated:
        return say("Seen repeatedly"), say("Sure: it was found in more than one round.")
    if is_cross_check(flag.check):
        return likely, say("Likely, but it could be chance: another round will tell.")
    return say("Seen once"), say("Measured directly, in one round.")


def _cost(flag: OutcomeRow, own: StandingRow) -> list[Message]:
    """The factors of the true cost that the flag's check measures."""
    if flag.concern != "money" or own.true_cost is None:
        return []
    # Without long prompts, this is the share on the study's short ones, which errs high.
    surplus = own.mix_surplus, say("Extra input tokens add up to {share:.1%} to a typical request.")
    factors = {
        "surplus": [surplus],
        "metering": [surplus],
        "balance": [
            (own.deduction, say("Over 30 days, excess charges add {share:.1%} to the bill."))
        ],
        "cache": [
            (own.lost_cache, say("Missed cache reads add {share:.1%} to a typical request.")),
            (
                own.cache_prices,
                say(
                    "Its price list also withholds the official cache discount, and going"
                    " without that adds {share:.0%} to a typical request."
                ),
            ),
        ],
    }
    added = [
        text._replace(values={"share": share})
        for share, text in factors.get(flag.check, [])
        if share and share >= LEAST_COST
    ]
    return added or [say("The true cost does not count this, so it may be too low.")]
