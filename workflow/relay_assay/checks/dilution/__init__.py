"""Dilution: is a share of the relay's traffic answered by another model?

Each model has favourite answers to prompts that have no right answer. The check compares those.

    panel.py        the main test and its decision rule; read this first
    sequential.py   the test that stops early, for when no substitute is named
    batches.py      how that test is replayed, and plans its next requests
    peers.py        that test where there is no official arm
    one_pick.py     how those two asked in earlier releases, for their stored rounds
    evidence.py     the counts and replies that show a difference
    replays.py      replies from a response cache, with which no test is valid
    rounds.py       the evidence over several rounds
    describe.py     the main test's findings in words
    tables.py       the result tables

The formulas are in `stats.dilution` and `stats.sequential`, and docs/method.md explains them.
"""

from collections.abc import Callable

from relay_assay.checks.dilution import batches, describe, panel, peers, replays, rounds, sequential
from relay_assay.checks.dilution.panel import WORKLOAD, answers, probe_for
from relay_assay.checks.dilution.tables import DILUTION, PEER_EVIDENCE, SUMMED
from relay_assay.collect.plan import Plan, Probe
from relay_assay.collect.responses import Collected
from relay_assay.judging.cells import RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Judgement
from relay_assay.judging.peers import PEER_GROUPS
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.subjects import Subject
from relay_assay.judging.tables import Tables
from relay_assay.messages import say

__all__ = [
    "CHECK",
    "DILUTION",
    "PEER_EVIDENCE",
    "SUMMED",
    "WORKLOAD",
    "answers",
    "grown",
    "probe_for",
]


def probes(context: ProbeContext) -> list[Probe]:
    return batches.first_probes(context, context.waves) if context.waves else panel.probes(context)


def grown(collected: Collected, can_pay: Callable[[Plan], bool]) -> Plan:
    """The plan with the sequential test's next batches, or with only those that it requires."""
    data = RoundData(collected)
    wanted = [*batches.wanted(data), *peers.wanted(data)]
    whole = batches.grown(data, wanted)
    required = [each for each in wanted if each.is_required]
    return whole if required == wanted or can_pay(whole) else batches.grown(data, required)


def judge(data: RoundData) -> Judgement:
    by_panel, among_peers, findings, rows = [], [], [], []
    for cell in data.cells(WORKLOAD):
        if undecided := replays.finding(cell, data):
            findings.append(undecided)
        elif cell.context.against_peers:
            among_peers.append(cell)
        elif cell.has_official and cell.context.waves:
            finding, row = sequential.judge(cell, cell.context.waves, data)
            findings.append(finding)
            rows.append(row)
        elif cell.has_official and cell.context.panel:
            by_panel.append(cell)
        else:
            findings.append(cell.without_official())

    results = panel.judge_cells(by_panel, data)
    findings += map(describe.finding, results)
    rows += [describe.table_row(result) for result in results if result.measured.fit.n]
    by_peers = peers.judge(among_peers, data)
    tables = Tables({DILUTION: DILUTION.frame(rows), **by_peers.tables})
    return Judgement(findings + by_peers.findings, tables)


CHECK = Check(
    concern="model",
    covers=(Subject(say("another model in a share of the requests")),),
    probes=probes,
    judge=judge,
    depends_on_upstream=True,
    tables=(DILUTION, PEER_EVIDENCE, SUMMED, PEER_GROUPS),
    across=rounds.across,
    needs="panel",
    varies=True,
    advice=Advice(
        claim=say("Every request is answered by the named model."),
        severity="high",
        harm=say("Some answers are not those that the official API would give."),
        fix=say("Send every request for this model to that model, with its settings unchanged."),
    ),
)
