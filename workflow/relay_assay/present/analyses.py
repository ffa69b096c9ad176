"""All that the paper draws on: the primary analysis, its variants, and the power simulation."""

import csv
from dataclasses import dataclass

from relay_assay.present.results import Results, Row, distinct
from relay_assay.study.study import Study

# A monitoring study has hundreds of rounds; the paper draws the latest.
SHOWN_ROUNDS = 4


def shown_rounds(rows: list[Row]) -> list[str]:
    return distinct(rows, "round")[-SHOWN_ROUNDS:]


def shown(rows: list[Row]) -> list[Row]:
    rounds = shown_rounds(rows)
    return [row for row in rows if row["round"] in rounds]


def _cell(finding: Row) -> tuple[str, str, str, str]:
    return finding["check"], finding["relay"], finding["target"], finding["round"]


@dataclass(frozen=True)
class Analyses:
    primary: Results
    variants: dict[str, Results]
    power: list[Row]
    # Of the token surplus.
    threshold: int

    @classmethod
    def read(cls, study: Study) -> "Analyses":
        folder = study.results
        with (folder / "power.csv").open(encoding="utf-8", newline="") as file:
            power: list[Row] = [
                row | {"share": float(row["share"]), "power": float(row["power"])}
                for row in csv.DictReader(file)
            ]
        variants = {
            name: Results.read(folder / "variants" / name) for name in study.config.variants
        }
        return cls(Results.read(folder), variants, power, study.config.analysis.surplus_tokens)

    def survival(self) -> dict[tuple[str, str, str, str], list[str]]:
        """Each finding that any analysis flags: its status in the primary, then in each variant."""
        varied = {row["check"] for variant in self.variants.values() for row in variant.findings}
        rounds = shown_rounds(self.primary.findings)
        analyses = [
            {_cell(row): row["status"] for row in results.findings}
            for results in (self.primary, *self.variants.values())
        ]
        flagged = {cell for found in analyses for cell, status in found.items() if status == "flag"}
        return {
            cell: [found.get(cell, "skipped") for found in analyses]
            for cell in sorted(flagged)
            if cell[0] in varied and cell[3] in rounds
        }
