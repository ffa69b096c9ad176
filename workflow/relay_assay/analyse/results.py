"""All rounds together: the findings, the tables that span rounds, and the variants."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from relay_assay import checks
from relay_assay.analyse import comparisons, flow, over_time, recorded, reviewing, verdict
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.corrections import CORRECTED, CORRECTIONS, listing
from relay_assay.analyse.over_time.tallies import TALLIES
from relay_assay.analyse.own_methods import METHODS
from relay_assay.analyse.registration import deviations
from relay_assay.analyse.registration.deviations import DEVIATIONS
from relay_assay.analyse.rounds import ITEMS, MEMO, judge, memo_of, round_data
from relay_assay.collect.parsed import load_round
from relay_assay.collect.responses import SCHEMA
from relay_assay.errors import AssayError
from relay_assay.judging.findings import FINDINGS
from relay_assay.judging.tables import Outdated, Table, Tables, distinct
from relay_assay.study.config import Analysis
from relay_assay.study.relays import CONTROL
from relay_assay.study.study import Study


def declared() -> list[Table[Any]]:
    """The findings, and every table of `tables/`."""
    own = [table for check in checks.registry().values() for table in check.tables]
    spanning = [*comparisons.TABLES, reviewing.REVIEW, METHODS, CORRECTIONS, CORRECTED]
    spanning += [*over_time.TABLES, *deviations.TABLES]
    tables: list[Table[Any]] = [FINDINGS, verdict.CONCERNS, ARMS, *recorded.TABLES, *own, *spanning]
    names = [*(table.name for table in tables), ITEMS.name, MEMO.name]
    for name in set(checks.every()) - set(checks.built_in()):
        for table in checks.get(name).tables:
            if names.count(table.name) > 1:
                raise AssayError(f"{name}.py: there is another table '{table.name}'; rename yours")
    return tables


def read_results(path: Path) -> Tables:
    return Tables.load(declared(), path)


def results_of(study: Study) -> Tables:
    """For the commands that run outside the workflow. `assay round` leaves the findings behind."""
    with suppress(FileNotFoundError, Outdated):
        results = read_results(flow.path(study, flow.RESULTS))
        has_all_rounds = set(flow.sealed_rounds(study)) <= set(results[ARMS]["round"])
        if has_all_rounds and set(results[FINDINGS]["check"]) <= set(checks.every()):
            return results
    flow.renew(study, "findings")
    return read_results(flow.path(study, flow.RESULTS))


def across_rounds(tables: Tables) -> Tables:
    """Lets each check add what it can say only of several rounds."""
    for name in distinct(tables[FINDINGS]["check"]):
        tables |= checks.get(name).across(tables)
    return tables


def joined(rounds: Iterable[Tables], analysis: Analysis) -> Tables:
    """Each table's rows over the rounds, and what can be said only of several rounds."""
    rounds = list(rounds)
    tables = Tables(
        (table, pd.concat([part[table] for part in rounds if table in part], ignore_index=True))
        for table in dict.fromkeys(table for part in rounds for table in part)
    )
    across_rounds(tables)
    tables |= comparisons.compare(tables, analysis)
    # A variant repeats only some checks, so it has no tallies and no timeline.
    if TALLIES in tables:
        tables |= over_time.follow(tables)
        del tables[TALLIES]
    tables[verdict.CONCERNS] = verdict.answers_by_round(tables)
    return tables


def _write(found: Tables, results: Path, findings: Path, tables: Path) -> None:
    found.pop(ITEMS, None)
    found.save(results)
    FINDINGS.write(found[FINDINGS], findings)
    Tables((table, found[table]) for table in found if table is not FINDINGS).write(tables)


def _concatenate(parts: Sequence[Path], path: Path, schema: object) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd") as file:
        for part in parts:
            for batch in pq.ParquetFile(part).iter_batches():
                file.write_batch(batch)


def join_replies(
    study: Study,
    parsed: list[Path],
    marked: list[Path],
    selection: Path,
    responses: Path,
    scored: Path,
) -> None:
    _concatenate(parsed, responses, SCHEMA)
    _concatenate([selection, *marked], scored, pq.read_schema(selection))


def combine(
    study: Study,
    judged: list[Path],
    parsed: list[Path],
    results: Path,
    findings: Path,
    tables: Path,
    sheet: Path,
    disputed: Path,
) -> None:
    _check_excluded(study, study.config.analysis, parsed)
    found = joined([Tables.load([*declared(), ITEMS, TALLIES], *judged)], study.config.analysis)
    found[CORRECTIONS] = listing(found[CORRECTIONS], study.config.corrections)
    found[CORRECTED] = found[CORRECTED].sort_values("correction", kind="stable", ignore_index=True)
    found[reviewing.REVIEW] = reviewing.write_sheets(study, found[ITEMS], sheet, disputed)
    found |= deviations.compare_with_plan(study)
    _write(found, results, findings, tables)
    # Unlike other tables it is written even when empty, since that is a result.
    DEVIATIONS.write(found[DEVIATIONS], tables / f"{DEVIATIONS.name}.csv")


def vary(
    study: Study,
    variant: str,
    responses: list[Path],
    plans: list[Path],
    judged: list[Path],
    selection: Path,
    results: Path,
    findings: Path,
    tables: Path,
) -> None:
    analysis = study.config.variant(variant)
    _check_excluded(study, analysis, responses)
    # A corrected price bears on checks that no other key of the analysis does.
    every = not analysis.corrections
    varying = [name for name, check in checks.registry().items() if check.varies or every]

    def again(plan: Path, rows: Path, main: Path) -> Tables:
        data = round_data(study, load_round(plan, rows), analysis, selection)
        return judge(replace(data, memo=memo_of(main)), varying)

    _write(joined(map(again, plans, responses, judged), analysis), results, findings, tables)


def _check_excluded(study: Study, analysis: Analysis, responses: Sequence[Path]) -> None:
    unknown = set(analysis.exclude) - {row.relay for row in study.relays} - {CONTROL}
    for path in responses if unknown else []:
        unknown -= set(pd.read_parquet(path, columns=["relay"])["relay"].unique())
    # A bundle has no relay table, and its study was checked.
    if unknown and study.relays:
        raise AssayError(f"exclude: no round of {study.name} has a relay '{min(unknown)}'")
