"""What monitoring watches: each check, and three measures of service, all in one form."""

from typing import Any

import pandas as pd

from relay_assay import checks
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.columns import CELL_COLUMNS
from relay_assay.analyse.over_time.timeline import without_offline_rounds
from relay_assay.analyse.over_time.tracks import deductions
from relay_assay.checks import cache
from relay_assay.checks.balance import BALANCE
from relay_assay.checks.dilution import DILUTION, PEER_EVIDENCE
from relay_assay.judging.findings import CONCLUSIVE, FINDINGS
from relay_assay.judging.tables import Table, Tables, where
from relay_assay.stats.detector import MARGIN, Readings, rate_bound

# The tables that are read.
SOURCES: tuple[Table[Any], ...] = (ARMS, FINDINGS, DILUTION, PEER_EVIDENCE, BALANCE, cache.ASPECTS)
# No check can have one of these names, since they hold a space.
OUTAGE, FAILURES, CACHE_MISSES = "no answer", "failed requests", "cache misses"
# The check that must run again to retest a measure. Any round tests the other two.
MEASURED_BY = {CACHE_MISSES: "cache"}
SERIES = ["relay", "target", "measure"]
# A round's allowance of false alerts is shared in these proportions, with 1 for any other measure.
# Evidence of a small share is what comes slowest and costs most.
WEIGHTS = {"dilution": 5}


def readings(tables: Tables) -> pd.DataFrame:
    """A row for each round, relay, target and measure, with the fields of `Readings`."""
    arms = where(tables[ARMS], role="relay")
    parts = [_checks(tables), _cache_misses(tables), *_delivery(tables, arms)]
    types = dict.fromkeys([*CELL_COLUMNS, "measure"], object)
    types |= {name: bool if name in ("read", "flagged") else float for name in Readings._fields}
    rows = pd.concat([part.reindex(columns=list(types)).astype(types) for part in parts])
    return rows[rows["relay"].isin(set(arms["relay"]))].reset_index(drop=True)


def _checks(tables: Tables) -> pd.DataFrame:
    found = tables[FINDINGS]
    found = found[~found["check"].isin([n for n, c in checks.registry().items() if c.describes])]
    rows = found[CELL_COLUMNS].assign(
        measure=found["check"],
        read=found["status"].isin(CONCLUSIVE),
        flagged=found["status"] == "flag",
        size=found["effect"].astype(float),
        low=found["low"].astype(float),
    )
    # An excess in dollars depends on what the round bought, so it is taken as a share of the usage.
    bills = deductions(tables).assign(measure="balance").rename(columns={"value": "size"})
    rows.loc[rows["measure"] == "balance", ["size", "low"]] = float("nan")

    # Rounds that share a stored reference are not independent, and have no e-value.
    live = where(tables[ARMS], role="official")[["round", "target"]].drop_duplicates()
    tests = tables[DILUTION].merge(live).assign(measure="dilution")
    by_peers = tables[PEER_EVIDENCE].assign(measure="dilution").rename(columns={"share": "size"})

    key = [*CELL_COLUMNS, "measure"]
    rows = rows.set_index(key).assign(e_value=float("nan"))
    for part, names in (
        (bills, ["size", "low"]),
        (tests, ["e_value"]),
        (by_peers, ["e_value", "size", "low"]),
    ):
        rows.update(part.set_index(key)[names].astype(float))
    return rows.reset_index().assign(
        # An e-value counts whatever the status is, since leaving some out would bias the rest.
        read=lambda rows: rows["read"] | rows["e_value"].notna(),
        # A size with no interval is a count.
        low=lambda rows: rows["low"].fillna(rows["size"]),
        size=lambda rows: rows["size"].clip(lower=0),
    )


def _rate(rows: pd.DataFrame, k: pd.Series, n: pd.Series, usual: Any = 0) -> pd.DataFrame:
    """`k` bad outcomes in `n`. They are flagged if surely over `MARGIN` above the usual rate."""
    events, trials = (counts.fillna(0).astype(float) for counts in (k, n))
    low = rate_bound(events.to_numpy(), trials.to_numpy()) - usual
    size = (events / trials - usual).clip(lower=0)
    return rows[CELL_COLUMNS].assign(read=size.notna(), flagged=low > MARGIN, size=size, low=low)


def _cache_misses(tables: Tables) -> pd.DataFrame:
    """The `cache` check flags only a cache that has lost most of its hits."""
    rows = where(tables[cache.ASPECTS], aspect=cache.HITS)
    official = rows["official_k"].astype(float) / rows["official_n"].astype(float)
    return _rate(rows, rows["k"], rows["n"], official).assign(measure=CACHE_MISSES)


def _delivery(tables: Tables, arms: pd.DataFrame) -> list[pd.DataFrame]:
    arms = without_offline_rounds(tables, arms)
    was_asked, answered = arms["requests"] > 0, arms["delivered"] > 0
    outage = arms[CELL_COLUMNS].assign(read=was_asked, flagged=was_asked & ~answered)
    failures = _rate(arms, arms["first_tries_failed"] * answered, arms["first_tries"] * answered)
    return [outage.assign(measure=OUTAGE), failures.assign(measure=FAILURES)]
