"""The accuracy test: count each arm's hits, test the gap, and decide."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from relay_assay.checks.accuracy.pending import Marking, extreme_markings, pending_replies
from relay_assay.checks.accuracy.scores import Score, Scores
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Status
from relay_assay.judging.recurring import agreed
from relay_assay.judging.unanswered import Unanswered, count_unanswered
from relay_assay.stats import accuracy as stats
from relay_assay.stats.exact import Rate, benjamini_hochberg, fisher
from relay_assay.study.config import Analysis

# A pass needs this share of the planned trials to have been scored, in both arms.
ENOUGH = 0.5
# It also needs this share of the questions, or a relay could fail on all those that it would miss.
ENOUGH_QUESTIONS = 0.75


# Measure


@dataclass(frozen=True)
class Counting:
    """One way of counting the trials."""

    # `primary` or `alternative`.
    bank: str
    # `miss` or `omit`.
    refusals: str
    # A right answer in another form is a hit, and a reply cut by the output cap is left out.
    lenient: bool = False
    # A recurring text is a miss, and is not set aside as the relay's own.
    recurring_as_miss: bool = False
    # With None, a question that has a pending reply is left out.
    marking: Marking | None = None

    def hit(self, score: Score) -> int | None:
        """1 for a hit, 0 for a miss, and None for a trial that is left out."""
        if score.mark == "pending" and self.marking is not None:
            return int((score.item, score.text) in self.marking)
        if score.mark == "refusal" and self.refusals == "omit":
            return None
        if score.own_text and self.recurring_as_miss:
            return 0
        if score.miss_kind and self.lenient:
            return {"other_form": 1, "cut": None, "wrong": 0}[score.miss_kind]
        return score.hit

    def questions(self, cell: Cell) -> list[str]:
        return list(getattr(cell.context.bank, self.bank))

    def planned_trials(self, cell: Cell) -> int:
        return sum(cell.probes[question].trials for question in self.questions(cell))


# The published study's four ways of counting, in the order in which their letters are printed.
PUBLISHED_COUNTINGS = [
    Counting("primary", "miss"),
    Counting("primary", "omit"),
    Counting("alternative", "miss"),
    Counting("alternative", "omit"),
]


def hits_by_question(scores: Iterable[Score], counting: Counting) -> dict[str, Rate]:
    """One arm's hits and scored trials, for each question that has any."""
    trials, awaiting_review = defaultdict(list), set()
    for score in scores:
        if score.mark == "pending" and counting.marking is None:
            awaiting_review.add(score.item)
        elif (hit := counting.hit(score)) is not None:
            trials[score.item].append(hit)
    # Such a question is left out whole, or else only its refusals would count.
    return {q: (sum(hits), len(hits)) for q, hits in trials.items() if q not in awaiting_review}


@dataclass(frozen=True)
class Comparison:
    """A relay against the official arm, under one way of counting."""

    # The questions that have a scored trial in both arms, and a row of counts for each.
    questions: list[str]
    counts: stats.Counts
    test: stats.Test
    gap: float
    p: float
    # These two are set once the p-values of all cells are known.
    q: float = 1.0
    label: stats.Label = "N"


def compare(
    relay: dict[str, Rate], official: dict[str, Rate], bank: Sequence[str], wanted: stats.Test
) -> Comparison | None:
    """None if no question of the bank has a scored trial in both arms."""
    questions = [question for question in bank if question in relay and question in official]
    if not questions:
        return None
    counts = np.array([(*relay[question], *official[question]) for question in questions])
    test = stats.fair_test(counts, wanted)
    return Comparison(questions, counts, test, stats.gap(counts, test), stats.p_value(counts, test))


def compare_cell(
    cell: Cell, scores: Scores, counting: Counting, analysis: Analysis
) -> Comparison | None:
    return compare(
        hits_by_question((scores[row] for row in cell.rows), counting),
        hits_by_question((scores[row] for row in cell.official), counting),
        counting.questions(cell),
        analysis.test,
    )


def compare_cells(
    cells: Sequence[Cell], scores: Scores, counting: Counting, analysis: Analysis
) -> list[Comparison | None]:
    """Each cell's comparison, with its q-value and its label."""
    comparisons = [compare_cell(cell, scores, counting, analysis) for cell in cells]
    tested = {index: found for index, found in enumerate(comparisons) if found}
    q_values = benjamini_hochberg(
        [found.p for found in tested.values()], [cells[index].family for index in tested]
    )
    for (index, found), q in zip(tested.items(), q_values, strict=True):
        label = stats.label(found.gap, q, thresholds(analysis))
        comparisons[index] = replace(found, q=q, label=label)
    return comparisons


