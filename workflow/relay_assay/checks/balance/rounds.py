"""Some relays book their charges late, so one round's drop may pay for an earlier round."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from relay_assay.checks.balance.describe import BALANCE, BalanceRow
from relay_assay.checks.balance.method import TOO_LITTLE
from relay_assay.judging.findings import FINDINGS, FindingRow, amended
from relay_assay.judging.tables import Tables
from relay_assay.messages import say

# How long after a round began its charges may still be booked.
LATE = pd.Timedelta(hours=2)


class Arrears(NamedTuple):
    """What a relay's rounds just before this one left unpaid."""

    usd: float = 0.0
    # Whether one of them was charged far too little, as when the ledger has stalled.
    stalled: bool = False


def across(tables: Tables) -> Tables:
    arrears = _arrears(tables.rows(BALANCE))

    def amend(finding: FindingRow) -> FindingRow:
        if not _may_be_arrears(finding, arrears.get((finding.round, finding.relay), Arrears())):
            return finding
        late = say("The rounds just before it were not fully charged, so this may be their money.")
        return replace(finding, status="inconclusive", detail=[*finding.detail, late])

    return Tables({FINDINGS: amended(tables[FINDINGS], "balance", amend)})


def _may_be_arrears(finding: FindingRow, arrears: Arrears) -> bool:
    if arrears.usd <= 0 or finding.status not in ("flag", "pass"):
        return False
    assert finding.effect is not None and finding.low is not None and finding.high is not None
    tolerance, beyond_tolerance = finding.high - finding.effect, finding.low
    if arrears.usd <= tolerance:
        return False
    return beyond_tolerance <= arrears.usd if finding.status == "flag" else arrears.stalled


def _arrears(bills: Sequence[BalanceRow]) -> dict[tuple[str, str], Arrears]:
    """By round and relay. A cost that a reply states, or that a log has by id, cannot be late."""
    by_relay = defaultdict(list)
    for bill in bills:
        if bill.started and bill.basis not in ("stated", "log"):
            by_relay[bill.relay].append((pd.Timestamp(bill.started), bill))

    found = {}
    for relay, own in by_relay.items():
        own.sort(key=lambda timed: timed[0])
        for index, (started, bill) in enumerate(own):
            first = bisect_right(own, started - LATE, key=lambda timed: timed[0])
            earlier = [other for _, other in own[first:index]]
            found[bill.round, relay] = Arrears(
                usd=sum(other.usage_usd - (other.deducted_usd or 0.0) for other in earlier),
                stalled=any(
                    other.deducted_usd < TOO_LITTLE * other.usage_usd
                    for other in earlier
                    if other.deducted_usd is not None
                ),
            )
    return found
