"""A study's result tables, as the analysis left them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relay_assay.checks import NAMES
from relay_assay.study.relays import CONTROL

Row = dict[str, Any]


@dataclass(frozen=True)
class Results:
    # As in findings.csv, but `detail` is a list of messages and `evidence` a list of ids.
    findings: list[Row]
    tables: dict[str, list[Row]]

    @classmethod
    def read(cls, folder: Path) -> "Results":
        return cls(**json.loads((folder / "results.json").read_bytes()))

    def table(self, name: str, **equal: object) -> list[Row]:
        return where(self.tables.get(name, []), **equal)

    def found(self, **equal: object) -> list[Row]:
        return where(self.findings, **equal)

    @property
    def rounds(self) -> list[str]:
        return distinct(self.table("arms"), "round")

    @property
    def checks(self) -> list[str]:
        """Those that ran, in the registry's order."""
        ran = distinct(self.findings, "check")
        return [name for name in NAMES if name in ran]

    @property
    def targets(self) -> list[str]:
        return distinct(self.table("arms"), "target")

    @property
    def relays(self) -> list[str]:
        """In order of name, without the control."""
        return sorted(distinct(self.table("arms", role="relay"), "relay"))

    @property
    def judged_arms(self) -> list[str]:
        return self.relays + [CONTROL] * bool(self.table("arms", role="control"))

    @property
    def simulated(self) -> bool:
        return any(row["simulated"] for row in self.table("arms"))


def where(rows: list[Row], **equal: object) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in equal.items())]


def distinct(rows: list[Row], column: str) -> list[Any]:
    return list(dict.fromkeys(row[column] for row in rows))
