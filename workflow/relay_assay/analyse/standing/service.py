"""Each relay's success rate, latency and errors over 7 and 30 days."""

from typing import Annotated

import pandas as pd

from relay_assay.analyse.over_time.timeline import without_offline_rounds
from relay_assay.analyse.standing.history import MONTH, WEEK, History, RelayName, TargetName
from relay_assay.checks import speed
from relay_assay.judging.tables import SHARE, Row, Table


class ServiceRow(Row):
    """Each relay's delivery over 7 and 30 days. Each time is the median of the rounds' figures."""

    relay: RelayName
    days: Annotated[int, "The length of the window.", "days"]
    rounds: Annotated[int, "The number of rounds in the window."]
    requests: Annotated[int, "Requests that should have been answered."]
    success: Annotated[float | None, "The share that was answered, as a mean over rounds.", SHARE]
    seconds_p50: Annotated[float | None, "The median time to a complete reply.", "seconds"]
    seconds_p95: Annotated[float | None, "The 95th percentile of that time.", "seconds"]
    ttft_p50: Annotated[float | None, "The median time to a stream's first text.", "seconds"]
    tokens_per_second: Annotated[float | None, "The median speed of a stream.", "tokens a second"]


class FailureRow(Row):
    """Each relay's failed requests over 30 days, with the most common kind first."""

    relay: RelayName
    kind: Annotated[str, "The kind of failure."]
    n: Annotated[int, "The number of requests that failed in this way."]


class OutageRow(Row):
    """Each model for which a relay answered nothing in its newest round."""

    relay: RelayName
    target: TargetName
    since: Annotated[str, "The first round of the outage."]


OUTAGES = Table("outages", OutageRow)
SERVICE = Table("service", ServiceRow)
FAILURES = Table("failures", FailureRow)
_TIMINGS = ["seconds_p50", "seconds_p95", "ttft_p50", "tokens_per_second"]


def service(history: History, deliveries: pd.DataFrame) -> list[ServiceRow]:
    return [*window(history, deliveries, WEEK), *window(history, deliveries, MONTH)]


def window(history: History, deliveries: pd.DataFrame, days: int) -> list[ServiceRow]:
    # Every round has the same weight. A relay that is down is sent only one request, so an outage
    # would hardly show if all requests were pooled.
    groups = history.for_target(deliveries[deliveries["age"] < days]).groupby("relay")
    by_relay = (
        groups[_TIMINGS]
        .median()
        .assign(
            rounds=groups["round"].nunique(),
            requests=groups["requests"].sum(),
            success=groups["success"].mean(),
        )
        .reindex(history.offers["relay"].unique())
        .fillna({"rounds": 0, "requests": 0})
    )
    frame = by_relay.rename_axis("relay").reset_index().assign(days=days)
    return SERVICE.rows(SERVICE.frame(frame))


def failures(history: History) -> pd.DataFrame:
    errors = without_offline_rounds(history.tables, history.frame(speed.ERRORS, MONTH))
    totals = errors.groupby(["relay", "kind"], sort=False)["n"].sum()
    return FAILURES.frame(totals.sort_values(ascending=False, kind="stable").reset_index())


def outages(history: History, deliveries: pd.DataFrame) -> pd.DataFrame:
    offer = ["relay", "target"]
    newest_first = deliveries.merge(history.offers[offer]).sort_values("age")
    ongoing = newest_first[newest_first.groupby(offer)["delivered"].cumsum() == 0]
    first = ongoing.drop_duplicates(offer, keep="last")
    return OUTAGES.frame(first.assign(since=first["round"]))
