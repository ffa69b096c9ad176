"""Accuracy: does the relay answer the bank as well as the official API does?

    method.py     the measurement and the decision rule; read this first
    scores.py     how each trial is scored
    pending.py    the extreme ways to mark the replies that have no mark yet
    peers.py      the same test where there is no official arm
    describe.py   the findings in words
    showing.py    the exhibits of a flag
    tables.py     the result tables

The formulas are in `stats.accuracy`, and docs/method.md explains the method.
"""

from relay_assay.checks.accuracy import describe, method, peers, tables
from relay_assay.checks.accuracy.scores import Scores, mark, review_item, score_round
from relay_assay.checks.accuracy.tables import ACCURACY, BANKS, QUESTIONS
from relay_assay.collect.plan import Probe
from relay_assay.judging import peers as peer_groups
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import BANK, ProbeContext
from relay_assay.judging.subjects import Subject
from relay_assay.judging.tables import Tables
from relay_assay.messages import say
from relay_assay.questions.review import Item, Labels

__all__ = ["ACCURACY", "BANKS", "CHECK", "QUESTIONS"]


def probes(context: ProbeContext) -> list[Probe]:
    return context.ordinary_probes() if context.bank else []


def judge(data: RoundData) -> Judgement:
    scores = data.once(score_round)
    paired, among_peers, findings = [], [], []
    for cell in data.cells(BANK):
        if cell.context.bank and cell.has_official:
            paired.append(method.nearest_official(cell, scores))
        elif cell.context.bank and cell.context.against_peers:
            among_peers.append(cell)
        else:
            findings.append(cell.without_official())

    results = method.judge_cells(paired, scores, data)
    findings += [describe.finding(result, scores, data.analysis) for result in results]
    findings += peers.judge(among_peers, scores, data.analysis)
    found = Tables()
    found[ACCURACY] = ACCURACY.frame(tables.accuracy_rows(results, scores))
    found[QUESTIONS] = QUESTIONS.frame(tables.question_rows(paired, scores))
    found[BANKS] = BANKS.frame(tables.bank_rows(data))
    unreviewed = Labels(by_scorers=data.labels.by_scorers)
    cells = (*paired, *among_peers)
    review = [item for cell in cells for item in _for_review(cell, scores, unreviewed)]
    return Judgement(findings, found, review)


def _for_review(cell: Cell, scores: Scores, unreviewed: Labels) -> list[Item]:
    """The answers that no rule or scorer has marked, whether or not they have a label yet."""
    assert cell.context.bank
    questions = {q.id: q for q in cell.context.bank.questions if not q.has_rule}
    return [
        review_item(questions[row.item], row.text)
        for row in (*cell.rows, *cell.official)
        if row.item in questions
        and not scores[row].own_text
        and mark(questions[row.item], row, unreviewed) == "pending"
    ]


CHECK = Check(
    concern="model",
    covers=(Subject(say("accuracy on hard questions")),),
    probes=probes,
    judge=judge,
    depends_on_upstream=True,
    tables=(ACCURACY, QUESTIONS, BANKS),
    across=peer_groups.across,
    needs="bank",
    quick=False,  # selecting a bank is expensive
    varies=True,
    advice=Advice(
        claim=say("Answers as the official model does."),
        severity="high",
        harm=say("Customers get more wrong answers than from the official API."),
        harm_if_negative=say(
            "Customers get fewer wrong answers than from the official API, so they are not getting"
            " that model as it is sold."
        ),
        fix=say("Send every request for this model to that model, with its settings unchanged."),
    ),
)
