"""Dilution with no official arm: the other relays' replies take its place in the sequential test.

All peers are sent each batch together, and a reply is compared only with the others' replies to
the same trial. So a change in the model moves them all alike, however slow one of them is.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from statistics import median_low
from typing import NamedTuple

from relay_assay.checks.dilution import batches, one_pick, panel, sequential
from relay_assay.checks.dilution.evidence import exhibits_for
from relay_assay.checks.dilution.tables import PEER_EVIDENCE, PeerEvidenceRow
from relay_assay.collect.plan import digest
from relay_assay.collect.responses import Response
from relay_assay.judging import peers
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import CONCLUSIVE, Finding, Judgement, by_chance, cite
from relay_assay.judging.tables import Tables
from relay_assay.judging.unanswered import TOO_MANY
from relay_assay.messages import say
from relay_assay.questions.sequence import Waves
from relay_assay.stats import sequential as stats

# Each trial is compared with the replies of so many peers, who take turns. More would add little
# power, and the time would grow with the square of their number.
POOLED = 3
# A peer that the spending cap stopped early has a vote with so many answers, since they usually
# show a full swap. It needs more to pass.
FEWEST = 16
# A peer is sent no more batches once the others have waited for it this long in all, and also this
# many times as long as they took themselves.
PATIENCE_S, PATIENCE_RATIO = 600, 4

OUT_OF_STEP = say(
    "The spending cap paused it, so some of its replies came later than the others'. A change in"
    " the model in that time could also be the cause."
)


class Sample(NamedTuple):
    relay: str
    design: Waves
    # By trial, each reply that holds an answer.
    replies: dict[int, tuple[Response, stats.Picks]]


# By a relay and the others that it was compared with.
type _EValues = dict[tuple[str, frozenset[str]], float]


def judge(cells: Sequence[Cell], data: RoundData) -> Judgement:
    found, rows = [], []
    for group in _by_target(cells):
        design = group[0].context.waves
        findings, e_values = (
            _compared(group, design, data) if design else (one_pick.among_peers(group, data), {})
        )
        by_name, slow = {cell.arm.name: cell for cell in group}, _too_slow(group) if design else ()
        majority = [by_name[finding.relay] for finding in findings if finding.group == 1]
        evidence = _evidence(findings, by_name, majority, e_values)
        threshold = sum(finding.group is not None for finding in findings) / data.analysis.q
        for finding in findings:
            cell = by_name[finding.relay]
            e_value = evidence.get(finding.relay)
            # The rounds together may come to show what this one alone does not.
            is_shown = finding.status == "flag" or (e_value or 0) > 1
            shown = _with_evidence(finding, cell, majority) if is_shown else finding
            if e_value is not None:
                size = {"share": shown.effect, "low": shown.low}
                rows.append(
                    PeerEvidenceRow(**cell.key, **size, e_value=e_value, e_threshold=threshold)
                )
            if finding.status == "pass":
                finding = _unless_little_was_seen(finding._replace(exhibits=shown.exhibits), cell)
            elif finding.status == "flag":
                finding = shown
                if design and cell.arm.key in data.collected.resumed:
                    finding = finding._replace(detail=[*finding.detail, OUT_OF_STEP])
            if cell.arm.key in slow:
                left = say("It was so slow that the other relays went on without it.")
                finding = finding._replace(detail=[*finding.detail, left])
            found.append(finding)
    return Judgement(found, Tables({PEER_EVIDENCE: PEER_EVIDENCE.frame(rows)}))


def _evidence(
    findings: Sequence[Finding],
    cells: Mapping[str, Cell],
    majority: Sequence[Cell],
    e_values: _EValues,
) -> dict[str, float]:
    """By relay, the e-value that adds up over rounds.

    It needs two other sellers in the majority, all on the relay's protocol, or a slight and honest
    difference would add up too.
    """
    found = {}
    for finding in (each for each in findings if each.status in CONCLUSIVE):
        own = cells[finding.relay].arm
        others = [cell.arm for cell in majority if cell.arm is not own]
        key = own.name, frozenset(arm.name for arm in others)
        sellers = {arm.seller for arm in others} - {own.seller}
        if key in e_values and len(sellers) > 1 and all(arm.peers == own.peers for arm in others):
            found[own.name] = e_values[key]
    # A relay that dilutes unnoticed makes the honest ones differ from their peers a little. So of
    # those that pass, only the most unlike one gains evidence. A smaller e-value is still valid.
    passing = [cell.arm.name for cell in majority if cell.arm.name in found]
    largest = max((found[name] for name in passing), default=0)
    return found | {name: min(found[name], 1) for name in passing if found[name] < largest}


def _by_target(cells: Iterable[Cell]) -> Iterable[list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.arm.target].append(cell)
    return groups.values()


def _sample(cell: Cell, design: Waves) -> Sample:
    rows = batches.settled(cell.whole.rows).items()
    answers = ((trial, row, batches.answer_of(row, design)) for (_, trial), row in rows)
    return Sample(
        cell.arm.name, design, {n: (row, batches.picks_of(a)) for n, row, a in answers if a}
    )


def _compared(
    cells: Sequence[Cell], design: Waves, data: RoundData
) -> tuple[list[Finding], _EValues]:
    e_values: _EValues = {}
    furthest = max(max(len(cell.whole.rows) for cell in cells), 1)

    def sample(cell: Cell) -> Sample | None:
        found = _sample(cell, design)
        return found if len(found.replies) >= min(FEWEST, panel.ENOUGH * furthest) else None

    def gap(own: Sample, others: Sequence[Sample], voters: int) -> peers.Gap:
        ours, theirs = _in_step(own, others)
        # The test is slow, so variants of the analysis reuse the result.
        if (key := digest([ours, theirs])) not in data.memo:
            # It never stops early, so that of two relays the one that differs more is further.
            found = stats.assess(ours, theirs, design.trials, alpha=0)
            data.memo[key] = json.dumps([found.p, found.e_value])
        p, e_values[own.relay, frozenset(other.relay for other in others)] = json.loads(
            data.memo[key]
        )
        return peers.Gap(
            size=data.analysis.q / voters / p,
            detail=[
                say("Its answers were compared with those of the largest group."),
                by_chance(p),
            ],
            rows=[row for trial, (row, _) in own.replies.items() if theirs[trial]],
        )

    return list(peers.judge(cells, sample, gap)), e_values


def _in_step(own: Sample, others: Sequence[Sample]) -> tuple[stats.Replies, stats.Replies]:
    """A reply counts only beside others from the same run of the collector."""
    ours: dict[int, list[stats.Picks]] = {trial: [] for trial in range(own.design.trials)}
    theirs: dict[int, list[stats.Picks]] = {trial: [] for trial in ours}
    for trial, (row, picks) in own.replies.items():
        same_trial = (other.replies[trial] for other in others if trial in other.replies)
        if beside := [their for reply, their in same_trial if reply.sitting == row.sitting]:
            turns = range(POOLED * trial, POOLED * trial + min(POOLED, len(beside)))
            ours[trial], theirs[trial] = [picks], [beside[turn % len(beside)] for turn in turns]
    return ours, theirs


def _unless_little_was_seen(finding: Finding, cell: Cell) -> Finding:
    if design := cell.context.waves:
        too_many = sequential.unanswered_beside(cell, cell.others, design).too_many
    else:
        too_many = panel.unanswered_beside(cell, cell.others).too_many
    if too_many or (
        design and finding.n < panel.ENOUGH * max(design.required, len(cell.whole.rows))
    ):
        why = TOO_MANY if too_many else sequential.TOO_FEW
        return finding._replace(status="inconclusive", detail=[why, *finding.detail[1:]])
    return finding


def _with_evidence(finding: Finding, cell: Cell, majority: Sequence[Cell]) -> Finding:
    majority = [peer for peer in majority if peer is not cell]
    # Sorted, since publishing changes the order of the relays.
    rows = sorted((row for peer in majority for row in peer.whole.rows), key=lambda row: row.text)
    if not (design := cell.context.waves):
        return finding._replace(exhibits=exhibits_for(cell, rows))
    ours = list(_sample(cell, design).replies.values())
    theirs = (picks for peer in majority for _, picks in _sample(peer, design).replies.values())
    share = stats.estimate_share([picks for _, picks in ours], sorted(theirs))
    standing_out = [ours[place][0] for place in share.standing_out]
    finding = finding._replace(
        evidence=cite(standing_out) or finding.evidence,
        exhibits=exhibits_for(cell, rows, standing_out),
    )
    # Replies that the test never saw may be part of the share.
    if sequential.unanswered_beside(cell, cell.others, design).too_many:
        return finding
    detail = [*finding.detail, sequential.share_unlike(share.estimate, share.low, share.high)]
    return finding._replace(detail=detail, effect=share.estimate, low=share.low, high=share.high)


# The next requests


def wanted(data: RoundData) -> Iterator[batches.Wanted]:
    """The next batch, for every peer that can still be asked."""
    collected = data.collected
    among_peers = (cell for cell in data.cells(panel.WORKLOAD) if cell.context.against_peers)
    for cells in _by_target(among_peers):
        if not (design := cells[0].context.waves):
            continue
        question, left_out = design.questions[0].id, _too_slow(cells) | collected.stopped.keys()
        going = [cell.arm for cell in cells if cell.arm.key not in left_out]
        ends = (batches.planned_trials(c.arm, collected.plan.probes, design) for c in cells)
        done = max(end[question] for end in ends)
        # Those that the cap stopped go on later. If that is in the next run, they need the others.
        capped = [cell.arm for cell in cells if collected.stop_kinds.get(cell.arm.key) == "cap"]
        batch = next((each for each in stats.batches(design.trials) if each.stop > done), None)
        if batch and (not done or len(going) > max(1, len(capped))):
            is_required = batch.start < design.required
            yield from (
                batches.Wanted(arm.key, question, batch, is_required) for arm in going + capped
            )


def _too_slow(cells: Sequence[Cell]) -> set[str]:
    """The keys of the arms that have kept the others waiting for too long."""
    # By batch and run, and then by arm: when each request left and ended.
    times: dict[tuple[str, int], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        for row in cell.whole.rows:
            sent = datetime.fromisoformat(row.sent_at).timestamp()
            times[row.item, row.sitting][cell.arm.key] += [sent, sent + (row.seconds or 0)]
    late: dict[str, float] = defaultdict(float)
    usual_total = 0.0
    for by_arm in times.values():
        start, ends = min(map(min, by_arm.values())), {k: max(own) for k, own in by_arm.items()}
        # The second fastest at least, since one relay may answer every request with an error.
        usual_end = max(median_low(ends.values()), sorted(ends.values())[:2][-1])
        usual_total += usual_end - start
        for key, end in ends.items():
            late[key] += max(end - usual_end, 0)
    patience = max(PATIENCE_S, PATIENCE_RATIO * usual_total)
    return {key for key, seconds in late.items() if seconds > patience}
