"""Rounds that earlier releases stored, in which each request asked for one pick.

They are replayed by the rule with which they were collected. No new test starts this way.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from relay_assay.checks.dilution.panel import ENOUGH, WORKLOAD, SetAside, answers, panels_of
from relay_assay.judging import peers
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Finding, by_chance
from relay_assay.judging.recurring import ERROR_WORDS, agreed_findings, recurring_texts
from relay_assay.messages import say
from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.scoring import is_refusal
from relay_assay.questions.sequence import Answer, Waves
from relay_assay.seeds import seed_for
from relay_assay.stats.dilution import analyse
from relay_assay.stats.sequential import one_pick
from relay_assay.stats.sequential.one_pick import Evidence as Evidence

# A cell, and its answers by prompt.
type Sample = tuple[Cell, dict[str, list[str]]]


@lru_cache(maxsize=10_000)
def read(text: str) -> str | None:
    return None if is_refusal(text) or ERROR_WORDS.search(text) else normalise_answer(text) or None


def assess(design: Waves, relay: Sequence[Answer], official: Sequence[Answer]) -> Evidence:
    ours, theirs = ({(q, trial): answer for q, trial, answer in arm} for arm in (relay, official))
    return one_pick.assess([q.id for q in design.questions], ours, theirs, design.budget)


def among_peers(cells: Sequence[Cell], data: RoundData) -> list[Finding]:
    """Peers were asked a fixed panel, and compared by its permutation test."""
    recurring = recurring_texts(data, WORKLOAD)
    findings = list(_among_peers(cells, recurring, data))
    return agreed_findings(findings, _among_peers(cells, (), data)) if recurring else findings


def _among_peers(cells: Sequence[Cell], set_aside: SetAside, data: RoundData) -> Iterator[Finding]:
    panels = panels_of(data)

    def sample(cell: Cell) -> Sample | None:
        assert cell.context.panel
        found = answers(cell.context.panel.questions, cell.rows, set_aside)
        enough = sum(map(len, found.values())) >= ENOUGH * panels[cell.arm.target].requests
        return (cell, found) if enough else None

    def gap(own: Sample, others: Sequence[Sample], voters: int) -> peers.Gap:
        cell, found = own
        seed = seed_for(data.collected.plan.seed, cell.round, cell.arm.target)
        pooled = {
            q: [answer for _, theirs in others for answer in theirs.get(q, ())] for q in found
        }
        p = analyse(panels[cell.arm.target], found, pooled, seed).p
        seen = {(row.item, row.text) for other, _ in others for row in other.rows}
        answered = (row for row in cell.rows if row.outcome == "answer")
        return peers.Gap(
            size=data.analysis.q / voters / p,
            detail=[
                say("Its answers were compared with those of the largest group."),
                by_chance(p),
            ],
            rows=sorted(answered, key=lambda row: (row.item, row.text) in seen),
        )

    return peers.judge(cells, sample, gap)
