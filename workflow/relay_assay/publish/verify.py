"""Recomputing a bundle's tables from its own responses, and comparing them with those it ships."""

import hashlib
import json
import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relay_assay.analyse import flow
from relay_assay.analyse.columns import CELL_COLUMNS
from relay_assay.analyse.registration.record import PlanRecord
from relay_assay.analyse.results import read_results
from relay_assay.checks.accuracy.scores import SCORED
from relay_assay.errors import AssayError
from relay_assay.judging.findings import CONCLUSIVE
from relay_assay.judging.tables import Tables
from relay_assay.publish.own_methods import stored_methods, with_code
from relay_assay.stats.dilution.analysis import FIT_LEVEL
from relay_assay.study.config import StudyConfig
from relay_assay.study.study import Study
from relay_assay.study.yamlfile import read_yaml
from relay_assay.user_files import read_limited

FORMAT = 4
CHECKSUMS = "SHA256SUMS"
# Other builds of the numerical libraries may differ in the last digits.
TOLERANCE = 1e-6
# Formats 1 and 2 have a wrong power, intervals that are too narrow, and passes that no test could
# have failed. These tables are computed from those.
LAST_WITH_ERRORS = 2
CORRECTED_TABLES = ("power.csv", "summary/*", "planted/*", "concerns.csv", "market_model.csv")


class Checked(NamedTuple):
    name: str
    # Where it differs, if it does.
    difference: str | None = None
    # Whether that is because a later release corrected the result.
    corrected: bool = False
    # Whether it comes from the authors' own code, which was not run.
    taken_as_given: bool = False


class PlanReport(NamedTuple):
    """What the bundle's record says of the study's plan, as computed again."""

    tables: Tables
    # The hashes that the registrations in the bundle no longer give, since a name was withheld.
    unconfirmed: list[str]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def recompute(bundle: Path, scratch: Path, run_code: bool = False) -> Study:
    """The ordinary analysis, run in `scratch` on the bundle's inputs alone."""
    config = read_yaml(bundle / "config" / "study.yaml", StudyConfig)
    study = Study("study", scratch, config, [], runs_scorers=False)
    shutil.copytree(bundle / "config", study.config_dir)
    shutil.copytree(bundle / "inputs", study.data)
    responses = pq.read_table(bundle / "responses.parquet")
    for entry in study.rounds:
        plan = flow.path(study, flow.PLAN, entry.name)
        plan.parent.mkdir(parents=True)
        shutil.copyfile(bundle / "inputs" / "rounds" / f"{entry.name}.json", plan)
        round_responses = responses.filter(pc.field("round") == entry.name)
        pq.write_table(round_responses, flow.path(study, flow.RESPONSES, entry.name))
    # Format 1 has only the bank's counts of these replies.
    shipped, selection = study.data / "selection.parquet", flow.path(study, flow.SELECTION)
    selection.parent.mkdir(parents=True, exist_ok=True)
    trials = pd.read_parquet(shipped) if shipped.exists() else SCORED.frame()
    SCORED.frame(trials.reindex(columns=SCORED.columns)).to_parquet(selection, index=False)
    flow.run(with_code(study) if run_code else study, "judge", "summary")
    return study


def tables_in(folder: Path) -> list[Path]:
    patterns = ["findings.csv", "scored.parquet", "power.csv", "tables/*.csv", "summary/*.csv"]
    patterns += ("planted/*.csv", "variants/**/*.csv")
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    return sorted(path.relative_to(folder) for path in paths)


def _same(first: str, second: str) -> bool:
    try:
        return first == second or all(
            a == b or math.isclose(float(a), float(b), rel_tol=TOLERANCE, abs_tol=1e-12)
            for a, b in zip(first.split(" "), second.split(" "), strict=True)
        )
    except ValueError:
        return False


def _read(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path).astype("string").fillna("")
    return pd.read_csv(path, dtype=str, na_filter=False)


def _first_difference(shipped: pd.DataFrame, computed: pd.DataFrame) -> str | None:
    if list(shipped.columns) != list(computed.columns):
        return "row 1"
    pairs = zip_longest(shipped.to_numpy().tolist(), computed.to_numpy().tolist())
    for number, (one, other) in enumerate(pairs, 2):
        if not (one and other and all(map(_same, one, other))):
            return f"row {number}"
    return None


