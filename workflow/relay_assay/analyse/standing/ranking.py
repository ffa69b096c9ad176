"""The ranking of the relays, each with its decision, identity grade and cost."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, get_args

import pandas as pd

from relay_assay.analyse import verdict
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.standing import costs, service
from relay_assay.analyse.standing.decisions import (
    PRICE_MARGIN,
    Decision,
    Reason,
    RelayFacts,
    decide,
)
from relay_assay.analyse.standing.history import MONTH, OFFERS, History, RelayName, TargetName
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.checks.content import CONTENT
from relay_assay.judging.tables import INTERNAL, SHARE, CellKey, Row, Table, distinct, where
from relay_assay.messages import Message, say

# A lower number ranks higher.
_MODEL_RANKS: dict[verdict.Answer, int] = {"pass": 0, "inconclusive": 1, "untested": 1, "flag": 2}


class StandingRow(Row):
    """A row for each relay, sorted by `model`, then by decision, then from cheap to expensive."""

    place: Annotated[int, "Its place, from 1. A relay that failed most of its requests is last."]
    relay: RelayName
    decision: Annotated[Decision, "`primary`, `backup`, `fix first` or `reject`."]
    reasons: Annotated[list[Message], "The reasons for the decision."]
    tier: Annotated[verdict.Grade, "The identity grade: `verified`, `claimed` or `unverified`."]
    price_index: costs.PriceIndex
    low_price: costs.LowPrice
    surplus: costs.Surplus
    deduction: costs.Deduction
    true_cost: costs.TrueCost
    success: Annotated[float | None, "Its mean success rate over the rounds of 30 days.", SHARE]
    seconds_p50: Annotated[float | None, "The median time to a complete reply.", "seconds"]
    awaiting_review: Annotated[int, "Its replies that may be harmful and have no label yet."]
    model: Annotated[verdict.Answer, "The worst of its targets' answers to the `model` concern."]
    warnings: Annotated[list[Message], "What a buyer should know, although it is not a flag yet."]
    mix_price: costs.MixPrice
    mix_surplus: costs.MixSurplus
    lost_cache: costs.LostCache
    cache_prices: costs.CachePrices
    stored_grounds: Annotated[str, "The reasons and what each rests on, as JSON.", INTERNAL]

    @property
    def grounds(self) -> list[Reason]:
        """The reasons, each with what it rests on."""
        return [
            Reason(Message(*text), [tuple(key) for key in outcomes], figure)
            for text, outcomes, figure in json.loads(self.stored_grounds)
        ]

    @property
    def price(self) -> float | None:
        """The figure by which relays' costs are compared."""
        return self.mix_price if self.true_cost is None else self.true_cost


class _TargetColumn(Row):
    target: TargetName


class ModelStandingRow(StandingRow, _TargetColumn):
    """A ranking for each model, as if the relays sold no other model."""


STANDINGS = Table("standings", StandingRow)
MODEL_STANDINGS = Table("model_standings", ModelStandingRow)


@dataclass(frozen=True)
class Evidence:
    """What a ranking is made from, for all relays and targets."""

    outcomes: Sequence[OutcomeRow]
    answers: Sequence[verdict.AnswerRow]
    # From `timeline.deliveries`, with the age of each round.
    deliveries: pd.DataFrame
    # The relays for which one of the user's notes says what their channel is.
    with_channel_note: Collection[str]


def standings(history: History, evidence: Evidence) -> list[StandingRow]:
    targets = defaultdict(set)
    for offer in OFFERS.rows(history.offers):
        targets[offer.relay].add(offer.target)
    rows = list(_unranked(history, evidence))
    primaries = [row for row in rows if row.decision == "primary"]
    rows = [_demoted_if_expensive(row, primaries, targets) for row in rows]

    sums = history.frame(ARMS, MONTH).groupby("relay")[["delivered", "requests"]].sum()
    answering = set(sums.query("2 * delivered >= requests > 0").index)
    harmful = {
        answer.relay
        for answer in evidence.answers
        if answer.status == "flag" and answer.concern in ("money", "safety")
    }
    rows.sort(key=lambda row: _sort_key(row, row.relay in answering, row.relay in harmful))
    return [replace(row, place=place) for place, row in enumerate(rows, 1)]


