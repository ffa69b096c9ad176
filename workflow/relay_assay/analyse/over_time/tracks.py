"""From the rounds' tallies and bills to the series that are tested for a change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from relay_assay.analyse.over_time.tallies import Outcome, Tally, TallyRow
from relay_assay.checks.balance import BALANCE
from relay_assay.judging.findings import CONCLUSIVE, FINDINGS
from relay_assay.judging.tables import Tables
from relay_assay.stats.changes import Sample, Series, series_of
from relay_assay.study.relays import OFFICIAL

Measure = Literal[
    "gap", "hit_rate", "disagreement", "agreement", "share",
    "surplus", "input_tokens", "surplus_cost", "deduction",
    "price", "input_price", "output_price", "cache_read_price", "cache_write_price",
    "request_price", "availability", "seconds",
]  # fmt: skip


class Tested(NamedTuple):
    """How one kind of outcome is tested."""

    # The measure's name for a relay beside the official arm, and for an arm alone.
    beside: Measure
    alone: Measure
    # The standard deviation by which rounds may differ although nothing has changed.
    noise: float


TESTED: dict[Outcome, Tested] = {
    "hit": Tested("gap", "hit_rate", 0.02),
    "answer": Tested("disagreement", "agreement", 0.02),
    "input_tokens": Tested("surplus", "input_tokens", 1),
    "delivered": Tested("availability", "availability", 0.02),
}
DEDUCTION_NOISE = 0.005


@dataclass(frozen=True)
class Track:
    """One measure of one arm and target, in the rounds that have it."""

    relay: str
    target: str
    measure: Measure
    rounds: list[str]
    # The measure itself.
    shown: Series
    # Beside the official arm: the relay less that arm, the relay alone, and its outcomes a round.
    difference: Series | None = None
    own: Series | None = None
    trials: float = 0
    # For `agreement`: the answers, so that it can be measured again from a later round.
    answers: Sequence[Tally] = ()


def tracks_of(tallies: Iterable[TallyRow], rounds: Sequence[str]) -> Iterator[Track]:
    """`rounds` are all of the study's, oldest first."""
    order = {name: place for place, name in enumerate(rounds)}
    if len(order) < 2:
        return
    by_cell, by_target = defaultdict(list), defaultdict(list)
    rows = (row for row in tallies if row.round in order)
    for row in sorted(rows, key=lambda row: order[row.round]):
        if _is_usable(row.outcome, row.own):
            by_cell[row.relay, row.target, row.outcome].append(row)
        if _is_usable(row.outcome, row.official):
            by_target[row.target, row.outcome].append(row)

    for (target, outcome), own_rows in by_target.items():
        yield _alone(OFFICIAL, target, outcome, _official_tallies(own_rows))
    for (relay, target, outcome), own_rows in by_cell.items():
        paired = [row for row in own_rows if _is_paired(row)]
        if len(paired) > 1:
            yield _beside_official(paired)
        else:
            yield _alone(relay, target, outcome, {row.round: row.own for row in own_rows})


def _is_usable(outcome: Outcome, tally: Tally) -> bool:
    """A round with no reply at all is an outage, which is reported as a fact and needs no test."""
    return "1" in tally.get("", {}) if outcome == "delivered" else bool(tally)


def _is_paired(row: TallyRow) -> bool:
    # An official answer is compared with the other official answers, so there must be two.
    fewest = 2 if row.outcome == "answer" else 1
    shared = (sum(row.official[item].values()) for item in row.own if item in row.official)
    return _is_usable(row.outcome, row.official) and any(n >= fewest for n in shared)


def _official_tallies(rows: Sequence[TallyRow]) -> dict[str, Tally]:
    """By round. A model answers differently over each protocol, so this keeps to the most used."""
    protocols = Counter(protocol for protocol, _ in {(row.protocol, row.round): 1 for row in rows})
    protocol = min(protocols, key=lambda name: (-protocols[name], name))
    found: dict[str, Tally] = {}
    for row in rows:
        # In a resumed round, each cell holds only the official replies that came beside its own.
        if row.protocol == protocol and _size(row.official) > _size(found.get(row.round, {})):
            found[row.round] = row.official
    return found


def _size(tally: Tally) -> int:
    return sum(sum(counts.values()) for counts in tally.values())


def _alone(relay: str, target: str, outcome: Outcome, by_round: Mapping[str, Tally]) -> Track:
    measure, noise = TESTED[outcome].alone, TESTED[outcome].noise
    if outcome == "answer":
        return agreement_track(relay, target, by_round)
    own = list(by_round.values())
    series = series_of(_sample(own, _items(own)), noise=noise)
    return Track(relay, target, measure, list(by_round), series)


