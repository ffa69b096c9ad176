"""What the board shows of the past, in at most 30 periods: each relay's flags and outages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import pandas as pd

from relay_assay.analyse.standing.history import History, PeriodNumber, RelayName
from relay_assay.judging.findings import CONCLUSIVE, FindingRow
from relay_assay.judging.tables import Row, Table, distinct, where


class PeriodRow(Row):
    """Each relay's rounds, grouped into at most 30 periods."""

    relay: RelayName
    period: PeriodNumber
    span: Annotated[str, "When the period's first and last rounds began."]
    rounds: Annotated[int, "The number of rounds in the period."]
    judged: Annotated[int, "The number of rounds in which a check passed or flagged the relay."]
    mostly_flagged: Annotated[bool, "Whether more than half of the judged rounds had a flag."]
    down: Annotated[int, "The number of rounds in which it answered nothing for some model."]


class PastFlagRow(FindingRow):
    """For each period, relay, target and check that had a flag: the last such finding."""

    period: PeriodNumber
    times: Annotated[int, "How often the check flagged in the period."]


FLAG_COUNTS = Table("timeline", PeriodRow)
PAST_FLAGS = Table("past_flags", PastFlagRow)


def flag_counts(
    history: History, findings: Sequence[FindingRow], deliveries: pd.DataFrame
) -> Iterator[PeriodRow]:
    periods = defaultdict(list)
    for entry in history.rounds:
        periods[history.periods[entry.round]].append(entry)
    judged = {(row.relay, row.round) for row in findings if row.status in CONCLUSIVE}
    flagged = {(row.relay, row.round) for row in findings if row.status == "flag"}
    outages = where(deliveries, delivered=0)
    down = set(zip(outages["relay"], outages["round"], strict=True))

    for relay in distinct(history.offers["relay"]):
        for number, rounds in periods.items():
            judged_rounds = sum((relay, entry.round) in judged for entry in rounds)
            flagged_rounds = sum((relay, entry.round) in flagged for entry in rounds)
            first, last = rounds[0].started, rounds[-1].started
            yield PeriodRow(
                relay=relay,
                period=number,
                span=first if first == last else f"{first} – {last}",
                rounds=len(rounds),
                judged=judged_rounds,
                mostly_flagged=flagged_rounds > judged_rounds / 2,
                down=sum((relay, entry.round) in down for entry in rounds),
            )


def past_flags(history: History, findings: Iterable[FindingRow]) -> Iterator[PastFlagRow]:
    """`findings` are oldest first, and so is the result."""

    def group_of(flag: FindingRow) -> tuple[int, str, str, str]:
        return history.periods[flag.round], flag.relay, flag.target, flag.check

    flags = [finding for finding in findings if finding.status == "flag"]
    times = Counter(map(group_of, flags))
    last = {group_of(flag): flag for flag in flags}
    for flag in flags:
        if flag is last[group_of(flag)]:
            period = history.periods[flag.round]
            yield PastFlagRow(**vars(flag), period=period, times=times[group_of(flag)])
