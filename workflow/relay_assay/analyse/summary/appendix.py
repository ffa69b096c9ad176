"""The tables of the paper's appendix. Rounds that recorded the same thing share a row."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import pandas as pd

from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.columns import TargetName
from relay_assay.analyse.recorded import (
    COLLECTIONS,
    QUESTION_KINDS,
    REQUEST_SETTINGS,
    QuestionKindRow,
    RequestSettings,
)
from relay_assay.analyse.summary.numbers import Numbers, SummaryInputs
from relay_assay.judging.tables import Row, Table, Tables, distinct, where
from relay_assay.study.relays import OFFICIAL

_PRICE = "USD a million tokens"
# A benchmark may give each question a source of its own, such as a link.
MOST_SOURCES = 6


class EndpointRow(Row):
    """The model ids and listed prices, with the official ones first."""

    target: TargetName
    relay: Annotated[str, "The relay's name, or `official`."]
    protocols: Annotated[list[str], "Its protocols; empty for an official API that was not asked."]
    model: Annotated[str, "The model id that was sent."]
    official_id: Annotated[bool, "Whether that is the vendor's own id."]
    input_price: Annotated[float | None, "The input price.", _PRICE]
    output_price: Annotated[float | None, "The output price.", _PRICE]
    cache_read_price: Annotated[float | None, "The price of a cache read, if listed.", _PRICE]
    cache_write_price: Annotated[float | None, "The price of a cache write, if listed.", _PRICE]
    request_price: Annotated[float | None, "The price of each request.", "USD"]
    input_ratio: Annotated[float | None, "Its input price over the official one, to one decimal."]
    output_ratio: Annotated[float | None, "The same for its output price."]
    rounds: Annotated[list[str], "The rounds in which all of these held."]


class SettingsRow(RequestSettings):
    """`request_settings`, with one row for the rounds and protocols that share their settings."""

    rounds: Annotated[list[str], "The rounds."]
    protocols: Annotated[list[str], "The protocols."]


class BankMakeUpRow(Row):
    """The questions of either bank, counted by category, by scoring rule and by source."""

    target: TargetName
    collected: Annotated[int, "Questions in either bank."]
    analysed: Annotated[int, "Questions in the bank of the main analysis."]
    categories: Annotated[list[str], "Their categories, the largest first."]
    category_counts: Annotated[list[int], "The questions in each."]
    matches: Annotated[list[str], "Their scoring rules."]
    match_counts: Annotated[list[int], "The questions that each scores."]
    sources: Annotated[list[str], "Their most common sources, each up to its first colon."]
    source_counts: Annotated[list[int], "The questions from each."]
    other_sources: Annotated[int, "The questions from other sources."]
    rounds: Annotated[list[str], "The rounds whose bank had these counts."]


class DatesRow(Row):
    """The days on which the rounds were collected."""

    days: Annotated[list[str], "The day in UTC, or the first and the last."]
    rounds: Annotated[list[str], "The rounds."]


ENDPOINTS = Table("endpoints", EndpointRow)
SETTINGS = Table("settings", SettingsRow)
BANK_MAKE_UP = Table("bank_make_up", BankMakeUpRow)
DATES = Table("dates", DatesRow)
TABLES: tuple[Table[Any], ...] = (ENDPOINTS, SETTINGS, BANK_MAKE_UP, DATES)

type _Cells = dict[str, Any]


def _merged(rows: Iterable[_Cells], column: str) -> list[_Cells]:
    """Rows that differ only in this column become one, which lists its values under the plural."""
    merged: dict[str, _Cells] = {}
    for row in rows:
        shared = {name: value for name, value in row.items() if name != column}
        values = merged.setdefault(repr(shared), shared | {f"{column}s": []})[f"{column}s"]
        if row[column] is not None and row[column] not in values:
            values.append(row[column])
    return list(merged.values())


def _dicts(frame: pd.DataFrame) -> list[_Cells]:
    plain = frame.astype(object).where(frame.notna(), None)
    return [dict(zip(frame.columns, row, strict=True)) for row in plain.to_numpy().tolist()]


def _endpoints(arms: pd.DataFrame) -> pd.DataFrame:
    key = ["round", "target"]
    official = where(arms, role="official").assign(relay=OFFICIAL)
    # A target with no official arm still has the official id and prices that its round recorded.
    unasked = pd.concat([official, arms]).drop_duplicates(key).query("role != 'official'")
    unasked = unasked.assign(
        relay=OFFICIAL,
        model=unasked["official_model"],
        input_price=unasked["official_input_price"],
        output_price=unasked["official_output_price"],
    ).drop(columns=["protocol", "cache_read_price", "cache_write_price", "request_price"])
    relays = where(arms, role="relay").sort_values("relay", kind="stable")
    rows = pd.concat([official, unasked, relays], ignore_index=True).sort_values(
        "target", kind="stable"
    )
    rows["official_id"] = rows["model"] == rows["official_model"]
    for side in ("input", "output"):
        listed = rows[f"official_{side}_price"]
        rows[f"{side}_ratio"] = (rows[f"{side}_price"] / listed.where(listed > 0)).round(1)
    shared = [name for name in ENDPOINTS.columns if name not in ("rounds", "protocols")]
    cells = _dicts(rows[[*shared, "round", "protocol"]])
    return ENDPOINTS.frame(_merged(_merged(cells, "protocol"), "round"))


def _counted(rows: list[QuestionKindRow], column: str) -> list[tuple[str, int]]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts[getattr(row, column).partition(": ")[0]] += row.collected
    return counts.most_common()


def _bank_make_up(tables: Tables) -> Iterator[_Cells]:
    banks = defaultdict(list)
    for row in tables.rows(QUESTION_KINDS):
        banks[row.target, row.round].append(row)
    for (target, round), rows in banks.items():
        categories, matches = _counted(rows, "category"), _counted(rows, "match")
        sources = _counted(rows, "source")
        yield {
            "round": round,
            "target": target,
            "collected": sum(row.collected for row in rows),
            "analysed": sum(row.analysed for row in rows),
            "categories": [name for name, _ in categories],
            "category_counts": [count for _, count in categories],
            "matches": [name for name, _ in matches],
            "match_counts": [count for _, count in matches],
            "sources": [name for name, _ in sources[:MOST_SOURCES]],
            "source_counts": [count for _, count in sources[:MOST_SOURCES]],
            "other_sources": sum(count for _, count in sources[MOST_SOURCES:]),
        }


def _dates(arms: pd.DataFrame) -> Iterator[_Cells]:
    for round, rows in arms.dropna(subset="started").groupby("round", sort=False):
        days = [rows["started"].min()[:10], rows["ended"].max()[:10]]
        yield {"round": round, "days": list(dict.fromkeys(days))}


def appendix(inputs: SummaryInputs) -> Tables:
    tables = inputs.tables
    settings = _dicts(tables[REQUEST_SETTINGS].sort_values(["target", "workload"]))
    return Tables(
        {
            ENDPOINTS: _endpoints(tables[ARMS]),
            SETTINGS: SETTINGS.frame(_merged(_merged(settings, "round"), "protocol")),
            BANK_MAKE_UP: BANK_MAKE_UP.frame(_merged(_bank_make_up(tables), "round")),
            DATES: DATES.frame(_merged(_dates(tables[ARMS]), "round")),
        }
    )


def record(inputs: SummaryInputs) -> Numbers:
    settings, arms = inputs.tables[REQUEST_SETTINGS], inputs.tables[ARMS]
    yield "workloads", distinct(settings["workload"]), "The main kinds of request that were sent."
    yield "system_prompts", distinct(settings["system"]), "Their system prompts."
    matches = sorted(distinct(inputs.tables[QUESTION_KINDS]["match"]))
    yield "matches", matches, "The scoring rules in use."
    has_cache_prices = arms[["cache_read_price", "cache_write_price"]].notna().any(axis=None)
    yield "cache_prices", has_cache_prices, "Whether any arm lists a price for its cache."
    yield "request_prices", (arms["request_price"] > 0).any(), "Whether any charges by the request."
    rounds = inputs.tables.rows(COLLECTIONS)
    yield "pick_lists", any(row.pick_lists for row in rounds), "Whether `dilution` asked for lists."
    yield "panels", any(row.panels for row in rounds), "Whether it asked a fixed panel."
    versions = sorted({version for row in rounds for version in row.software})
    yield "software", versions, "The versions of relay-assay that collected the rounds."
    unrecorded = [row.round for row in rounds if not row.software]
    yield "no_software", unrecorded, "Rounds that did not record that version."
    yield "seeds", list(dict.fromkeys(str(row.seed) for row in rounds)), "The rounds' seeds."
