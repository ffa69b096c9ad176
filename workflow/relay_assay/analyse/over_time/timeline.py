"""Every measure of every round in one long table, which the paper and the board both draw."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from scipy import special

from relay_assay import checks
from relay_assay.analyse.arms import ARMS, price_ratios, round_starts
from relay_assay.analyse.columns import CELL_COLUMNS, RoundName
from relay_assay.analyse.over_time.tracks import Measure, Track, deductions
from relay_assay.checks.speed import SPEED
from relay_assay.judging.findings import FINDINGS
from relay_assay.judging.tables import Row, Table, Tables, distinct, where
from relay_assay.study.relays import OFFICIAL
from relay_assay.study.study import is_retest

ArmName = Annotated[str, "The relay's name, `control`, or `official` for the official model."]
TargetOrAccount = Annotated[str, "The model. Empty for `deduction`, which is of the whole account."]


class TimelineRow(Row):
    """Each measure of each relay and official model, in each round that has it."""

    round: RoundName
    relay: ArmName
    target: TargetOrAccount
    measure: Annotated[
        Measure,
        "Shares of 1: `gap`, `hit_rate`, `disagreement`, `agreement`, `share`, `availability`, and"
        " `surplus_cost` and `deduction`, which add to the bill. Tokens a request: `surplus` and"
        " `input_tokens`. Listed prices, as in `arms`: `input_price`, `output_price`,"
        " `cache_read_price`, `cache_write_price` and `request_price`. Also `price`, as a multiple"
        " of the official one, and `seconds`, the median time to a reply.",
    ]
    value: Annotated[float, "Its value."]
    low: Annotated[
        float | None,
        "The lower end of its 95% interval; for `deduction`, of what rounding allows. Empty for a"
        " price, a cost or a time.",
    ]
    high: Annotated[float | None, "The upper end."]
    flagged: Annotated[bool, "Whether the measure's check flagged the relay in this round."]


TIMELINE = Table("timeline", TimelineRow)
# The measures that are the effect of a check's finding.
_CHECKS: dict[Measure, str] = {"gap": "accuracy", "share": "dilution", "surplus": "surplus"}
_FLAGGED_BY = _CHECKS | {"disagreement": "dilution", "deduction": "balance"}
# The measures that only the tests of change compute. Their intervals include the noise allowed.
_FROM_TRACKS = ("hit_rate", "agreement", "disagreement", "input_tokens")


def timeline(tables: Tables, tracks: Sequence[Track] = ()) -> pd.DataFrame:
    kept = [*CELL_COLUMNS, "value", "low", "high"]
    parts = [
        rows.filter(kept).assign(measure=name) for name, rows in _measures(tables) if len(rows)
    ]
    if from_tracks := [row for track in tracks for row in _track_rows(track)]:
        parts.append(pd.DataFrame(from_tracks))
    if not parts:
        return TIMELINE.frame()
    rows = pd.concat(parts).reindex(columns=[*kept, "measure"])

    order = {name: place for place, name in enumerate(round_starts(tables[ARMS]).index)}
    rows = rows.assign(place=rows["round"].map(order)).dropna(subset=["value", "place"])
    rows = rows.sort_values(["relay", "target", "measure", "place"], kind="stable")
    key = [*CELL_COLUMNS, "check"]
    flags = where(tables[FINDINGS][[*key, "status"]], status="flag").set_index(key).index
    keys = rows.assign(check=rows["measure"].map(_FLAGGED_BY)).set_index(key)
    return TIMELINE.frame(rows.assign(flagged=keys.index.isin(flags)))


def _measures(tables: Tables) -> Iterator[tuple[Measure, pd.DataFrame]]:
    # Each operation on a frame takes time for every column, so the columns are chosen first.
    found = tables[FINDINGS][[*CELL_COLUMNS, "check", "effect", "low", "high"]]
    found = found[found["check"].isin(list(_CHECKS.values()))].rename(columns={"effect": "value"})
    found = found.astype(dict.fromkeys(["value", "low", "high"], "Float64"))
    for measure, check in _CHECKS.items():
        yield measure, where(found, check=check)
    yield "deduction", deductions(tables)

    arms = tables[ARMS]
    relays = arms[arms["role"] != "official"]
    keys = relays[CELL_COLUMNS]
    without_surplus = relays["usage_usd"] - relays["surplus_usd"]
    surplus_cost = relays["surplus_usd"] / without_surplus.where(without_surplus > 0)
    yield "surplus_cost", keys.assign(value=surplus_cost)
    yield "price", keys.assign(value=price_ratios(relays))
    yield "cache_read_price", keys.assign(value=relays["cache_read_price"])
    yield "cache_write_price", keys.assign(value=relays["cache_write_price"])
    fees = keys.assign(value=relays["request_price"])
    yield "request_price", fees[fees["relay"].isin(fees["relay"][fees["value"] > 0])]
    official = arms.drop_duplicates(["round", "target"]).assign(relay=OFFICIAL)
    for price in ("input_price", "output_price"):
        yield price, keys.assign(value=relays[price])
        yield price, official.assign(value=official[f"official_{price}"])

    cells = deliveries(tables)
    low, high = _exact_interval(
        *(cells[name].to_numpy(float) for name in ("delivered", "requests"))
    )
    yield "availability", cells.assign(value=cells["success"], low=low, high=high)
    yield "seconds", cells.assign(value=cells["seconds_p50"])


def _exact_interval(k: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's 95% interval."""
    low = special.betaincinv(np.maximum(k, 1), n - k + 1, 0.025)
    high = special.betaincinv(k + 1, np.maximum(n - k, 1), 0.975)
    return np.where(k > 0, low, 0), np.where(k < n, high, 1)


