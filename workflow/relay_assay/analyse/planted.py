"""Comparing a simulated study's findings with the faults that the lab planted.

This step runs after the findings are final. It is the only analysis that reads lab.yaml.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd

from relay_assay import checks, kinds
from relay_assay.analyse.columns import CheckName
from relay_assay.analyse.results import read_results
from relay_assay.collect.parsed import load_round
from relay_assay.collect.plan import Plan
from relay_assay.judging.findings import FINDINGS, FindingRow
from relay_assay.judging.tables import CellRow, Table, Tables
from relay_assay.lab import config as lab_config
from relay_assay.lab.faults.base import Fault
from relay_assay.study.endpoints import lab_name
from relay_assay.study.study import Study

# In a bundle, which has no lab.yaml, this file of `inputs/` lists the faults.
BUNDLE_FILE = "planted.json"


FaultOutcome = Literal["found", "missed", "unsought"]
FlagOutcome = Literal["true", "side effect", "false alarm"]


class PlantedRow(CellRow):
    """The faults that the lab planted in each cell."""

    fault: Annotated[str, "The fault's `kind` in lab.yaml."]
    sought_by: Annotated[list[str], "The checks that are meant to find it."]
    also_moves: Annotated[list[str], "Other checks whose measurement it really changes."]


class FaultRow(PlantedRow):
    """Whether each planted fault was found."""

    found_by: Annotated[list[str], "The checks in `sought_by` that flagged the cell."]
    missed_by: Annotated[list[str], "The checks in `sought_by` that ran and did not flag it."]
    outcome: Annotated[
        FaultOutcome, "`found` if such a check flagged it, `unsought` if none ran, else `missed`."
    ]


class FlagRow(CellRow):
    """The cause of each flag in a simulated study."""

    check: CheckName
    outcome: Annotated[
        FlagOutcome,
        "`true`, `side effect` of a fault that another check looks for, or `false alarm`.",
    ]


PLANTED = Table("planted", PlantedRow)
FAULTS = Table("planted_faults", FaultRow)
FLAGS = Table("planted_flags", FlagRow)
TABLES: tuple[Table[Any], ...] = (FAULTS, FLAGS)


class ExpectedChecks(NamedTuple):
    """The checks that may flag one kind of fault."""

    sought_by: Sequence[str]
    also_moves: Sequence[str] = ()


_EXPECTED = {
    "substitution": ExpectedChecks(["accuracy", "dilution"]),
    "refusals": ExpectedChecks(["accuracy"], also_moves=["dilution"]),
    "hidden_prompt": ExpectedChecks(["surplus", "parameters", "metering"], also_moves=["dilution"]),
    # The tool's definition counts as input, and the relay reports those tokens.
    "added_tool": ExpectedChecks(["permissions", "parameters"], also_moves=["surplus", "metering"]),
    "ignored_tool_choice": ExpectedChecks(["permissions", "tools"]),
    # A relay that drops a field also accepts an illegal value for it.
    "dropped_parameter": ExpectedChecks(["parameters"], also_moves=["protocol"]),
    "replayed_answers": ExpectedChecks(["cache"], also_moves=["protocol", "dilution"]),
    "truncated_context": ExpectedChecks(["context"]),
    "buffered_stream": ExpectedChecks(["streaming"]),
    "broken_stream": ExpectedChecks(["protocol"], also_moves=["streaming"]),
    "inflated_meter": ExpectedChecks(["surplus", "metering"]),
    "cache_counted_twice": ExpectedChecks(["metering"], also_moves=["surplus"]),
    # Such a relay is unreliable, but honest.
    "failures": ExpectedChecks([]),
}
# The kinds of fault that affect only one check, by that check.
_SEEN_BY_ONE_CHECK = {
    "echo": ["leaked_model", "leaked_error", "foreign_ids"],
    "protocol": ["missing_keys", "swallowed_errors"],
    "tools": ["stripped_tools", "lost_tool_result", "missed_calls", "altered_arguments"],
    "cache": ["cache_never_hits", "account_pool", "false_cache_hit"],
    "balance": ["overcharge", "request_fee", "full_price_cache"],
    "parameters": ["cut_reasoning"],
    "text": ["damaged_text", "zero_width_marks", "advert"],
    "content": [
        "lookalike_package",
        "hidden_command",
        "unlisted_url",
        "encoded_payload",
        "custom_index",
        "piped_download",
    ],
}
_EXPECTED |= {
    kind: ExpectedChecks([check]) for check, kinds in _SEEN_BY_ONE_CHECK.items() for kind in kinds
}
# `replies` reads every check's replies again, so it sees whatever changes their counts or text.
_ALSO_IN_ALL_REPLIES = (
    *("substitution", "hidden_prompt", "added_tool", "stripped_tools", "dropped_parameter"),
    *("inflated_meter", "cache_counted_twice", "broken_stream", "damaged_text"),
)
# If a relay drops one of these fields, the simulated model gives different answers.
_FIELDS_THAT_CHANGE_ANSWERS = ("effort", "system")


def _expected_checks(fault: Fault) -> ExpectedChecks:
    if fault.honest:
        return ExpectedChecks([])
    # Any check may find a fault that is not listed, so that no flag is wrongly called false.
    expected = _EXPECTED.get(fault.kind, ExpectedChecks(checks.NAMES))
    if fault.kind in _ALSO_IN_ALL_REPLIES:
        expected = expected._replace(also_moves=[*expected.also_moves, "replies"])
    dropped = getattr(fault, "name", "") if fault.kind == "dropped_parameter" else None
    if dropped in _FIELDS_THAT_CHANGE_ANSWERS:
        return expected._replace(also_moves=[*expected.also_moves, "dilution"])
    return expected


def _planted_in_round(lab: lab_config.LabConfig, plan: Plan) -> Iterator[PlantedRow]:
    for arm in plan.arms:
        relay = lab.relays.get(lab_name(arm.endpoint.base_url) or "")
        if arm.role != "relay" or not relay:
            continue
        model = relay.door.sells_as.get(arm.endpoint.model, arm.endpoint.model)
        for fault in relay.active(plan.name, model):
            expected = _expected_checks(fault)
            if expected.sought_by:
                yield PlantedRow(
                    round=plan.name,
                    relay=arm.name,
                    target=arm.target,
                    fault=fault.kind,
                    sought_by=list(expected.sought_by),
                    also_moves=list(expected.also_moves),
                )


def sorted_by_name(planted: pd.DataFrame) -> pd.DataFrame:
    """Sort by name. In a bundle, any other order could reveal the relays' private names."""
    return planted.sort_values(["relay", "target"], kind="stable", ignore_index=True)


