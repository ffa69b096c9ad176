"""With no official arm: each relay's counts against the median of the other relays."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

from relay_assay.checks import surplus
from relay_assay.checks.metering import output_counts
from relay_assay.checks.metering.input_counts import describe_surplus, ladder_series
from relay_assay.checks.metering.ladder import RELATIVE_TOLERANCE, RUNG_COUNT, WORKLOAD, Rung
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits, peers
from relay_assay.judging.aspects import REPEATED
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.exhibits import Exhibit
from relay_assay.judging.findings import Finding
from relay_assay.messages import Message, say


class _Sample(NamedTuple):
    """One relay's counts."""

    ladder: surplus.InputCounts
    # The output count of each answer that recurs and is always counted about the same.
    outputs: dict[str, float]


def with_peer_findings(findings: Sequence[Finding], data: RoundData) -> list[Finding]:
    """Where relays are compared as peers, that finding replaces the relay's own, unless a flag."""
    gap = partial(_gap, data.analysis.surplus_tokens)
    peer_findings = {
        (finding.relay, finding.target): finding
        for finding in peers.judge(data.cells(WORKLOAD), _sample, gap)
    }
    merged = []
    for own in findings:
        among_peers = peer_findings.get((own.relay, own.target))
        if among_peers and own.status == "flag":
            # What no official API does stays a flag, however many relays do it.
            detail = [*own.detail, *among_peers.detail]
            merged.append(
                own._replace(detail=detail, group=among_peers.group, vote=among_peers.vote)
            )
        else:
            merged.append(among_peers or own)
    return merged


def _sample(cell: Cell) -> _Sample | None:
    ladder = surplus.input_counts(cell)
    if len(ladder.inputs) <= RUNG_COUNT / 2:
        return None
    stable = output_counts.stable_counts(ladder.rows, min_replies=REPEATED + 1)
    return _Sample(ladder, {text: median(counts) for text, counts in stable.items()})


def _gap(tolerance: int, own: _Sample, others: Sequence[_Sample], voters: int) -> peers.Gap:
    """The largest difference from the others' counts, in units of its tolerance."""
    step = max(sample.ladder.step for sample in (own, *others))
    rungs, differences = _input_differences(own, others, tolerance + step - 1)
    # An input count must be off on two rungs, so the second largest difference counts. The zeros
    # give a result where fewer than two rungs can be compared.
    differences = sorted(differences + [0.0] * REPEATED)
    above, below = differences[-REPEATED], -differences[REPEATED - 1]
    by_length = sorted(rungs, key=lambda rung: rung.official)
    detail = describe_surplus(by_length) if above >= 1 else []
    # What to show, each to be made only if this gap decides a flag.
    shown: list[Callable[[], Exhibit]] = (
        [partial(ladder_series, by_length, "peers")] if detail else []
    )

    for answer, usual in surplus.usual_counts([other.outputs for other in others]).items():
        if answer not in own.outputs:
            continue
        difference = (own.outputs[answer] - usual) / output_counts.tolerance(usual, step)
        above, below = max(above, difference), max(below, -difference)
        if difference >= 1:
            detail.append(
                say(
                    "An answer that they count as {usual:g} output tokens is counted as {own:g}.",
                    usual=usual,
                    own=own.outputs[answer],
                )
            )
            shown.append(partial(_same_answer, detail[-1], answer, own, others))

    rows = [rung.row for rung in sorted(rungs, key=lambda rung: not rung.too_high)]
    if above < 1 <= below:
        return peers.Gap(below, [surplus.fewer_note()], "pass", rows=rows)
    return peers.Gap(
        max(above, below), detail, rows=rows, exhibits=lambda: [make() for make in shown]
    )


def _same_answer(title: Message, answer: str, own: _Sample, others: Sequence[_Sample]) -> Exhibit:
    def with_answer(samples: Sequence[_Sample]) -> list[Response]:
        return [row for sample in samples for row in sample.ladder.rows if row.text == answer]

    probes = own.ladder.cell.probes
    theirs = sorted(with_answer(others), key=output_counts.visible_tokens)
    row, _ = exhibits.best_example(with_answer([own]), theirs, probes)
    usual, readings = theirs[(len(theirs) - 1) // 2], output_counts.SAME_ANSWER.readings
    return exhibits.pair(title, probes, row, usual, readings, repeat=exhibits.until_seen(row))


def _input_differences(
    own: _Sample, others: Sequence[_Sample], tolerance: int
) -> tuple[list[Rung], list[float]]:
    """The rungs, with the others' median as the official count, and each one's difference."""
    usual_counts = surplus.usual_counts([other.ladder.inputs for other in others])
    rungs, differences = [], []
    for row in own.ladder.rows:
        if row.request_hash in usual_counts:
            usual, count = round(usual_counts[row.request_hash]), row.input_tokens or 0
            difference = (count - usual) / max(tolerance, RELATIVE_TOLERANCE * usual)
            differences.append(difference)
            rungs.append(Rung(row, official=usual, relay=count, too_high=difference >= 1))
    return rungs, differences
