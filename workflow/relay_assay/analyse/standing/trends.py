"""Each relay's measures in each period, and whether the last period is better than the first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import pandas as pd

from relay_assay.analyse.over_time.timeline import timeline
from relay_assay.analyse.standing import costs
from relay_assay.analyse.standing.history import History, PeriodNumber, RelayName, TargetName
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.analyse.verdict import is_cross_check
from relay_assay.judging.findings import CONCLUSIVE, FINDINGS
from relay_assay.judging.tables import Row, Table, Tables, distinct, where
from relay_assay.study.relays import CONTROL

Measure = Literal["true_cost", "price", "share", "flags", "success", "seconds"]
Direction = Literal["better", "worse", "mixed", "unclear"]

# A cost or a time has no interval, so it gets this margin on each side, as a share of its value.
COST_MARGIN, TIME_MARGIN = 0.02, 0.2
# Nobody notices a change in a reply's time of less than twice this.
SECONDS_MARGIN = 0.1

_OFFER = ["relay", "target"]
_POINT = [*_OFFER, "period"]


class _MeasureRow(Row):
    relay: RelayName
    target: TargetName
    measure: Annotated[
        Measure,
        "`true_cost` and listed `price`, as multiples of the official one; the `share` of answers"
        " from another model, which is 0 if no difference was found; the number of checks with"
        " `flags`; `success`; and the median `seconds` to a reply.",
    ]


class TrendRow(_MeasureRow):
    """Each measure of each model that a relay sells, in each period that has it."""

    period: PeriodNumber
    value: Annotated[float | None, "Empty for a difference whose share could not be estimated."]
    low: Annotated[float | None, "The lowest value that is not clearly different."]
    high: Annotated[float | None, "The highest such value."]
    flagged: Annotated[bool, "Whether a check flagged it, or the relay was down for a round."]


class DirectionRow(_MeasureRow):
    """For each measure that has two periods: how the last compares with the first."""

    direction: Annotated[Direction, "`better`, `worse`, `mixed`, or `unclear` if neither is shown."]
    newly_flagged: Annotated[list[str], "For `flags`: checks that passed first and flagged last."]
    cleared: Annotated[list[str], "For `flags`: checks that flagged first and passed last."]
    tested_later: Annotated[
        list[str], "For `flags`: checks that flag, but had no result in the first period."
    ]


TRENDS = Table("trends", TrendRow)
DIRECTIONS = Table("directions", DirectionRow)


def trends(history: History, open_flags: Sequence[OutcomeRow]) -> Tables:
    results, measured = _results(history, open_flags), timeline(history.tables)
    measured["period"] = measured["round"].map(history.periods)
    # By offer and check, a column for each period: 1 for a flag, 0 for a pass.
    states = results.groupby([*_OFFER, "check", "period"])["flagged"].max().astype(float).unstack()
    states = states.sort_index(axis="columns")
    parts = {
        "true_cost": _true_costs(history, measured),
        "price": _with_margin(_means(measured, "price"), COST_MARGIN / 4),
        "share": _shares(results),
        "flags": _flag_counts(states),
        "success": _success(measured),
        "seconds": _times(measured),
    }
    points = pd.concat(part.reset_index().assign(measure=name) for name, part in parts.items())
    points = points.merge(where(history.offers, role="relay")[_OFFER].drop_duplicates())
    frame = TRENDS.frame(points.sort_values([*_OFFER, "measure", "period"]))
    directions = DIRECTIONS.frame(_directions(frame, states, open_flags))
    return Tables({TRENDS: frame, DIRECTIONS: directions})


# The measures. Each function returns `value`, `low`, `high` and `flagged`, by offer and period.


def _results(history: History, open_flags: Sequence[OutcomeRow]) -> pd.DataFrame:
    """Every pass and flag, with a result on the account repeated for each model."""
    # A flag that only the rounds together show is in no round's findings.
    fields = [*_OFFER, "round", "check", "status", "effect", "low", "high"]
    summed = [{name: getattr(flag, name) for name in fields} for flag in open_flags if flag.summed]
    found = pd.concat([history.tables[FINDINGS][fields], FINDINGS.frame(summed)[fields]])
    found = found[found["status"].isin(CONCLUSIVE)]
    of_accounts = where(found, target="").drop(columns="target").merge(history.offers[_OFFER])
    found = pd.concat([found, of_accounts], ignore_index=True)
    periods = found["round"].map(history.periods)
    return found.assign(period=periods, flagged=found["status"].isin(["flag"]))


def _means(measured: pd.DataFrame, measure: str) -> pd.DataFrame:
    return where(measured, measure=measure).groupby(_POINT)[["value", "low", "high"]].mean()


def _with_margin(points: pd.DataFrame, share: float | pd.Series, more: float = 0) -> pd.DataFrame:
    value = points["value"]
    margin = value * share + more
    return points.assign(low=value - margin, high=value + margin, flagged=False)


def _true_costs(history: History, measured: pd.DataFrame) -> pd.DataFrame:
    points = pd.DataFrame(costs.by_period(history), columns=[*_POINT, "value"])
    # A balance is read to a few digits only, so an honest deduction varies within its tolerance.
    bills = _means(measured, "deduction").droplevel("target")
    tolerance = (bills["high"] - bills["value"]).groupby("relay").median()
    margin = COST_MARGIN + points["relay"].map(tolerance).astype(float).fillna(0)
    return _with_margin(points, margin).set_index(_POINT)


def _shares(results: pd.DataFrame) -> pd.DataFrame:
    rows = results[results["check"].isin(filter(is_cross_check, distinct(results["check"])))]
    flagged = rows.groupby(_POINT)["flagged"].max()
    estimates = where(rows, check="dilution")
    estimates = estimates.astype(dict.fromkeys(["effect", "low", "high"], "Float64"))
    # A period with a flag has the share of its flagged rounds, and never that of a pass.
    estimates = estimates.merge(flagged.reset_index()).rename(columns={"effect": "value"})
    points = estimates.groupby(_POINT)[["value", "low", "high"]].mean().reindex(flagged.index)
    return points.assign(value=points["value"].where(flagged, 0), flagged=flagged)


def _flag_counts(states: pd.DataFrame) -> pd.DataFrame:
    """A check with no result keeps its last one, or an outage would look like a recovery."""
    has_result = states.notna().groupby(_OFFER).any()
    counts = states.ffill(axis="columns").groupby(_OFFER).sum().where(has_result)
    value = counts.melt(ignore_index=False).set_index("period", append=True)["value"].dropna()
    return pd.DataFrame({"value": value, "low": value, "high": value, "flagged": value > 0})


def _success(measured: pd.DataFrame) -> pd.DataFrame:
    rounds = where(measured, measure="availability")
    # A relay that is down is sent only one request. That it was down is certain all the same.
    is_down = rounds["value"] == 0
    groups = rounds.assign(high=rounds["high"].mask(is_down, 0), flagged=is_down).groupby(_POINT)
    return groups.agg({"value": "mean", "low": "mean", "high": "mean", "flagged": "max"})


def _times(measured: pd.DataFrame) -> pd.DataFrame:
    """If the control's time moved as much, the cause is the model or the buyer's own network."""
    points = _with_margin(_means(measured, "seconds").reset_index(), TIME_MARGIN, SECONDS_MARGIN)
    control = where(points, relay=CONTROL).set_index(["target", "period"])["value"]
    usual = (control.groupby("target").transform("median") / control).rename("usual")
    scale = points.join(usual, on=["target", "period"])["usual"].fillna(1)
    low, high = points["low"] * scale.clip(upper=1), points["high"] * scale.clip(lower=1)
    return points.assign(low=low, high=high).set_index(_POINT)


# Better or worse


def _directions(
    points: pd.DataFrame, states: pd.DataFrame, open_flags: Sequence[OutcomeRow]
) -> Iterator[DirectionRow]:
    """A pass is no improvement while the flag before it is still open."""
    still_open = defaultdict(set)
    for flag in open_flags:
        still_open[flag.relay, flag.target].add(flag.check)
    # By offer: each check's first and last state, and the period of its first.
    ends = defaultdict(list)
    known = states.stack().dropna().rename("state").reset_index()
    columns = {"state": ["first", "last"], "period": ["first"]}
    for (relay, target, check), *own in known.groupby([*_OFFER, "check"]).agg(columns).itertuples():
        ends[relay, target].append((check, *own))

    series = points.groupby([*_OFFER, "measure"])
    for first, last in zip(TRENDS.rows(series.head(1)), TRENDS.rows(series.tail(1)), strict=True):
        if first.period == last.period:
            continue
        offer = last.relay, last.target
        is_open = still_open[offer] | still_open[last.relay, ""]
        checks = ends[offer] if last.measure == "flags" else []
        new = [check for check, was, now, _ in checks if now > was]
        cleared = [check for check, was, now, _ in checks if now < was and check not in is_open]
        worse, better = (bool(new), bool(cleared)) if checks else _compared(first, last)
        if last.measure == "share" and not last.flagged and any(map(is_cross_check, is_open)):
            better = False
        yield DirectionRow(
            relay=last.relay,
            target=last.target,
            measure=last.measure,
            direction=_DIRECTIONS[worse, better],
            newly_flagged=new,
            cleared=cleared,
            tested_later=[
                check for check, was, now, since in checks if was and now and since > first.period
            ],
        )


_DIRECTIONS: dict[tuple[bool, bool], Direction] = {
    (False, False): "unclear",
    (True, False): "worse",
    (False, True): "better",
    (True, True): "mixed",
}


def _compared(first: TrendRow, last: TrendRow) -> tuple[bool, bool]:
    """Whether the last point is clearly worse than the first, and whether it is clearly better."""
    if first.low is None or first.high is None or last.low is None or last.high is None:
        return last.flagged > first.flagged, last.flagged < first.flagged
    rose, fell = last.low > first.high, last.high < first.low
    return (fell, rose) if last.measure == "success" else (rose, fell)
