"""The current result of each check for each relay: its open flag, or else its latest finding."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, get_args

import numpy as np

from relay_assay import checks
from relay_assay.analyse.aspects import differing_aspects
from relay_assay.analyse.standing.alerts import replay
from relay_assay.analyse.standing.history import MONTH, OFFERS, WEEK, History
from relay_assay.checks.dilution import SUMMED
from relay_assay.judging.check import Severity
from relay_assay.judging.findings import CONCLUSIVE, FINDINGS, FindingRow, Status
from relay_assay.judging.peers import PEER_GROUPS
from relay_assay.judging.tables import CellKey, Table, Tables
from relay_assay.messages import Message, say
from relay_assay.study.study import is_timestamped

# A flag counts as repeated if it comes in this share of a week's rounds, even with passes between.
RECURRING_SHARE = 0.25


class OutcomeRow(FindingRow):
    """For each relay, target and check: the open flag, or else the latest finding."""

    latest_round: Annotated[str, "The round of the latest finding."]
    latest_status: Annotated[Status, "The status of the latest finding."]
    latest_detail: Annotated[list[Message], "The latest finding, in words."]
    repeated: Annotated[bool, "Whether the check has flagged repeatedly, without clearing since."]
    summed: Annotated[bool, "Whether it is a flag only because the rounds, taken together, differ."]
    flags: Annotated[int, "The number of rounds in the last 30 days in which the check flagged."]
    conclusive: Annotated[int, "The number of rounds in those days in which it flagged or passed."]
    severity: Annotated[Severity | None, "For a flag: `high`, `medium` or `low`."] = None
    harm: Annotated[list[Message], "For a flag: what it means for customers."]

    @property
    def key(self) -> tuple[CellKey, str]:
        """Identifies the finding that is shown."""
        return self.cell, self.check

    @property
    def is_expired(self) -> bool:
        """A pass of more than 30 days ago says nothing about the relay today."""
        return self.status == "pass" and not self.conclusive


OUTCOMES = Table("outcomes", OutcomeRow)
OPEN_FLAGS = Table("open_flags", OutcomeRow, "The flags among the outcomes, most severe first.")


def judged_findings(history: History) -> list[FindingRow]:
    """All findings, oldest first, except those of checks that only measure."""
    measuring = {name for name, check in checks.registry().items() if check.describes}
    return [row for row in FINDINGS.rows(history.frame(FINDINGS)) if row.check not in measuring]


def outcomes(history: History, findings: Iterable[FindingRow]) -> list[OutcomeRow]:
    offers = OFFERS.rows(history.offers)
    offered = {(offer.relay, target) for offer in offers for target in (offer.target, "")}
    series = defaultdict(list)
    for finding in findings:
        # A target that the relay did not sell in its last round has no effect on its standing.
        if (finding.relay, finding.target) in offered:
            series[finding.relay, finding.target, finding.check].append(finding)

    strongest = _strongest_rounds(history)
    rows = [_outcome(own, history.ages, strongest.get(key)) for key, own in series.items()]
    return _with_severity_and_harm(rows, history.tables)


def _outcome(
    findings: Sequence[FindingRow], ages: Mapping[str, float], strongest_round: str | None
) -> OutcomeRow:
    """`findings` are those of one relay, target and check, oldest first."""
    # Only a pass closes a flag. It stays open if the check cannot run, or if time passes.
    conclusive = [finding for finding in findings if finding.status in CONCLUSIVE]
    flags = [finding for finding in conclusive if finding.status == "flag"]
    repeated = len(flags) > 1 and _is_repeated(conclusive, ages)
    is_open = repeated or (bool(flags) and conclusive[-1].status == "flag")
    summed = strongest_round is not None and not is_open

    shown = latest = findings[-1]
    if is_open:
        shown = flags[-1]
    elif summed:
        shown = _as_summed_flag(next(row for row in findings if row.round == strongest_round))
    return OutcomeRow(
        **vars(shown),
        latest_round=latest.round,
        latest_status=latest.status,
        latest_detail=latest.detail,
        repeated=repeated,
        summed=summed,
        flags=sum(ages[finding.round] < MONTH for finding in flags),
        conclusive=sum(ages[finding.round] < MONTH for finding in conclusive),
        harm=[],
    )


def _is_repeated(conclusive: Sequence[FindingRow], ages: Mapping[str, float]) -> bool:
    """Whether a flag followed another flag, or flags came often within one week.

    Two passes in a row close what came before, unless flags are still frequent in the last week.
    """

    def frequent_in_week_before(age: float) -> bool:
        week = [row.status for row in conclusive if age <= ages[row.round] < age + WEEK]
        return week.count("flag") >= max(2, RECURRING_SHARE * len(week))

    if frequent_in_week_before(0):
        return True
    for earlier, later in reversed(list(pairwise(conclusive))):
        if earlier.status == later.status:
            return later.status == "flag"
        if later.status == "flag" and frequent_in_week_before(ages[later.round]):
            return True
    return False


def _strongest_rounds(history: History) -> dict[tuple[str, str, str], str]:
    """Where the rounds of `dilution` together show a difference: the round with the largest e-value
    in the last 30 days.

    Their product must have crossed its threshold, and have grown in those days. In monitoring, an
    honest past shrinks that product without limit, so a fault that has alerted counts too.
    """
    is_monitored = any(map(is_timestamped, history.starts.index)) and len(history.tables[SUMMED])
    watches = replay(history.tables, history.false_alert_rounds) if is_monitored else []
    known = {
        (each.relay, each.target) for each in watches if each.known and each.measure == "dilution"
    }
    all_rounds = history.frame(SUMMED)
    series = all_rounds.groupby(["relay", "target"])
    # A single round has nothing to add up, and its own finding has already judged its evidence.
    has_crossed = series["crossed"].any() & (series["round"].nunique() > 1)
    strongest = {}
    for (relay, target), recent in history.frame(SUMMED, MONTH).groupby(["relay", "target"]):
        is_growing = np.log(recent["e_value"].clip(1e-300)).sum() > 0
        if (has_crossed[relay, target] and is_growing) or (relay, target) in known:
            strongest[relay, target, "dilution"] = recent["round"][recent["e_value"].idxmax()]
    return strongest


def _as_summed_flag(finding: FindingRow) -> FindingRow:
    """The flag has no effect size, because one round's estimate is not that of all rounds."""
    detail = [say("The rounds so far, taken together, do show a difference.")]
    if finding.status == "flag":
        detail += finding.detail
    return replace(finding, status="flag", detail=detail, effect=None, low=None, high=None)


def _with_severity_and_harm(rows: Iterable[OutcomeRow], tables: Tables) -> list[OutcomeRow]:
    breaks_clients = {
        (aspect.cell, check)
        for check, aspect in differing_aspects(tables)
        if aspect.impact == "breaks"
    }
    against_peers = {(row.cell, row.check) for row in tables.rows(PEER_GROUPS)}

    def described(flag: OutcomeRow) -> OutcomeRow:
        advice = checks.get(flag.check).advice
        if flag.key in against_peers:
            harm = say("It differs from most other relays. No official API was asked.")
        elif advice.harm_if_negative and flag.effect is not None and flag.effect < 0:
            harm = advice.harm_if_negative
        else:
            harm = advice.harm
        severity = "high" if flag.key in breaks_clients else advice.severity
        return replace(flag, severity=severity, harm=[harm])

    return [described(row) if row.status == "flag" else row for row in rows]


def open_flags(rows: Iterable[OutcomeRow]) -> list[OutcomeRow]:
    """The most severe come first."""
    flags = (row for row in rows if row.status == "flag")
    return sorted(flags, key=lambda flag: get_args(Severity).index(flag.severity))
