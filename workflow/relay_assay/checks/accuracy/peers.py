"""Accuracy with no official arm: the other relays' trials take its place."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relay_assay.checks.accuracy.method import ENOUGH, Counting, compare, hits_by_question
from relay_assay.checks.accuracy.pending import (
    DEPENDS_ON_PENDING,
    Reply,
    extreme_markings,
    pending_replies,
)
from relay_assay.checks.accuracy.scores import Scores
from relay_assay.checks.accuracy.showing import exhibits_of
from relay_assay.judging import peers
from relay_assay.judging.cells import Cell
from relay_assay.judging.findings import Finding, by_chance
from relay_assay.judging.recurring import agreed_findings
from relay_assay.messages import say
from relay_assay.stats.exact import Rate
from relay_assay.study.config import Analysis

# A cell, and its hits and scored trials by question.
type Sample = tuple[Cell, dict[str, Rate]]


def judge(cells: Sequence[Cell], scores: Scores, analysis: Analysis) -> list[Finding]:
    main = Counting(analysis.bank, analysis.refusals)
    findings = _under_any_marking(cells, scores, main, analysis)
    if not any(scores[row].own_text for cell in cells for row in cell.rows):
        return findings
    counted = _under_any_marking(cells, scores, replace(main, recurring_as_miss=True), analysis)
    return agreed_findings(findings, counted)


def _under_any_marking(
    cells: Sequence[Cell], scores: Scores, counting: Counting, analysis: Analysis
) -> list[Finding]:
    """A result must hold under the extreme markings of each relay against all the others."""
    findings = list(_judge(cells, scores, counting, analysis))
    pending = [pending_replies(cell.rows, scores, counting.questions(cell)) for cell in cells]
    everyone = sum(pending, Counter[Reply]())
    markings = (m for own in pending if everyone for m in extreme_markings(own, everyone - own))
    for marking in dict.fromkeys(markings):
        marked = _judge(cells, scores, replace(counting, marking=marking), analysis)
        findings = agreed_findings(findings, marked, DEPENDS_ON_PENDING)
    return findings


def _judge(
    cells: Sequence[Cell], scores: Scores, counting: Counting, analysis: Analysis
) -> Iterator[Finding]:
    def sample(cell: Cell) -> Sample | None:
        bank = counting.questions(cell)
        rates = hits_by_question((scores[row] for row in cell.rows if row.item in bank), counting)
        enough = sum(n for _, n in rates.values()) >= ENOUGH * counting.planned_trials(cell)
        return (cell, rates) if enough else None

    def gap(own: Sample, others: Sequence[Sample], voters: int) -> peers.Gap:
        cell, rates = own
        found = compare(rates, _pooled(others), counting.questions(cell), analysis.test)
        if found is None:
            return peers.Gap(0, [])
        hits, n, their_hits, their_n = found.counts.sum(axis=0).tolist()
        detail = say(
            "It got {hits} of {n} test answers right, and they {their_hits} of {their_n}.",
            hits=hits,
            n=n,
            their_hits=their_hits,
            their_n=their_n,
        )
        delivered = (row for row in cell.rows if row.delivered)
        return peers.Gap(
            size=analysis.q / voters / max(found.p, 1e-300),
            detail=[detail, by_chance(found.p)],
            # A relay that knows more than the majority may be the only honest one.
            status="flag" if found.gap > 0 else "inconclusive",
            effect=found.gap,
            rows=sorted(delivered, key=lambda row: scores[row].mark != "miss"),
            exhibits=lambda: exhibits_of(
                cell, [row for other, _ in others for row in other.rows], found, scores
            ),
        )

    return peers.judge(cells, sample, gap)


def _pooled(samples: Sequence[Sample]) -> dict[str, Rate]:
    pooled: dict[str, Rate] = {}
    for _, rates in samples:
        for question, (hits, n) in rates.items():
            earlier_hits, earlier_n = pooled.get(question, (0, 0))
            pooled[question] = earlier_hits + hits, earlier_n + n
    return pooled
