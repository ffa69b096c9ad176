"""One round, from its parsed replies to its findings."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd

from relay_assay import checks
from relay_assay.analyse import flow
from relay_assay.analyse.arms import ARMS, arms_table
from relay_assay.analyse.corrections import (
    CORRECTED,
    CORRECTIONS,
    CorrectedFindingRow,
    CorrectionRow,
    apply_in_turn,
    corrected,
)
from relay_assay.analyse.marking import labels_of, mark_round
from relay_assay.analyse.over_time.tallies import TALLIES, tallies
from relay_assay.analyse.own_methods import METHODS, method_rows
from relay_assay.analyse.recorded import recorded
from relay_assay.analyse.selection import recount_banks
from relay_assay.checks.accuracy.scores import SCORED, score_round
from relay_assay.collect.journal import Journal
from relay_assay.collect.parsed import load_round
from relay_assay.collect.plan import Plan
from relay_assay.collect.responses import Collected
from relay_assay.errors import AssayError
from relay_assay.judging.cells import RoundData
from relay_assay.judging.findings import FINDINGS, FindingRow, Status
from relay_assay.judging.tables import CellKey, Row, Table, Tables
from relay_assay.questions import review
from relay_assay.study.config import Analysis
from relay_assay.study.corrections import Correction
from relay_assay.study.study import Study, user_table
from relay_assay.study.typed_balances import TypedBalance, read_typed_balances


class ItemRow(Row):
    """The replies that need a reviewer's label."""

    task: Annotated[review.Task, "Whether the reviewer judges an `answer` or screens `content`."]
    prompt: Annotated[str, "What the model was asked."]
    reference: Annotated[str, "What the reviewer compares the reply with."]
    reply: Annotated[str, "The reply to label."]

    @property
    def item(self) -> review.Item:
        return review.Item(self.task, self.prompt, self.reference, self.reply)


class MemoRow(Row):
    """The results that the main analysis cached in `RoundData.memo`, for the variants to reuse."""

    key: Annotated[str, "A hash of the calculation's inputs."]
    value: Annotated[str, "The calculation's result, as JSON."]


ITEMS = Table("items", ItemRow)
MEMO = Table("memo", MemoRow)

# By cell and check.
type _Statuses = dict[tuple[CellKey, str], Status]


def round_data(
    study: Study, collected: Collected, analysis: Analysis, selection: Path | None = None
) -> RoundData:
    """A round with all that the user added later: corrections, labels and typed balances."""
    balances = _typed_balances(study, collected.plan)
    corrections = study.config.corrections if analysis.corrections else []
    collected = corrected(collected, corrections)
    official_texts: set[str] = set()
    if selection:
        official_texts = set(pd.read_parquet(selection, columns=["text"])["text"].dropna())
        if corrections:
            collected = recount_banks(collected, corrections, pd.read_parquet(selection))
    usd_rates = {name.upper(): rate for name, rate in study.config.currencies.items()}
    return RoundData(
        collected,
        analysis,
        labels_of(study),
        balances,
        usd_rates,
        official_texts,
        folder=study.data,
    )


def _typed_balances(study: Study, plan: Plan) -> dict[str, TypedBalance]:
    """This round's rows of `balances.csv`, by relay."""
    path = user_table(study.data, "balances")
    if not path.exists():
        return {}
    relays = {arm.name for arm in plan.arms}
    balances = {}
    for (round, relay), balance in read_typed_balances(path).items():
        if not Journal(study.journals, round).sealed_path.exists():
            study.round(round)  # raises an error if there is no such round
        if round == plan.name:
            if relay not in relays:
                raise AssayError(f"{path}: round {round} has no relay '{relay}'")
            balances[relay] = balance
    return balances


def judge(data: RoundData, only: Collection[str] | None = None) -> Tables:
    """Run the round's checks, or `only` some of them."""
    plan = data.collected.plan
    tables = Tables({ARMS: arms_table(data)})
    findings: list[FindingRow] = []
    to_review: set[review.Item] = set()
    for name in checks.every():
        if name not in plan.checks or (only is not None and name not in only):
            continue
        check = checks.get(name)
        judgement = check.judge(data)
        findings += [finding.row(plan.name, name, check.concern) for finding in judgement.findings]
        tables |= judgement.tables
        to_review.update(judgement.review)
    tables[FINDINGS] = FINDINGS.frame(sorted(findings, key=lambda finding: finding.cell))
    if only is None:
        tables[TALLIES] = TALLIES.frame(tallies(data, tables))
    tables[ITEMS] = ITEMS.frame(
        ItemRow(task=item.task, prompt=item.prompt, reference=item.reference, reply=item.reply)
        for item in sorted(to_review)
    )
    return tables


def judge_round(
    study: Study,
    round: str,
    responses: Path,
    plan: Path,
    selection: Path,
    judged: Path,
    scored: Path,
) -> None:
    collected = load_round(plan, responses)
    mark_round(study, collected, judged.with_name(flow.UNMARKED))
    data = round_data(study, collected, study.config.analysis, selection)
    # A dropped question is in neither bank.
    scores = data.once(score_round).values()
    kept = (score for score in scores if score.primary or score.alternative)
    SCORED.frame(kept).to_parquet(scored, compression="zstd", index=False)
    tables = judge(data)
    tables |= recorded(data)
    tables |= _effects_of_corrections(replace(data, collected=collected), study.config.corrections)
    tables[METHODS] = METHODS.frame(method_rows(study, data))
    tables[MEMO] = MEMO.frame(MemoRow(key=key, value=value) for key, value in data.memo.items())
    tables.save(judged)


def memo_of(judged: Path) -> dict[str, str]:
    return {row.key: row.value for row in Tables.load([MEMO], judged).rows(MEMO)}


def _effects_of_corrections(data: RoundData, corrections: Sequence[Correction]) -> Tables:
    """Apply the corrections to the round one by one, and record each status that changes."""
    applied: list[CorrectionRow] = []
    changed: list[CorrectedFindingRow] = []
    previous = data.collected
    # For each group of checks, its statuses after the last correction that could affect it.
    latest: dict[tuple[str, ...], _Statuses] = {}
    for step in apply_in_turn(previous, corrections):
        applied += [
            CorrectionRow(number=step.number, change=change, reason=step.correction.reason)
            for change in step.changes
        ]
        affected = _affected_checks(step.correction)
        before = latest.get(affected) or _statuses(replace(data, collected=previous), affected)
        after = _statuses(replace(data, collected=step.collected), affected)
        changed += [
            CorrectedFindingRow(
                correction=step.number,
                round=cell.round,
                relay=cell.relay,
                target=cell.target,
                check=check,
                before=before[cell, check],
                after=status,
            )
            for (cell, check), status in after.items()
            if status != before[cell, check]
        ]
        latest[affected], previous = after, step.collected
    return Tables({CORRECTIONS: CORRECTIONS.frame(applied), CORRECTED: CORRECTED.frame(changed)})


def _affected_checks(correction: Correction) -> tuple[str, ...]:
    """A question affects the checks that use a bank or a panel. A price affects the others."""
    is_question = correction.question is not None
    return tuple(
        name for name, check in checks.registry().items() if bool(check.needs) == is_question
    )


def _statuses(data: RoundData, only: Collection[str]) -> _Statuses:
    return {(row.cell, row.check): row.status for row in judge(data, only).rows(FINDINGS)}
