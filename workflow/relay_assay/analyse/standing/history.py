"""A study's tables in order of time, and the 7-day and 30-day windows over them."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Annotated, Any

import pandas as pd

from relay_assay.analyse.arms import ARMS, ArmRow, round_starts
from relay_assay.judging.tables import Row, Table, Tables, where
from relay_assay.study.config import FALSE_ALERT_ROUNDS
from relay_assay.study.token_mix import AGENT_MIX, TokenMix

# The lengths of the two windows, in days.
WEEK, MONTH = 7, 30
# A history is shown in at most this many periods. With more rounds, a period holds several.
MAX_PERIODS = 30

# Columns that several tables share.
RelayName = Annotated[str, "The relay's name, or `control`."]
TargetName = Annotated[str, "The model that it sells."]
PeriodNumber = Annotated[int, "The period's number, from 1."]


class RoundRow(Row):
    """The rounds in which any request was sent, oldest first."""

    round: Annotated[str, "The round's name."]
    started: Annotated[str, "When the round began, in UTC."]
    has_official: Annotated[bool, "Whether the official API was asked."]
    simulated: Annotated[bool, "Whether any of the round's replies are simulated."]


ROUNDS = Table("rounds", RoundRow)
OFFERS = Table(
    "offers",
    ArmRow,
    "What each relay sells: its rows of `arms` in the last round that it took part in.",
)


@dataclass
class History:
    tables: Tables
    # If this is set, the history covers only this model.
    target: str | None = None
    # The request for which true cost is worked out.
    mix: TokenMix = AGENT_MIX
    false_alert_rounds: int = FALSE_ALERT_ROUNDS

    @cached_property
    def starts(self) -> pd.Series:
        """When each round began, oldest first."""
        return round_starts(self.tables[ARMS])

    @cached_property
    def ages(self) -> dict[str, float]:
        """For each round, how many days before the newest round it began."""
        newest = self.starts.max()
        return {name: (newest - time) / pd.Timedelta(days=1) for name, time in self.starts.items()}

    def frame(self, table: Table[Any], days: float = float("inf")) -> pd.DataFrame:
        """The table's rows of the last `days`, oldest first, with an added column `age`."""
        return self.aged(self.tables[table], days)

    def aged(self, frame: pd.DataFrame, days: float = float("inf")) -> pd.DataFrame:
        frame = self.for_target(frame)
        frame = frame.assign(age=frame["round"].map(self.ages).astype(float))
        return frame[frame["age"] < days].sort_values("age", ascending=False, kind="stable")

    def for_target(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row with no target, such as an account's bill, counts for every model."""
        if self.target is None or "target" not in frame:
            return frame
        return frame[frame["target"].isin([self.target, ""])]

    @cached_property
    def periods(self) -> dict[str, int]:
        """For each round, the number of its period."""
        length = ceil(len(self.starts) / MAX_PERIODS)
        return {name: 1 + index // length for index, name in enumerate(self.starts.index)}

    @cached_property
    def rounds(self) -> list[RoundRow]:
        with_official = set(where(self.tables[ARMS], role="official")["round"])
        simulated = set(where(self.tables[ARMS], simulated=True)["round"])
        return [
            RoundRow(
                round=name,
                started=f"{time:%Y-%m-%d %H:%M}",
                has_official=name in with_official,
                simulated=name in simulated,
            )
            for name, time in self.starts.items()
        ]

    @cached_property
    def offers(self) -> pd.DataFrame:
        # A relay's last round is found among all targets, so a dropped target is not listed.
        arms = History(self.tables).frame(ARMS)
        arms = arms[arms["role"] != "official"]
        in_last_round = arms["round"] == arms.groupby("relay")["round"].transform("last")
        return OFFERS.frame(self.for_target(arms[in_last_round]))