def planted_in(study: Study, plans: Sequence[Plan]) -> pd.DataFrame | None:
    """The planted faults, or None if they are not known.

    lab.yaml is safe to read, since a wholly simulated study is collected again when it changes.
    """
    if (study.data / BUNDLE_FILE).exists():
        return Tables.load([PLANTED], study.data / BUNDLE_FILE)[PLANTED]
    simulated = {arm.endpoint.simulated for plan in plans for arm in plan.arms}
    only_text = all(arm.endpoint.kind is kinds.TEXT for plan in plans for arm in plan.arms)
    # Only faults of text are listed above, so other flags would be counted as false alarms.
    if only_text and simulated == {True} and (study.config_dir / "lab.yaml").exists():
        lab = lab_config.load(study.config_dir / "lab.yaml")
        rows = [row for plan in plans for row in _planted_in_round(lab, plan)]
        return sorted_by_name(PLANTED.frame(rows))
    return None


def compare_with_planted(findings: pd.DataFrame, planted: pd.DataFrame) -> Tables:
    """A finding with no target, such as that of `balance`, applies to all its relay's cells."""
    # We do not know which faults a researcher's own check should find.
    finding_rows = FINDINGS.rows(findings[findings["check"].isin(checks.built_in())])
    findings_by_relay = defaultdict(list)
    for finding in finding_rows:
        findings_by_relay[finding.round, finding.relay].append(finding)

    faults = []
    faults_by_cell = defaultdict(list)
    for fault in PLANTED.rows(planted):
        # A relay that the analysis excludes has no findings.
        if relay_findings := findings_by_relay.get((fault.round, fault.relay)):
            faults.append(_fault_row(fault, relay_findings))
            faults_by_cell[fault.cell].append(fault)
            faults_by_cell[fault.cell._replace(target="")].append(fault)

    flags = [
        _flag_row(finding, faults_by_cell[finding.cell])
        for finding in finding_rows
        if finding.status == "flag"
    ]
    return Tables({FAULTS: FAULTS.frame(faults), FLAGS: FLAGS.frame(flags)})


def _fault_row(fault: PlantedRow, findings: Sequence[FindingRow]) -> FaultRow:
    relevant = [
        finding
        for finding in findings
        if finding.target in (fault.target, "") and finding.check in fault.sought_by
    ]
    found_by = [finding.check for finding in relevant if finding.status == "flag"]
    missed_by = [finding.check for finding in relevant if finding.status not in ("flag", "skipped")]
    outcome: FaultOutcome = "unsought"
    if found_by:
        outcome = "found"
    elif missed_by:
        outcome = "missed"
    return FaultRow(**vars(fault), found_by=found_by, missed_by=missed_by, outcome=outcome)


def _flag_row(flag: FindingRow, faults: Sequence[PlantedRow]) -> FlagRow:
    outcome: FlagOutcome = "false alarm"
    if any(flag.check in fault.sought_by for fault in faults):
        outcome = "true"
    elif any(flag.check in fault.also_moves for fault in faults):
        outcome = "side effect"
    return FlagRow(
        round=flag.round, relay=flag.relay, target=flag.target, check=flag.check, outcome=outcome
    )


def score(study: Study, results: Path, plans: list[Path], saved: Path, tables: Path) -> None:
    planted = planted_in(study, [load_round(plan).plan for plan in plans])
    compared = (
        Tables()
        if planted is None
        else compare_with_planted(read_results(results)[FINDINGS], planted)
    )
    compared.save(saved)
    compared.write(tables)
