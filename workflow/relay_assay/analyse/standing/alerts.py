"""The alert rule, replayed over a study's rounds. The rule itself is in `stats.detector`."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from relay_assay.analyse.arms import ARMS, round_starts
from relay_assay.analyse.standing.readings import SERIES, WEIGHTS, readings
from relay_assay.judging.tables import Tables
from relay_assay.stats.detector import Detector, Floats, Readings
from relay_assay.study.study import is_timestamped, retested_round


@dataclass(frozen=True)
class Watch:
    """One measure of one relay, after the last round and its retests."""

    relay: str
    target: str
    measure: str
    # Whether it has a fault that the user knows of, and that fault's size. 0 if it has no size.
    known: bool
    level: float
    # The same before that round.
    was_known: bool
    was_level: float
    alert: bool
    eased: bool
    suspected: bool
    to_retest: bool


def allowances(weights: Floats, rounds_per_false_alert: float) -> Floats:
    """Share one round's allowance of false alerts among the measures that it was to test."""
    return np.asarray(weights / max(weights.sum(), 1) / rounds_per_false_alert)


def replay(tables: Tables, rounds_per_false_alert: float) -> list[Watch]:
    """The measures of which there is anything to say."""
    rounds = round_starts(tables[ARMS]).index
    rows = readings(tables)
    rows = rows[rows["round"].isin(rounds)]
    if rows.empty:
        return []
    columns, series = pd.MultiIndex.from_frame(rows[SERIES]).factorize()
    places = rounds.get_indexer(pd.Index(rows["round"]))

    def by_round(values: pd.Series, absent: float | bool) -> np.ndarray:
        table = np.full((len(rounds), len(series)), absent)
        table[places, columns] = values
        return table

    weights = by_round(rows["measure"].map(WEIGHTS).fillna(1), 0.0)
    fields = [
        by_round(rows[n], False if rows[n].dtype == bool else np.nan) for n in Readings._fields
    ]
    detector = Detector(len(series))
    for name, group in groupby(range(len(rounds)), lambda place: retested_round(rounds[place])):
        first, *retests = group
        before = detector.known, detector.level
        detector.begin(allowances(weights[first], rounds_per_false_alert))
        for place in (first, *retests):
            detector.observe(Readings(*(field[place] for field in fields)))
        doubts = detector.suspected, detector.to_retest
        # Whoever collects a round by hand reads its results.
        changes = detector.conclude(seen=not is_timestamped(name))

    state = (detector.known, detector.level, *before, *changes, *doubts)
    return [
        Watch(*series[column], *(values[column].item() for values in state))
        for column in np.flatnonzero(np.any(state, axis=0))
    ]
