"""As much of the judged rounds as the standing needs. A long history is mostly detail."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from relay_assay import checks
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.results import across_rounds
from relay_assay.analyse.standing.history import History
from relay_assay.checks import cache
from relay_assay.checks.accuracy.tables import QUESTIONS
from relay_assay.checks.content.tables import MATCHES
from relay_assay.checks.metering.ladder import LADDER
from relay_assay.checks.surplus import SURPLUS
from relay_assay.judging.aspects import AspectTable
from relay_assay.judging.findings import FINDINGS
from relay_assay.judging.tables import Table, Tables, where


def _is_detail(table: Table[Any]) -> bool:
    """Whether its rows only explain the findings of their own round."""
    # True cost uses the cache's aspects of 30 days.
    is_aspects = isinstance(table, AspectTable) and table is not cache.ASPECTS
    return is_aspects or table in (QUESTIONS, MATCHES, LADDER, SURPLUS)


def read_rounds(judged: Mapping[str, Path]) -> Tables:
    """The details of a check are read only for the rounds of its latest findings and flags."""
    check_of = {table: name for name, check in checks.registry().items() for table in check.tables}
    whole = [table for table in check_of if not _is_detail(table)]
    tables = across_rounds(Tables.load([FINDINGS, ARMS, *whole], *judged.values()))

    series = ["relay", "target", "check"]
    findings = History(tables).aged(tables[FINDINGS][[*series, "round", "status"]])
    candidates = findings, where(findings, status="flag")
    shown = pd.concat(rows.drop_duplicates(series, keep="last") for rows in candidates)
    for table in filter(_is_detail, check_of):
        rounds = set(where(shown, check=check_of[table])["round"])
        tables |= Tables.load([table], *(path for name, path in judged.items() if name in rounds))
    return tables
