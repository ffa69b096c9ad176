"""Power: how often the accuracy and dilution tests would catch a substituted share."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from relay_assay.analyse.corrections import corrected
from relay_assay.analyse.results import read_results
from relay_assay.analyse.selection import rates_of
from relay_assay.checks.accuracy import ACCURACY
from relay_assay.checks.accuracy.method import Counting, hits_by_question, thresholds
from relay_assay.checks.accuracy.scores import SCORED
from relay_assay.checks.accuracy.tables import AccuracyRow
from relay_assay.checks.dilution.tables import DILUTION, DilutionRow
from relay_assay.collect.parsed import load_round
from relay_assay.judging.cells import RoundData
from relay_assay.judging.tables import SHARE, Row, Table, Tables, where
from relay_assay.stats import accuracy, dilution
from relay_assay.stats.exact import Rate
from relay_assay.study.relays import CONTROL, OFFICIAL
from relay_assay.study.study import Study

SHARES = (0.0, 0.02, 0.05, 0.1, 0.15, 0.25, 0.5, 0.75, 1.0)

Test = Literal["accuracy", "dilution", "published"]
Answers = Literal["selection", "holdout", "pilot"]
# The stage of `scored.parquet` that holds a substitute's answers.
_STAGES: dict[Answers, str] = {"selection": "prevalidation", "holdout": "holdout"}


class PowerRow(Row):
    """How often each test would flag a relay that sends a share of its requests to a substitute."""

    target: Annotated[str, "The model that the relay sells."]
    substitute: Annotated[str, "The model that stands in for it."]
    test: Annotated[
        Test,
        "`accuracy` or `dilution`. `published` is the accuracy test by the design of Wu et al.,"
        " which holds the official total fixed; it is only for comparing with their table.",
    ]
    answers: Annotated[
        Answers, "The substitute's answers: from the `selection`, `holdout` or `pilot`."
    ]
    requests: Annotated[int, "The relay's requests."]
    share: Annotated[float, "The substituted share.", SHARE]
    power: Annotated[float, "The chance that such a cell is flagged, with p in place of q.", SHARE]


POWER = Table("power", PowerRow)


def simulate(
    study: Study, results: Path, scored: Path, plans: list[Path], power: Path, saved: Path
) -> None:
    """Each target's power, from the first round that ran the check."""
    tables, trials = read_results(results), pd.read_parquet(scored)
    # The control comes first, so that its protocol is the one whose trials are pooled.
    cells = tables[ACCURACY].sort_values("relay", key=lambda name: name != CONTROL, kind="stable")
    first_banks = ACCURACY.rows(cells.drop_duplicates("target"))
    first_panels = DILUTION.rows(tables[DILUTION].drop_duplicates("target"))

    rows: list[PowerRow] = []
    for entry, plan in zip(study.rounds, plans, strict=True):
        banks = [cell for cell in first_banks if cell.round == entry.name]
        panels = [cell for cell in first_panels if cell.round == entry.name]
        if banks or panels:
            collected = corrected(load_round(plan), study.config.corrections)
            data = RoundData(collected, study.config.analysis)
            rows += [row for cell in banks for row in accuracy_power(cell, trials, data)]
            rows += [row for cell in panels for row in dilution_power(cell, data)]
    frame = POWER.frame(rows)
    POWER.write(frame, power)
    Tables({POWER: frame}).save(saved)


def accuracy_power(cell: AccuracyRow, trials: pd.DataFrame, data: RoundData) -> Iterator[PowerRow]:
    """The target's hit rates are pooled from the official arm and the control of that round."""
    bank, limits = data.contexts[cell.target].bank, thresholds(data.analysis)
    assert bank
    official, control = (_rates(name, cell, trials, data) for name in (OFFICIAL, CONTROL))
    selection = trials[trials["stage"] != "round"]

    for answers, substitute in product(_STAGES, bank.substitutes):
        substitute_hits = rates_of(bank, selection, _STAGES[answers], substitute)
        ids = [
            q for q in getattr(bank, data.analysis.bank) if q in official and substitute_hits[q][1]
        ]
        if not ids:
            continue
        official_counts, control_counts, substitute_counts = (
            np.array([rates.get(q, (0, 0)) for q in ids])
            for rates in (official, control, substitute_hits)
        )
        target_rates = _hit_rates(official_counts + control_counts)
        substitute_rates = _hit_rates(substitute_counts)

        powers: dict[tuple[Test, float], float] = {}
        for share in SHARES:
            mixed = (1 - share) * target_rates + share * substitute_rates
            powers["accuracy", share] = accuracy.power(target_rates, mixed, cell.trials, limits)
        # The published design draws the relay's other trials from a second official collection.
        if answers == "selection" and control_counts[:, 1].all():
            hits, n = official_counts.sum(axis=0).tolist()
            for share in SHARES:
                mixed = (1 - share) * _hit_rates(control_counts) + share * substitute_rates
                powers["published", share] = accuracy.published_power(
                    (hits, n), mixed, cell.trials, limits
                )
        for (test, share), power in powers.items():
            yield PowerRow(
                target=cell.target,
                substitute=substitute,
                test=test,
                answers=answers,
                requests=cell.trials * len(ids),
                share=share,
                power=power,
            )


def _rates(name: str, cell: AccuracyRow, trials: pd.DataFrame, data: RoundData) -> dict[str, Rate]:
    """The named arm's counts by question, in the cell's round and over the cell's protocol."""
    arm_trials = where(trials, stage="round", round=cell.round, target=cell.target)
    protocols = where(arm_trials, relay=cell.relay)["protocol"]
    arm_trials = where(arm_trials, relay=name)
    # The official API may not speak that protocol.
    if (same_protocol := arm_trials["protocol"].isin(protocols)).any():
        arm_trials = arm_trials[same_protocol]
    return hits_by_question(
        SCORED.rows(arm_trials), Counting(data.analysis.bank, data.analysis.refusals)
    )


def _hit_rates(counts: accuracy.Counts) -> accuracy.Floats:
    return counts[:, 0] / counts[:, 1]


def dilution_power(cell: DilutionRow, data: RoundData) -> Iterator[PowerRow]:
    """A forecast from the pilot, for an official arm as large as that cell's was."""
    frozen = data.contexts[cell.target].panel
    if frozen is None:  # the sequential test has no pilot to forecast from
        return
    panel, multiple = dilution.Panel.from_dict(frozen.design), cell.official_requests / cell.planned
    for substitute, share in product(panel.substitutes, SHARES[1:]):
        yield PowerRow(
            target=cell.target,
            substitute=substitute,
            test="dilution",
            answers="pilot",
            requests=panel.requests,
            share=share,
            power=dilution.expected_power(
                panel, share, substitute, alpha=data.analysis.q, multiple=multiple
            ),
        )
