"""The sequential dilution test, which needs no substitute and stops as soon as it can flag.

`batches.py` replays the test from a round's replies. This module decides and describes.
"""

from collections.abc import Sequence

from relay_assay.checks.dilution import batches
from relay_assay.checks.dilution.panel import WORKLOAD, extra_input_tokens
from relay_assay.checks.dilution.tables import DilutionRow
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Finding, Status, by_chance, cite
from relay_assay.judging.unanswered import TOO_MANY, Unanswered, count_unanswered
from relay_assay.messages import Message, say
from relay_assay.questions.sequence import Waves
from relay_assay.stats.sequential.one_pick import ALPHA, Evidence

# A pass needs this share of the pairs of answers that the budget allows.
ENOUGH = 0.5


def decide(evidence: Evidence, unanswered: Unanswered, budget: int) -> Status:
    """The decision rule. `budget` counts the requests of both arms."""
    if evidence.flagged:
        return "flag"
    return "inconclusive" if _too_few_pairs(evidence, budget) or unanswered.too_many else "pass"


def _too_few_pairs(evidence: Evidence, budget: int) -> bool:
    return evidence.n < ENOUGH * budget / 2


def judge(cell: Cell, design: Waves, data: RoundData) -> tuple[Finding, DilutionRow]:
    """The finding, and the cell's row of the `dilution` table. Neither has an interval."""
    progress = batches.progress(cell, design, data)
    evidence, official = progress.evidence, data.rows(progress.official, [WORKLOAD])
    # The official arm also answers other relays' questions, which it may refuse more often.
    asked = {row.category for row in cell.rows}
    same_questions = [row for row in official if row.category in asked]
    unanswered = count_unanswered(cell.rows, same_questions, batches.has_answer)
    status = decide(evidence, unanswered, design.budget)

    row = DilutionRow(
        **cell.key,
        planned=sum(probe.trials for probe in cell.probes.values()),
        official_requests=len(official),
        n=evidence.n,
        p=evidence.p,
        # It is not adjusted: that could undo a flag for which the test has already stopped.
        q=evidence.p,
        general_p=evidence.p,
        e_value=progress.e_value if cell.comparable else 1.0,
        share_is_confident=False,
        token_surplus=extra_input_tokens(cell) >= data.analysis.surplus_tokens,
        status=cell.settled(status),
        # So that the rounds together cannot show a difference while this test passes.
        e_threshold=1 / ALPHA,
    )

    cited = _unusual_first(cell.rows, official)
    if evidence.flagged:
        detail = _describe_flag(evidence)
    elif _too_few_pairs(evidence, design.budget):
        detail = [say("Under half of the planned replies count.")]
    elif unanswered.too_many:
        detail = [TOO_MANY]
        cited = [reply for reply in cell.rows if reply.delivered and not batches.has_answer(reply)]
    else:
        detail = _describe_pass(evidence, [*cell.rows, *official])
    detail += unanswered.note()
    return cell.finding(status, *detail, n=evidence.n, evidence=cite(cited)), row


def _unusual_first(rows: Sequence[Response], official: Sequence[Response]) -> list[Response]:
    seen = {(row.category, row.text) for row in official}
    return sorted(rows, key=lambda row: row.outcome != "answer" or (row.category, row.text) in seen)


def _describe_flag(evidence: Evidence) -> list[Message]:
    differ = say(
        "After {n} requests, the answers differ from the official ones.", n=evidence.requests
    )
    return [differ, by_chance(evidence.p)]


def _describe_pass(evidence: Evidence, replies: Sequence[Response]) -> list[Message]:
    n, limit = evidence.requests, evidence.limit
    if evidence.near_miss:
        first = say("A near miss: the answers came close to differing.")
    else:
        first = say("No difference in the answers was found.")
    if (more := evidence.more_requests(limit / 2)) is None:
        return [first, say("After {n} requests, no share of another model is ruled out.", n=n)]
    costs = [row.cost_usd for row in replies if row.cost_usd is not None]
    missed = say(
        "Up to about {limit:.0%} of a clearly different model could have been missed; to halve"
        " that takes about {more} more requests, or ${usd:.2f}.",
        limit=limit,
        more=more,
        usd=more * sum(costs) / max(len(costs), 1),
    )
    caveat = say("That is an estimate, not a bound: any share of a similar model can pass.")
    return [first, missed, caveat]
