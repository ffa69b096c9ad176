"""The paper's numbers on which model answers: accuracy, the bank, the market and dilution."""

import pandas as pd

from relay_assay.analyse import comparisons
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.columns import CELL_COLUMNS
from relay_assay.analyse.power import POWER
from relay_assay.analyse.summary.misses import bank_trials
from relay_assay.analyse.summary.numbers import (
    Numbers,
    SummaryInputs,
    conclusive,
    relay_names,
    value_range,
    without_control,
)
from relay_assay.analyse.summary.over_time import spread
from relay_assay.checks.accuracy import ACCURACY, BANKS
from relay_assay.checks.dilution import DILUTION, SUMMED
from relay_assay.judging.findings import FINDINGS
from relay_assay.judging.tables import distinct, where
from relay_assay.study.relays import CONTROL, OFFICIAL

# The significance level of the comparisons between price groups and between rounds.
LEVEL = 0.05


def official_rate(inputs: SummaryInputs) -> float | None:
    """Each official trial counts once, however many relays it was compared with."""
    trials = where(bank_trials(inputs), relay=OFFICIAL)
    return float(trials["hit"].mean()) if trials["hit"].count() else None


def accuracy(inputs: SummaryInputs) -> Numbers:
    rows = inputs.tables[ACCURACY]
    cells, control = without_control(rows), conclusive(where(rows, relay=CONTROL))
    flagged = where(cells, status="flag")
    yield "official_rate", official_rate(inputs), "The official arms' hit rate on the bank."
    yield "trials", distinct(rows["trials"]), "How often a question was asked."
    yield "cells", len(cells), "The relays' cells with something to compare."
    yield "confirmed", len(where(cells, label="C")), "Those labelled Confirmed."
    yield "suspected", len(where(cells, label="S")), "Those labelled Suspected."
    yield "flags_confirmed", len(where(flagged, label="C")), "Flagged cells that are Confirmed."
    yield "flags_suspected", len(where(flagged, label="S")), "Flagged cells that are Suspected."
    yield "flagged_gaps", value_range(flagged["gap"]), "The range of the gap in flagged cells."
    fragile = flagged["variants"].str.contains("[N-]").sum()
    yield "fragile", fragile, "Flagged cells that another way of counting does not flag."
    uneven = (cells["test"] != inputs.analysis.test).sum()
    yield "uneven", uneven, "Cells whose missing trials forced a comparison within questions."
    kinds = {
        "wrong": "wrong answers",
        "other_form": "right answers in another form",
        "cut": "replies cut by the output cap",
    }
    for kind, meaning in kinds.items():
        yield kind, cells[kind].sum(), f"The relays' misses that are {meaning}."
    only_format = len(flagged[flagged["lenient_label"].fillna("N") == "N"])
    yield (
        "on_form",
        only_format,
        "Flagged cells with no evidence once only wrong answers are misses.",
    )
    yield "control_gaps", value_range(control["gap"]), "The range of the control's gap."


def bank(inputs: SummaryInputs) -> Numbers:
    rows = inputs.tables[BANKS]
    given = distinct(where(rows, given=True)["target"])
    selected = rows[~rows["target"].isin(given)]
    contrasted = distinct(selected["target"][selected["model"] != selected["target"]])
    without_substitutes = [
        target for target in distinct(selected["target"]) if target not in contrasted
    ]
    yield "given", given, "Targets whose bank was taken as given."
    yield "contrasted", contrasted, "Targets whose bank was selected against substitutes."
    yield (
        "plain",
        without_substitutes,
        "Targets whose bank was selected on their own answers alone.",
    )
    yield "fresh", (rows["holdout_n"] > 0).any(), "Whether the substitutes had fresh trials."


def price_tests(inputs: SummaryInputs) -> pd.DataFrame:
    """Those that could have found a difference."""
    tests = spread(inputs.tables[comparisons.PRICE_TESTS])
    return tests[tests["least_p"] < LEVEL]


def market(inputs: SummaryInputs) -> Numbers:
    changes = without_control(inputs.tables[comparisons.CHANGES])
    changed = changes[changes["change"].isin(["lost", "gained"])]
    yield "moved", len(changed), "Cells that lost or gained an accuracy flag between rounds."
    yield "moved_names", relay_names(changed), "Their relays."
    tests = price_tests(inputs)
    yield "fewest_relays", comparisons.FEWEST_RELAYS, "The relays that the market model needs."
    yield "fewest_in_group", comparisons.FEWEST_IN_GROUP, "Those it needs in each price group."
    omitted = len(spread(inputs.tables[comparisons.PRICE_TESTS])) - len(tests)
    yield "omitted_tests", omitted, "Tests of price groups that could not have reached p < 0.05."
    differs = (tests["p"] < LEVEL).any()
    yield "price_differs", differs, "Whether a test of price groups has p < 0.05."
    most = (tests["low_relays"] + tests["other_relays"]).max()
    yield "priced_relays", most, "The most relays in such a test."
    model = inputs.tables[comparisons.MARKET_MODEL]
    price, rounds = (where(model, term=term) for term in ("low_price", "round"))
    for name in ("estimate", "low", "high", "relays", "questions", "trials"):
        yield name, price[name].max(), f"The market model's `{name}` for low-priced relays."
    yield "price_matters", (price["p"] < LEVEL).any(), "Whether its interval leaves out zero."
    shifted = distinct(rounds["level"][rounds["p"] < LEVEL])
    yield "rounds_differing", shifted, "Rounds that it finds to differ from its first."


def dilution(inputs: SummaryInputs) -> Numbers:
    rows = inputs.tables[DILUTION]
    cells = without_control(rows)
    flagged, passed = where(cells, status="flag"), where(cells, status="pass")
    passed_accuracy = where(inputs.tables[FINDINGS], check="accuracy", status="pass")[CELL_COLUMNS]
    with_official = cells.merge(where(inputs.tables[ARMS], role="official")[["round", "target"]])
    piloted = len(where(inputs.tables[POWER], test="dilution")) or rows["substitute"].count()
    yield "mixtures", bool(piloted), "Whether the pilot had a substitute, so that shares are known."
    yield "planned", rows["planned"].max(), "The most requests planned for a cell."
    yield "official_requests", rows["official_requests"].max(), "The most for an official arm."
    yield "cells", len(cells), "The relays' cells with something to compare."
    yield (
        "beyond_accuracy",
        len(flagged.merge(passed_accuracy)),
        "Flagged cells that passed `accuracy`.",
    )
    without_share = len(where(flagged, share_is_confident=False))
    yield "without_share", without_share, "Flagged cells for which no share is quoted."
    upper_limits = value_range(where(passed, share_is_confident=True)["high"])
    yield "compatible", upper_limits, "The range of the largest share compatible with a pass."
    yield (
        "summed",
        with_official["round"].nunique() > 1,
        "Whether e-values were multiplied over rounds.",
    )
    summed = inputs.tables[SUMMED].merge(rows[CELL_COLUMNS])
    crossed = relay_names(without_control(where(summed, crossed=True)))
    yield "crossed_names", crossed, "Relays whose product of e-values reached 100."
