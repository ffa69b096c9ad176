"""What a round keeps for the tests of change: how often each outcome came, item by item."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Literal

from relay_assay.checks import surplus
from relay_assay.checks.accuracy.tables import QUESTIONS, QuestionRow
from relay_assay.checks.dilution import batches, panel
from relay_assay.collect.plan import PREFLIGHT
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.recurring import recurring_texts
from relay_assay.judging.tables import CellKey, CellRow, Table, Tables
from relay_assay.questions.pick_lists import PICKS
from relay_assay.study.config import Analysis

Outcome = Literal["hit", "answer", "input_tokens", "delivered"]
# By item and outcome, how often it came. An outcome is text, because this is stored as JSON.
type Tally = Mapping[str, Mapping[str, int]]

# Other checks send requests that are meant to fail, or that differ from arm to arm.
_EVERYDAY = (*surplus.WORKLOADS, batches.WORKLOAD)


class TallyRow(CellRow):
    """One kind of outcome in one cell, and in the official arm beside it."""

    protocol: Annotated[str, "The protocol of both arms."]
    outcome: Annotated[Outcome, "What is counted."]
    own: Annotated[Tally, "The relay's counts."]
    official: Annotated[Tally, "The official arm's counts. Empty if it was not asked in the round."]


TALLIES = Table("tallies", TallyRow)


def tallies(data: RoundData, judged: Tables) -> Iterator[TallyRow]:
    questions = defaultdict(list)
    for row in judged.rows(QUESTIONS):
        questions[row.cell].append(row)
    set_aside = recurring_texts(data, panel.WORKLOAD)

    for cell in data.cells(PREFLIGHT, *_EVERYDAY):
        sides = (cell.rows, cell.official)
        found: dict[Outcome, Sequence[Tally]] = {
            "delivered": [_deliveries(rows) for rows in (cell.whole.rows, cell.whole.official)],
            "input_tokens": [_input_tokens(rows) for rows in sides],
            "answer": [_answers(cell, rows, set_aside) for rows in sides],
            "hit": _hits(questions[CellKey(**cell.key)], data.analysis),
        }
        # A stored reference is the same in every round, so it cannot show that the model changed.
        is_live = cell.has_official and not cell.context.reference
        for outcome, (own, official) in found.items():
            if own or (official and is_live):
                yield TallyRow(
                    **cell.key,
                    protocol=cell.arm.endpoint.protocol,
                    outcome=outcome,
                    own=own,
                    official=official if is_live else {},
                )


def _tally(outcomes: Iterable[tuple[str, str | int | None]]) -> Tally:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for (item, outcome), times in Counter(outcomes).items():
        counts[item][str(outcome)] = times
    return dict(counts)


def _deliveries(rows: Sequence[Response]) -> Tally:
    return _tally(("", int(row.delivered)) for row in rows if not row.lost)


def _input_tokens(rows: Sequence[Response]) -> Tally:
    counted = (row for row in rows if row.delivered and row.input_tokens)
    return _tally((row.request_hash, row.input_tokens) for row in counted)


def _answers(cell: Cell, rows: Sequence[Response], set_aside: panel.SetAside) -> Tally:
    if cell.context.panel:
        asked = [row for row in rows if row.workload == panel.WORKLOAD]
        given = panel.answers(cell.context.panel.questions, asked, set_aside)
        return {prompt: Counter(answers) for prompt, answers in given.items()}
    if not (design := cell.context.waves):
        return {}
    in_batches = batches.answers((row for row in rows if row.workload == batches.WORKLOAD), design)
    answered = ((prompt, trial, answer) for prompt, trial, answer in in_batches if answer)
    if not design.is_list:
        return _tally((prompt, answer) for prompt, _, answer in answered)
    # The test of changes needs independent answers, so each reply gives only one of its picks.
    return _tally(
        (f"{prompt}/{trial % PICKS}", batches.picks_of(answer)[trial % PICKS])
        for prompt, trial, answer in answered
    )


def _hits(questions: Sequence[QuestionRow], analysis: Analysis) -> list[Tally]:
    """The trials as the accuracy test counts them."""
    own: dict[str, Mapping[str, int]] = {}
    official: dict[str, Mapping[str, int]] = {}
    for row in questions:
        if row.pending or not (row.primary if analysis.bank == "primary" else row.alternative):
            continue
        for tally, hits, n, refusals in (
            (own, row.hits, row.n, row.refusals),
            (official, row.official_hits, row.official_n, row.official_refusals),
        ):
            if counted := n - (refusals if analysis.refusals == "omit" else 0):
                tally[row.question] = {"1": hits, "0": counted - hits}
    return [own, official]