def thresholds(analysis: Analysis) -> stats.Thresholds:
    return stats.Thresholds(analysis.q, analysis.suspect_q, analysis.gap)


# Decide


def decide(
    cell: Cell, found: Comparison | None, counting: Counting, scores: Scores, analysis: Analysis
) -> Status:
    """The decision rule."""
    if found is None:
        return "inconclusive"
    if found.label == "C":
        return "flag"
    if found.label == "S":
        # The model may have drifted since a reference was stored, so only a wide gap flags there.
        return "inconclusive" if cell.context.reference else "flag"
    cannot_pass = (
        too_few_trials(cell, found, counting)
        or too_few_questions(cell, found, counting)
        or unanswered(cell, scores).too_many
        or not could_have_flagged(found, analysis)
    )
    return "inconclusive" if cannot_pass else "pass"


def too_few_trials(cell: Cell, found: Comparison, counting: Counting) -> bool:
    _, n, _, official_n = found.counts.sum(axis=0)
    return bool(min(n, official_n) < ENOUGH * counting.planned_trials(cell))


def too_few_questions(cell: Cell, found: Comparison, counting: Counting) -> bool:
    return len(found.questions) < ENOUGH_QUESTIONS * len(counting.questions(cell))


def unanswered(cell: Cell, scores: Scores) -> Unanswered:
    """The replies that came but were empty, and so are neither hits nor misses."""

    def has_answer(row: Response) -> bool:
        return scores[row].mark != "missing" or scores[row].own_text

    return count_unanswered(cell.rows, cell.official, has_answer)


def could_have_flagged(found: Comparison, analysis: Analysis) -> bool:
    """False if the official arm has so few hits that even a relay with none would pass."""
    _, n, official_hits, official_n = found.counts.sum(axis=0).tolist()
    p = fisher((0, n), (official_hits, official_n))
    return stats.label(official_hits / official_n, p, thresholds(analysis)) != "N"


def awaiting_review(cell: Cell, counting: Counting, scores: Scores) -> int:
    """How many answers of the two arms have no label yet."""
    bank = set(counting.questions(cell))
    rows = (row for row in (*cell.rows, *cell.official) if row.item in bank)
    return sum(scores[row].mark == "pending" for row in rows)


# Pending replies


def possible_comparisons(
    cells: Sequence[Cell], scores: Scores, counting: Counting, analysis: Analysis
) -> list[list[Comparison]]:
    """For each cell, the extremes of what its comparison may be once every reply has a mark.

    A q-value rises with every p-value of its family. So each extreme marking of a cell is taken
    twice: with all the other cells at their smallest p-values, and with them at their largest.
    """
    extremes = [_extremes(cell, scores, counting, analysis) for cell in cells]
    tested = [index for index, found in enumerate(extremes) if found]
    families = [cells[index].family for index in tested]
    possible: list[list[Comparison]] = [[] for _ in cells]
    for bound in (min, max):
        p_values = [bound(found.p for found in extremes[index]) for index in tested]
        at_bound = benjamini_hochberg(p_values, families)
        for place, index in enumerate(tested):
            for found in extremes[index]:
                q = at_bound[place]
                if found.p != p_values[place]:
                    with_own = [*p_values[:place], found.p, *p_values[place + 1 :]]
                    q = benjamini_hochberg(with_own, families)[place]
                label = stats.label(found.gap, q, thresholds(analysis))
                possible[index].append(replace(found, q=q, label=label))
    return possible


def _extremes(
    cell: Cell, scores: Scores, counting: Counting, analysis: Analysis
) -> list[Comparison]:
    bank = counting.questions(cell)
    markings = extreme_markings(
        pending_replies(cell.rows, scores, bank), pending_replies(cell.official, scores, bank)
    )
    marked = (compare_cell(cell, scores, replace(counting, marking=m), analysis) for m in markings)
    extremes = [found for found in marked if found]
    # If the gap can lie on either side of zero, then some marking in between may leave no gap.
    if any(found.gap > 0 for found in extremes) and any(found.gap < 0 for found in extremes):
        extremes.append(replace(min(extremes, key=lambda found: abs(found.gap)), gap=0.0, p=1.0))
    return extremes