def model_standings(history: History, evidence: Evidence) -> Iterator[ModelStandingRow]:
    for target in distinct(where(history.offers, role="relay")["target"]):
        of_target = replace(
            evidence,
            outcomes=[row for row in evidence.outcomes if row.target in (target, "")],
            answers=[row for row in evidence.answers if row.target == target],
        )
        for row in standings(History(history.tables, target, history.mix), of_target):
            yield ModelStandingRow(target=target, **vars(row))


def _unranked(history: History, evidence: Evidence) -> Iterator[StandingRow]:
    outcomes, model_answers = defaultdict(list), defaultdict(list)
    for outcome in evidence.outcomes:
        outcomes[outcome.relay].append(outcome)
    for answer in evidence.answers:
        if answer.concern == "model":
            model_answers[answer.relay].append(answer)
    against_peers = {arm.cell for arm in ARMS.rows(where(history.tables[ARMS], against_peers=True))}
    months = {row.relay: row for row in service.window(history, evidence.deliveries, MONTH)}
    unreviewed = _unreviewed_replies(history)

    for cost in costs.cost_rows(history):
        relay = cost.relay
        facts = RelayFacts(
            model_answers=model_answers[relay],
            outcomes=outcomes[relay],
            against_official={
                (row.target, row.check) for row in outcomes[relay] if row.cell not in against_peers
            },
            success=months[relay].success,
        )
        decision, reasons = decide(facts)
        has_channel_note = relay in evidence.with_channel_note
        to_review = [
            unreviewed[row.cell]
            for row in outcomes[relay]
            if row.check == "content" and row.cell in unreviewed
        ]
        yield StandingRow(
            **vars(cost),
            place=0,
            decision=decision,
            reasons=[reason.text for reason in reasons],
            stored_grounds=json.dumps(reasons),
            tier=verdict.identity_grade(
                facts.model_answers, facts.against_official, has_channel_note
            ),
            success=facts.success,
            seconds_p50=months[relay].seconds_p50,
            awaiting_review=sum(count for count, _ in to_review),
            model=verdict.worst_answer(answer.status for answer in facts.model_answers),
            warnings=[warning for _, warning in to_review],
        )


def _unreviewed_replies(history: History) -> dict[CellKey, tuple[int, Message]]:
    """For each cell with replies that await review: their number, and a warning about them."""
    found = {}
    for row in CONTENT.rows(history.tables[CONTENT].query("awaiting > 0")):
        warning = say(
            "{target}: {k} of {n} replies may be harmful, and await your review.",
            target=row.target,
            k=row.awaiting,
            n=row.n,
        )
        found[CellKey(row.round, row.relay, row.target)] = row.awaiting, warning
    return found


def _demoted_if_expensive(
    row: StandingRow, primaries: Sequence[StandingRow], targets: Mapping[str, set[str]]
) -> StandingRow:
    """A primary relay becomes a backup if another one sells all its models for clearly less."""
    if row.decision != "primary" or row.price is None:
        return row
    lowest_price, cheapest = min(
        (other.price, other.relay)
        for other in primaries
        if other.price is not None and targets[other.relay] >= targets[row.relay]
    )
    if round(row.price - lowest_price * (1 + PRICE_MARGIN), 9) <= 0:
        return row
    reason = say(
        "{relay} is as good, at {other:.2f}× the official price against {own:.2f}×.",
        relay=cheapest,
        own=row.price,
        other=lowest_price,
    )
    grounds = json.dumps([Reason(reason, figure="cost")])
    return replace(row, decision="backup", reasons=[reason], stored_grounds=grounds)


def _sort_key(
    row: StandingRow, is_answering: bool, is_harmful: bool
) -> tuple[bool, int, bool, int, bool, float, float, str]:
    """The model counts before the cost, because a relay that swaps it is cheap for that reason."""
    return (
        not is_answering,
        _MODEL_RANKS[row.model],
        row.tier != "verified",
        get_args(Decision).index(row.decision),
        is_harmful,
        # As it is shown, or noise in the last digits would outweigh failed requests.
        float("inf") if row.price is None else round(row.price, 2),
        -(row.success or 0),
        row.relay,
    )