def _track_rows(track: Track) -> Iterator[dict[str, object]]:
    if track.measure not in _FROM_TRACKS:
        return
    arm = {"relay": track.relay, "target": track.target, "measure": track.measure}
    series = zip(track.rounds, track.shown.values, track.shown.variances, strict=True)
    for round, value, variance in series:
        # Counts that never vary would otherwise differ in their last digits.
        ends = np.round(value + np.array([0, -1.96, 1.96]) * variance**0.5, 6) + 0.0
        if track.measure in ("hit_rate", "agreement"):
            ends = ends.clip(0, 1)
        yield {"round": round, **arm, **dict(zip(("value", "low", "high"), ends, strict=True))}


def without_offline_rounds(tables: Tables, frame: pd.DataFrame) -> pd.DataFrame:
    """If no arm replied in a round, not even the official API, the buyer's network was down."""
    arms = tables[ARMS][["round", "role", "requests", "delivered"]]
    official_was_asked = set(where(arms[arms["requests"] > 0], role="official")["round"])
    some_arm_replied = set(arms["round"][arms["delivered"] > 0])
    return frame[~frame["round"].isin(official_was_asked - some_arm_replied)]


def deliveries(tables: Tables) -> pd.DataFrame:
    """The success rate and the times of each cell in each round."""
    # Some checks send requests that are meant to fail. `speed` leaves those out, but `arms` counts
    # them. So in a round with such a check, `arms` is used only if nothing at all was delivered.
    arms = tables[ARMS][[*CELL_COLUMNS, "role", "requests", "delivered"]]
    findings = tables[FINDINGS]
    provoking = [name for name, check in checks.registry().items() if check.provokes]
    provoked = set(findings["round"][findings["check"].isin(provoking)].unique())
    has_intended_failures = arms["round"].isin(provoked)
    untimed = arms[~(has_intended_failures & (arms["delivered"] > 0))]
    # The arms that get translated requests are not the official model's own record.
    untimed = untimed[(untimed["role"] != "official") | (untimed["relay"] == OFFICIAL)]

    cells = pd.concat([tables[SPEED], untimed]).query("requests > 0").drop_duplicates(CELL_COLUMNS)
    # A failure brings retests, which would count it several times.
    retests = list(filter(is_retest, distinct(arms["round"])))
    cells = without_offline_rounds(tables, cells[~cells["round"].isin(retests)])
    return cells.assign(success=cells["delivered"] / cells["requests"])