def agreement_track(relay: str, target: str, by_round: Mapping[str, Tally]) -> Track:
    """The chance that an answer equals one that the arm gave to that prompt in its first round."""
    repeated = [name for name, tally in by_round.items() if _size(tally) > len(tally)]
    first = by_round[repeated[0]] if repeated else {}
    first = {item: counts for item, counts in first.items() if sum(counts.values()) > 1}
    rounds = [name for name in repeated if not first.keys().isdisjoint(by_round[name])]
    answers = [by_round[name] for name in rounds]
    if not rounds:
        return Track(relay, target, "agreement", [], Series(np.empty(0), np.empty(0)))
    scores = [_agreement(tally, first, is_among=not k) for k, tally in enumerate(answers)]
    series = series_of(_sample(scores, list(first)), noise=TESTED["answer"].noise)
    return Track(relay, target, "agreement", rounds, series, answers=answers)


def _beside_official(rows: Sequence[TallyRow]) -> Track:
    relay, target, outcome = rows[0].relay, rows[0].target, rows[0].outcome
    measure, noise = TESTED[outcome].beside, TESTED[outcome].noise
    own: Sequence[_Scores] = [row.own for row in rows]
    official: Sequence[_Scores] = [row.official for row in rows]
    if outcome == "answer":
        # An answer must have the same score in every round, or a steady relay would seem to move.
        pooled = _pooled([row.official for row in rows])
        own = [_agreement(row.own, pooled) for row in rows]
        official = [_agreement(row.official, pooled, is_among=True) for row in rows]

    items = _items(own)
    sample = _sample(own, items)
    difference = series_of(sample, _sample(official, items), noise)
    alone = series_of(sample, noise=noise)
    # A gap and a disagreement are the official arm less the relay.
    shortfall = Series(-difference.values, difference.variances)
    shown = {"input_tokens": difference, "delivered": alone}.get(outcome, shortfall)
    rounds, trials = [row.round for row in rows], float(sample.n.sum()) / len(rows)
    return Track(relay, target, measure, rounds, shown, difference, alone, trials)


def _pooled(by_round: Sequence[Tally]) -> Tally:
    pooled: dict[str, Counter[str]] = defaultdict(Counter)
    for tally in by_round:
        for item, counts in tally.items():
            pooled[item].update(counts)
    return pooled


# By item, how often each number came. A tally's numbers are text.
type _Scores = Tally | Mapping[str, Mapping[float, int]]


def _agreement(answers: Tally, others: Tally, is_among: bool = False) -> _Scores:
    """Score each answer by the share of the `others` that equal it, not counting itself."""
    scores: dict[str, dict[float, int]] = {}
    for item in answers.keys() & others.keys():
        if (total := sum(others[item].values())) > 1:
            counts = scores[item] = defaultdict(int)
            for answer, n in answers[item].items():
                counts[(others[item].get(answer, 0) - is_among) / (total - is_among)] += n
    return scores


def _items(by_round: Sequence[_Scores]) -> list[str]:
    return sorted({item for scores in by_round for item in scores})


def _sample(by_round: Sequence[_Scores], items: Sequence[str]) -> Sample:
    columns = {item: k for k, item in enumerate(items)}
    entries = [
        (start + columns[item], float(value), n)
        for start, scores in zip(count(0, len(items)), by_round, strict=False)
        for item, counts in scores.items()
        if item in columns
        for value, n in counts.items()
    ]
    places, values, weights = map(np.array, zip(*entries, strict=True))
    shape = (len(by_round), len(items))
    n, total, squares = (
        np.bincount(places, weights * values**power, shape[0] * shape[1]).reshape(shape)
        for power in range(3)
    )
    mean = total / np.maximum(n, 1)
    return Sample(n * 1.0, mean, np.maximum(squares - total * mean, 0) / np.maximum(n - 1, 1))


def deductions(tables: Tables) -> pd.DataFrame:
    """For each bill that could be judged: the excess and its tolerance, as shares of usage."""
    findings, usage = tables[FINDINGS], tables[BALANCE][["round", "relay", "usage_usd"]]
    is_judged = findings["check"].isin(["balance"]) & findings["status"].isin(CONCLUSIVE)
    ends = {"value": "effect", "low": "low", "high": "high"}
    bills = findings[["round", "relay", "target", *ends.values()]][is_judged]
    bills = bills.merge(usage[usage["usage_usd"] > 0])
    shares = {name: bills[end].astype("Float64") / bills["usage_usd"] for name, end in ends.items()}
    return bills[["round", "relay", "target"]].assign(**shares).dropna()


def deduction_tracks(tables: Tables, rounds: Sequence[str]) -> Iterator[Track]:
    bills = pd.DataFrame({"round": rounds}, dtype="string").merge(deductions(tables))
    for relay, rows in bills.groupby("relay"):
        values, highs = (rows[name].to_numpy(float) for name in ("value", "high"))
        # The tolerance bounds an honest error, so it is more than a standard deviation.
        series = Series(values, (highs - values) ** 2 + DEDUCTION_NOISE**2)
        yield Track(str(relay), "", "deduction", list(rows["round"]), series)