class Decision(NamedTuple):
    status: Status
    # The comparison to report. It leaves out each question that has a pending reply, unless those
    # questions decide the status. It is then the marking that is least in favour of that status.
    found: Comparison | None
    includes_pending: bool = False
    depends_on_pending: bool = False


def decide_cells(
    cells: Sequence[Cell], scores: Scores, counting: Counting, analysis: Analysis
) -> list[Decision]:
    """A flag or a pass stands only if every marking of the pending replies would give it."""
    compared = compare_cells(cells, scores, counting, analysis)
    decisions = [
        Decision(decide(cell, found, counting, scores, analysis), found)
        for cell, found in zip(cells, compared, strict=True)
    ]
    if not any(awaiting_review(cell, counting, scores) for cell in cells):
        return decisions
    for index, possible in enumerate(possible_comparisons(cells, scores, counting, analysis)):
        statuses = {decide(cells[index], found, counting, scores, analysis) for found in possible}
        if len(statuses) > 1:
            decisions[index] = Decision("inconclusive", compared[index], depends_on_pending=True)
        elif statuses and (status := statuses.pop()) != decisions[index].status:
            least_in_favour = max if status == "flag" else min
            found = least_in_favour(possible, key=lambda found: found.q)
            decisions[index] = Decision(status, found, includes_pending=True)
    return decisions


# All cells of a round


@dataclass(frozen=True)
class Result:
    cell: Cell
    counting: Counting
    status: Status
    # None if there was nothing to compare.
    main: Comparison | None
    interval: tuple[float, float] | None
    # The other ways of counting. They are reported, and do not change the status.
    published: list[Comparison | None]
    lenient: Comparison | None
    # Whether it is inconclusive because counting its recurring texts would change the status.
    depends_on_recurring: bool
    # As in `Decision`.
    includes_pending: bool
    depends_on_pending: bool


def judge_cells(cells: Sequence[Cell], scores: Scores, data: RoundData) -> list[Result]:
    main = Counting(data.analysis.bank, data.analysis.refusals)
    lenient, recurring = replace(main, lenient=True), replace(main, recurring_as_miss=True)
    compared = {
        counting: compare_cells(cells, scores, counting, data.analysis)
        for counting in (*PUBLISHED_COUNTINGS, lenient)
    }
    decisions = decide_cells(cells, scores, main, data.analysis)
    with_recurring = decide_cells(cells, scores, recurring, data.analysis)
    results = []
    for index, cell in enumerate(cells):
        found = {counting: comparisons[index] for counting, comparisons in compared.items()}
        decision = decisions[index]
        # Setting replies aside must not be what makes a relay pass, nor what flags it.
        set_aside = any(scores[row].own_text for row in cell.rows)
        counted = with_recurring[index].found if set_aside else None
        final = decision.status
        if counted:
            final = agreed(decision.status, with_recurring[index].status)
        results.append(
            Result(
                cell=cell,
                counting=main,
                status=cell.settled(final),
                main=decision.found,
                interval=_interval(decision.found, counted, data.collected.plan.seed),
                published=[found[counting] for counting in PUBLISHED_COUNTINGS],
                lenient=found[lenient],
                depends_on_recurring=final != decision.status,
                includes_pending=decision.includes_pending,
                depends_on_pending=decision.depends_on_pending,
            )
        )
    return results


def _interval(
    main: Comparison | None, counted: Comparison | None, seed: int
) -> tuple[float, float] | None:
    """Where recurring texts were set aside, it also holds the gap with them `counted`."""
    if main is None:
        return None
    ends = [stats.interval(each.counts, each.test, seed) for each in (main, counted) if each]
    return min(low for low, _ in ends), max(high for _, high in ends)


def nearest_official(cell: Cell, scores: Scores) -> Cell:
    """A relay that may translate between protocols is compared with the closer official arm."""

    def rate(rows: Sequence[Response]) -> float:
        hits = [hit for row in rows if (hit := scores[row].hit) is not None]
        return sum(hits) / len(hits) if hits else inf

    if not cell.translated:
        return cell
    return min(cell.by_protocol, key=lambda each: abs(rate(each.official) - rate(cell.rows)))
