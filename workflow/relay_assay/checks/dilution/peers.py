"""Dilution with no official arm: the other relays' answers take its place."""

from collections.abc import Iterator, Sequence

from relay_assay.checks.dilution.panel import (
    ENOUGH,
    WORKLOAD,
    SetAside,
    answers,
    panels_of,
    unanswered_beside,
)
from relay_assay.judging import peers
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Finding, by_chance
from relay_assay.judging.recurring import agreed_findings, recurring_texts
from relay_assay.judging.unanswered import TOO_MANY
from relay_assay.messages import say
from relay_assay.seeds import seed_for
from relay_assay.stats.peers import p_value

# A cell, and its answers by prompt.
type Sample = tuple[Cell, dict[str, list[str]]]


def judge(cells: Sequence[Cell], data: RoundData) -> list[Finding]:
    if not cells:
        return []
    recurring = recurring_texts(data, WORKLOAD)
    findings = list(_judge(cells, recurring, data))
    if recurring:
        findings = agreed_findings(findings, _judge(cells, (), data))
    cannot_pass = {
        (cell.arm.name, cell.arm.target)
        for cell in cells
        if unanswered_beside(cell, cell.others).too_many
    }
    return [
        finding._replace(status="inconclusive", detail=[TOO_MANY, *finding.detail[1:]])
        if finding.status == "pass" and (finding.relay, finding.target) in cannot_pass
        else finding
        for finding in findings
    ]


def _judge(cells: Sequence[Cell], set_aside: SetAside, data: RoundData) -> Iterator[Finding]:
    panels = panels_of(data)

    def sample(cell: Cell) -> Sample | None:
        assert cell.context.panel
        found = answers(cell.context.panel.questions, cell.rows, set_aside)
        enough = sum(map(len, found.values())) >= ENOUGH * panels[cell.arm.target].requests
        return (cell, found) if enough else None

    def gap(own: Sample, others: Sequence[Sample], voters: int) -> peers.Gap:
        cell, found = own
        seed = seed_for(data.collected.plan.seed, cell.round, cell.arm.target)
        p = p_value(panels[cell.arm.target], found, [theirs for _, theirs in others], seed)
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
