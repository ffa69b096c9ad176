"""What `assay round` has to say about one round and its retests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from relay_assay.analyse import flow
from relay_assay.analyse.arms import ARMS, ArmRow, round_starts
from relay_assay.analyse.standing.alerts import Watch, replay
from relay_assay.analyse.standing.readings import SOURCES
from relay_assay.judging.findings import FINDINGS, FindingRow
from relay_assay.judging.tables import Tables, where
from relay_assay.study.study import Study, retested_round

PRICES = ("input_price", "output_price", "cache_read_price", "cache_write_price", "request_price")


class Repriced(NamedTuple):
    """A listed price is on record, so its change needs no test."""

    old: ArmRow
    new: ArmRow


@dataclass(frozen=True)
class News:
    # New faults, and known ones that have grown.
    faults: list[Watch]
    repriced: list[Repriced]
    # Known faults that have shrunk or ended.
    eased: list[Watch]
    # Known faults of which there is nothing new to say.
    unchanged: list[Watch]
    # What may be a fault, but the evidence is not enough yet.
    suspected: list[Watch]
    to_retest: list[Watch]
    # The relays' rows in the round itself, and the findings of the round and its retests.
    arms: list[ArmRow]
    findings: list[FindingRow]
    # The targets whose official API was asked in the round, and answered nothing.
    without_official: list[str]

    @property
    def alerts(self) -> list[Watch | Repriced]:
        """All that a person should be told at once."""
        return [*self.faults, *self.repriced]

    @property
    def undecided(self) -> list[FindingRow]:
        """The checks that could have raised no alert, of the relays that answered."""
        answered = {arm.relay for arm in self.arms if arm.delivered}
        latest = {(row.relay, row.target, row.check): row for row in self.findings}
        undecided = (row for row in latest.values() if row.status == "inconclusive")
        return [row for row in undecided if row.relay in answered and not row.untestable]

    def finding(self, watch: Watch) -> FindingRow | None:
        """The latest flag behind it, or else its latest finding. A measure of service has none."""
        key = (watch.relay, watch.target, watch.measure)
        own = [row for row in self.findings if (row.relay, row.target, row.check) == key]
        return max(reversed(own), key=lambda row: row.status == "flag", default=None)


def news_of(study: Study, round: str) -> News:
    """Judge the sealed rounds that lack results, and give the news as it was after this one."""
    flow.renew(study, last="judge")
    judged = [flow.path(study, flow.JUDGED, name) for name in flow.sealed_rounds(study)]
    return news_in(Tables.load(SOURCES, *judged), round, study.config.monitor.false_alert_rounds)


def news_in(tables: Tables, round: str, rounds_per_false_alert: float) -> News:
    names = list(round_starts(tables[ARMS]).index)
    own = [name for name in names if retested_round(name) == round]
    # If nothing was sent in it, there is no news.
    so_far = names[: names.index(own[-1]) + 1] if own else []
    tables = Tables((table, rows[rows["round"].isin(so_far)]) for table, rows in tables.items())

    relays = where(tables[ARMS], role="relay")
    arms = ARMS.rows(where(relays, round=round))
    offered = {(arm.relay, target) for arm in arms for target in (arm.target, "")}
    watches = [w for w in replay(tables, rounds_per_false_alert) if (w.relay, w.target) in offered]
    findings = tables[FINDINGS]
    official = where(tables[ARMS], round=round, role="official")
    delivered = official.groupby("target")["delivered"].sum()
    return News(
        faults=[watch for watch in watches if watch.alert],
        repriced=list(_repriced(arms, relays, so_far[: -len(own)])),
        eased=[watch for watch in watches if watch.eased],
        unchanged=[watch for watch in watches if watch.known and not (watch.alert or watch.eased)],
        suspected=[watch for watch in watches if watch.suspected and not watch.alert],
        to_retest=[watch for watch in watches if watch.to_retest],
        arms=arms,
        findings=FINDINGS.rows(findings[findings["round"].isin(own)]),
        without_official=list(delivered.index[delivered == 0]),
    )


def _repriced(arms: list[ArmRow], relays: pd.DataFrame, earlier: list[str]) -> Iterator[Repriced]:
    places = relays["round"].map({name: place for place, name in enumerate(earlier)})
    in_order = relays.loc[places.dropna().sort_values().index]
    last = ARMS.rows(in_order.drop_duplicates(["relay", "target"], keep="last"))
    before = {(row.relay, row.target): row for row in last}
    for arm in arms:
        old = before.get((arm.relay, arm.target), arm)
        if any(getattr(old, price) != getattr(arm, price) for price in PRICES):
            yield Repriced(old, arm)
