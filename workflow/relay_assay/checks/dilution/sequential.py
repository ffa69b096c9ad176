"""The sequential dilution test, which needs no substitute and stops as soon as it can flag.

`batches.py` replays the test from a round's replies. This module decides and describes.
"""

from collections.abc import Sequence

from relay_assay.checks.dilution import batches, one_pick
from relay_assay.checks.dilution.evidence import exhibits_for
from relay_assay.checks.dilution.panel import ENOUGH, WORKLOAD, extra_input_tokens
from relay_assay.checks.dilution.tables import DilutionRow
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import CONCLUSIVE, Finding, Status, by_chance, cite
from relay_assay.judging.unanswered import TOO_MANY, Unanswered, count_unanswered
from relay_assay.messages import Message, say
from relay_assay.questions.sequence import Waves
from relay_assay.stats.sequential import ALPHA, Picks, estimate_share
from relay_assay.stats.sequential.drift import is_beyond_drift

TOO_FEW = say("Under half of the planned replies count.")
MAY_BE_DRIFT = say(
    "The answers differ from the reference's, but by no more than a model can drift by itself. A"
    " newer reference, or the official API, can tell."
)


def decide(evidence: batches.Evidence, unanswered: Unanswered, trials: int) -> Status:
    """The decision rule. A pass needs half of the pairs of answers that were planned."""
    if evidence.flagged:
        return "flag"
    return "inconclusive" if evidence.n < ENOUGH * trials or unanswered.too_many else "pass"


def judge(cell: Cell, design: Waves, data: RoundData) -> tuple[Finding, DilutionRow]:
    """The finding, and the cell's row of the `dilution` table."""
    progress = batches.progress(cell, design, data)
    evidence, official = progress.evidence, data.rows(progress.official, [WORKLOAD])
    # With one pick, the official arm also answers other relays' questions.
    asked = {row.category for row in cell.rows}
    official_beside = [row for row in official if row.category in asked]
    unanswered = unanswered_beside(cell, official_beside, design)
    planned = min(max(design.required, len(progress.relay_answers)), design.trials)
    status = decide(evidence, unanswered, planned)

    share, standing_out = None, list[Response]()
    if isinstance(evidence, one_pick.Evidence):
        limit, requests = evidence.limit, evidence.requests
    else:
        ours, theirs, rows = _used(cell, progress, evidence.trials)
        share = estimate_share(ours, theirs)
        standing_out = [reply for place in share.standing_out if (reply := rows[place])]
        if evidence.flagged and cell.context.reference:
            status = status if is_beyond_drift(ours, theirs, share.estimate) else "inconclusive"
        limit, requests = share.high, evidence.trials * (1 if cell.context.reference else 2)
    # Replies that the test never saw may be part of the share.
    quoted = share if cell.settled(status) in CONCLUSIVE and not unanswered.too_many else None
    # Rounds that share a reference are not independent, so their evidence cannot be multiplied.
    e_value = 1.0
    if cell.comparable and not cell.context.reference:
        e_value = progress.e_value / batches.earlier_e_value(cell, design, data)

    row = DilutionRow(
        **cell.key,
        planned=sum(probe.trials for probe in cell.probes.values()),
        official_requests=len(official),
        n=evidence.n,
        p=evidence.p,
        # It is not adjusted: that could undo a flag for which the test has already stopped.
        q=evidence.p,
        general_p=evidence.p,
        e_value=e_value,
        share=quoted.estimate if quoted else None,
        low=quoted.low if quoted else None,
        high=quoted.high if quoted else None,
        share_is_confident=quoted is not None,
        token_surplus=extra_input_tokens(cell) >= data.analysis.surplus_tokens,
        status=cell.settled(status),
        # So that the rounds together cannot show a difference while this test passes.
        e_threshold=1 / ALPHA,
    )

    cited = [*standing_out, *_unusual_first(cell.rows, official)]
    if status == "flag":
        differ = say("After {n} requests, the answers differ from the official ones.", n=requests)
        amount = [share_unlike(quoted.estimate, quoted.low, quoted.high)] if quoted else []
        detail = [differ, *amount, by_chance(evidence.p)]
    elif evidence.flagged:
        detail = [MAY_BE_DRIFT]
    elif evidence.n < ENOUGH * planned:
        detail = [TOO_FEW]
    elif unanswered.too_many:
        detail = [TOO_MANY]
        cited = [r for r in cell.rows if r.delivered and not batches.answer_of(r, design)]
    else:
        detail = _describe_pass(evidence.near_miss, limit, requests)
    # The rounds together may come to show what this one alone does not.
    is_shown = evidence.flagged or e_value > 1
    return cell.finding(
        status,
        *detail,
        *unanswered.note(),
        effect=row.share,
        low=row.low,
        high=row.high,
        n=evidence.n,
        evidence=cite(cited),
        exhibits=exhibits_for(cell, official_beside, standing_out) if is_shown else (),
    ), row


def unanswered_beside(cell: Cell, others: Sequence[Response], design: Waves) -> Unanswered:
    return count_unanswered(cell.rows, others, lambda row: bool(batches.answer_of(row, design)))


def _used(
    cell: Cell, progress: batches.Progress, trials: int
) -> tuple[list[Picks], list[Picks], list[Response | None]]:
    """Each arm's picks in the trials that the test used, or in all of a reference.

    Also the reply that each of the relay's came from, unless that was in an earlier round.
    """
    rows = batches.settled(cell.whole.rows)
    ours = {(q, n): answer for q, n, answer in progress.relay_answers if answer and n < trials}
    theirs = (
        a for _, n, a in progress.official_answers if a and (n < trials or cell.context.reference)
    )
    return (
        [batches.picks_of(answer) for answer in ours.values()],
        [batches.picks_of(answer) for answer in theirs],
        [rows.get(place) for place in ours],
    )


def _unusual_first(rows: Sequence[Response], official: Sequence[Response]) -> list[Response]:
    seen = {(row.category, row.text) for row in official}
    return sorted(rows, key=lambda row: row.outcome != "answer" or (row.category, row.text) in seen)


def share_unlike(share: float, low: float, high: float) -> Message:
    return say(
        "About {share:.0%} of its replies ({low:.0%} to {high:.0%}) are unlike those that they were"
        " compared with. That does not say which model wrote them, and a model with similar habits"
        " could have written more.",
        share=share,
        low=low,
        high=high,
    )


def _describe_pass(near_miss: bool, limit: float, requests: int) -> list[Message]:
    if near_miss:
        first = say("A near miss: the answers came close to differing.")
    else:
        first = say("No difference in the answers was found.")
    if limit == 1:
        nothing = say("After {n} requests, no share of another model is ruled out.", n=requests)
        return [first, nothing]
    missed = say(
        "Up to about {limit:.0%} of a clearly different model could have been missed.", limit=limit
    )
    caveat = say("That is an estimate, not a bound: any share of a similar model can pass.")
    return [first, missed, caveat]