def _compare(table: Path, bundle: Path, results: Path, version: int) -> Checked:
    """An older bundle is compared only on its own columns, and later corrections are allowed."""
    name, older, has_errors = table.as_posix(), version < FORMAT, version <= LAST_WITH_ERRORS
    if not (bundle / table).exists():
        return Checked(name, "it is missing")
    if not (results / table).exists():
        return Checked(
            name, "the analysis makes no such table", has_errors and _was_corrected(table)
        )
    try:
        shipped, computed = _read(bundle / table), _read(results / table)
    except ValueError:
        return Checked(name, "it cannot be read")
    if not older:
        return Checked(name, _first_difference(shipped, computed))

    # The wording may change, and so may the choice of requests to cite.
    shipped = shipped.drop(columns=["detail", "evidence", "meaning"], errors="ignore")
    computed = computed.filter(shipped.columns)
    if table.name == "numbers.csv":  # a release may add numbers
        computed = computed[computed["name"].isin(shipped["name"])]
    if table.name == "dilution_rounds.csv":  # it had no rows for peers
        computed = computed.merge(shipped.filter(CELL_COLUMNS))
    if table.name == "dilution.csv":
        shipped, computed = map(_without_arbitrary_values, (shipped, computed))
    if not (difference := _first_difference(shipped, computed)):
        return Checked(name)
    if not has_errors:
        return Checked(name, difference)
    if _was_corrected(table):
        return Checked(name, difference, corrected=True)
    if remaining := _first_difference(_with_corrections(shipped, computed), computed):
        return Checked(name, remaining)
    return Checked(name, difference, corrected=True)


def _without_arbitrary_values(cells: pd.DataFrame) -> pd.DataFrame:
    """A good fit's p-value depends on the number of draws, and a share of 0 fits any substitute."""
    numbers = cells.reindex(columns=["fit_p", "share"]).apply(pd.to_numeric, errors="coerce")
    arbitrary = {"fit_p": numbers["fit_p"] > FIT_LEVEL, "substitute": numbers["share"] == 0}
    return cells.mask(pd.DataFrame(arbitrary).reindex_like(cells).eq(True), "")


def _was_corrected(table: Path) -> bool:
    return any(table.match(pattern) for pattern in CORRECTED_TABLES)


def _with_corrections(shipped: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
    """The shipped table with today's intervals, and without the results that were withdrawn."""
    if shipped.shape != computed.shape:
        return shipped
    shipped = shipped.assign(**computed.filter(["low", "high"]))
    if "status" in shipped:
        withdrawn = shipped["status"].isin(CONCLUSIVE) & ~computed["status"].isin(CONCLUSIVE)
        shipped[withdrawn] = computed[withdrawn]
    if {"check", "status"} <= set(shipped):
        # However many content matches a cell had, it was inconclusive until they were reviewed.
        awaited_review = (shipped["check"] == "content") & (shipped["status"] == "inconclusive")
        shipped.loc[awaited_review & (computed["status"] == "flag"), "status"] = "flag"
    return shipped


def _altered_files(bundle: Path) -> Iterator[str]:
    for line in read_limited(bundle / CHECKSUMS).decode().splitlines():
        checksum, file = line.split("  ", 1)
        if not (bundle / file).is_file() or sha256(bundle / file) != checksum:
            yield file


def _check_plan(study: Study, on_plan: Callable[[PlanReport], None]) -> Iterator[Checked]:
    record, unconfirmed = PlanRecord.in_bundle(study), []
    for number, (each, hash) in enumerate(zip(record.registrations, record.hashes, strict=True), 1):
        if each.hash != hash and record.withheld:
            unconfirmed.append(hash)
        else:
            difference = None if each.hash == hash else "its content does not give its hash"
            yield Checked(f"registration {number}", difference)
    on_plan(PlanReport(read_results(flow.path(study, flow.RESULTS)), unconfirmed))


def verify(
    bundle: Path,
    on_plan: Callable[[PlanReport], None] = lambda report: None,
    run_code: bool = False,
) -> Iterator[Checked]:
    """Check the checksums, each table, and the hash of each registration."""
    if not bundle.exists():
        raise AssayError(f"{bundle} does not exist. `snakemake publish` writes a study's bundle")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if zipfile.is_zipfile(bundle):
            shutil.unpack_archive(bundle, scratch / "bundle", "zip")
            bundle = next((scratch / "bundle").iterdir(), scratch)
        if not (bundle / CHECKSUMS).exists():
            raise AssayError(f"this is no bundle: it has no {CHECKSUMS}")
        yield Checked(CHECKSUMS, ", ".join(_altered_files(bundle)) or None)
        version = json.loads(read_limited(bundle / "bundle.json"))["format"]
        if version not in range(1, FORMAT + 1):
            raise AssayError("the bundle has a format that needs a newer relay-assay")

        with stored_methods(bundle, run_code) as taken:
            study = recompute(bundle, scratch / "work", run_code)
        results, older = study.results, version < FORMAT
        tables = set(tables_in(bundle))
        if not older:
            tables.update(tables_in(results))
        for table in sorted(tables):
            if table.stem in taken.tables and not (results / table).exists():
                yield Checked(table.as_posix(), taken_as_given=True)
            else:
                yield _compare(table, bundle, results, version)
        yield from (Checked(name, taken_as_given=True) for name in taken.results)
        yield from _check_plan(study, on_plan)
