"""The recommendation for one relay: primary, backup, fix first or reject."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from relay_assay import checks
from relay_assay.analyse import verdict
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.messages import Message, say

# From the best to the worst.
Decision = Literal["primary", "backup", "fix first", "reject"]
# Thresholds of the 30-day success rate.
PRIMARY_FROM = 0.99
FIX_BELOW = 0.95
REJECT_BELOW = 0.80
# A primary relay costs at most this share more than the cheapest relay that is as good.
PRICE_MARGIN = 0.10


class Reason(NamedTuple):
    """A reason for a decision, and what it rests on."""

    text: Message
    # The target and check of each outcome.
    outcomes: Sequence[tuple[str, str]] = ()
    figure: Literal["success", "cost", ""] = ""


@dataclass(frozen=True, kw_only=True)
class RelayFacts:
    """Everything that the decision on one relay depends on, except the other relays' prices."""

    # The answer to `model` for each target that it sells.
    model_answers: Sequence[verdict.AnswerRow]
    outcomes: Sequence[OutcomeRow]
    # The target and check of each outcome that does not come from a comparison with peers.
    against_official: Collection[tuple[str, str]]
    # Over 30 days. It is None if it was not measured.
    success: float | None

    @property
    def flags(self) -> list[OutcomeRow]:
        return [outcome for outcome in self.outcomes if outcome.status == "flag"]

    def official_cross_checks(self, target: str) -> list[OutcomeRow]:
        return [
            outcome
            for outcome in self.outcomes
            if outcome.target == target
            and verdict.is_cross_check(outcome.check)
            and (target, outcome.check) in self.against_official
        ]


def decide(facts: RelayFacts) -> tuple[Decision, list[Reason]]:
    """The worst decision for which there is a reason, and its reasons."""
    if reasons := list(_reasons_to_reject(facts)):
        return "reject", reasons
    if reasons := list(_reasons_to_fix(facts)):
        return "fix first", reasons
    if reasons := list(_reasons_for_backup(facts)):
        return "backup", reasons
    return "primary", [Reason(say("It is verified and reliable, and has no open flag."))]


def _because(text: Message, outcomes: Iterable[OutcomeRow]) -> Reason:
    return Reason(text, [(outcome.target, outcome.check) for outcome in outcomes])


def _reasons_to_reject(facts: RelayFacts) -> Iterator[Reason]:
    for target in (answer.target for answer in facts.model_answers):
        # A flag with no effect size may be caused by a hidden prompt, which the vendor can remove.
        differing = [
            outcome
            for outcome in facts.official_cross_checks(target)
            if outcome.status == "flag" and outcome.effect is not None
        ]
        if len(differing) > 1:
            text = say(
                "{target}: two separate tests find that it does not answer as the official model.",
                target=target,
            )
            yield _because(text, differing)
        elif any(flag.repeated for flag in differing):
            text = say(
                "{target}: several rounds find that it does not answer as the official model.",
                target=target,
            )
            yield _because(text, differing)
        for flag in facts.flags:
            # With an effect of 0, the flag rests on a rate, and no single case is confirmed.
            reason = checks.get(flag.check).rejects
            if reason and flag.target == target and flag.effect != 0:
                values = {"target": target, "k": flag.effect, "n": flag.n}
                yield _because(reason._replace(values=values), [flag])
    yield from _low_success(facts, REJECT_BELOW)


def _reasons_to_fix(facts: RelayFacts) -> Iterator[Reason]:
    yield from _low_success(facts, FIX_BELOW)
    if flags := [flag for flag in facts.flags if not flag.summed]:
        names = ", ".join(dict.fromkeys(flag.check for flag in flags))
        yield _because(say("Open flags: {checks}.", checks=names), flags)
    for flag in facts.flags:
        if flag.summed:
            text = say(
                "{target}: taken together, the rounds show that the answers differ.",
                target=flag.target,
            )
            yield _because(text, [flag])
    if not any(outcome.conclusive for outcome in facts.outcomes):
        yield Reason(say("No check reached a result in the last 30 days."))


def _reasons_for_backup(facts: RelayFacts) -> Iterator[Reason]:
    yield from _low_success(facts, PRIMARY_FROM)
    if facts.success is None:
        yield Reason(say("Its success rate is unknown: add the speed check."))

    unchecked, unconfirmed = [], []
    for answer in facts.model_answers:
        if verdict.is_verified(answer, facts.against_official):
            continue
        if any(outcome.conclusive for outcome in facts.official_cross_checks(answer.target)):
            unconfirmed.append(answer.target)
        else:
            unchecked.append(answer.target)
    for targets, text in (
        (unchecked, say("Not cross-checked: {targets}.")),
        (unconfirmed, say("The latest results do not confirm the model: {targets}.")),
    ):
        if targets:
            outcomes = (row for target in targets for row in facts.official_cross_checks(target))
            yield _because(text._replace(values={"targets": ", ".join(targets)}), outcomes)

    for outcome in facts.outcomes:
        if outcome.status == "inconclusive" and checks.get(outcome.check).rejects:
            text = say(
                "{target}: {check} has no result yet.", target=outcome.target, check=outcome.check
            )
            yield _because(text, [outcome])


def _low_success(facts: RelayFacts, threshold: float) -> Iterator[Reason]:
    # Rounding keeps a floating-point error from putting a rate of exactly 95% under 95%.
    if facts.success is not None and round(facts.success, 9) < threshold:
        text = say(
            "30-day success is {rate:.2%}, under {bar:.0%}.", rate=facts.success, bar=threshold
        )
        yield Reason(text, figure="success")
