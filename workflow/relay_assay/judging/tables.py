"""Result tables. Each is declared once, as a `Row` class:

    class PriceRow(CellRow):
        '''What each relay charged.'''

        price: Annotated[float | None, "Its listed price; empty if unknown.", USD] = None

    PRICES = Table("prices", PriceRow)

The data frame's types, the CSV file and the data dictionary all come from that declaration.
"""

import inspect
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypedDict,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
import pandas as pd

from relay_assay.collect.journal import read_json
from relay_assay.messages import Message
from relay_assay.spreadsheets.writing import write_csv

# A `number` is a count in one row and a fraction in another. A `value` may also be text or a list.
Kind = Literal["text", "integer", "real", "boolean", "number", "value", "list", "sentences"]
_DTYPES: dict[Kind, pd.api.extensions.ExtensionDtype] = {
    "text": pd.StringDtype(),
    "integer": pd.Int64Dtype(),
    "real": pd.Float64Dtype(),
    "boolean": pd.BooleanDtype(),
}
_WRITTEN_UNCHANGED = ("text", "integer", "boolean")


@dataclass(frozen=True)
class Column:
    kind: Kind
    meaning: str
    unit: str = ""
    # True if only later steps read it. It is then in no CSV file.
    internal: bool = False


# Units, which follow a column's meaning in its annotation.
SHARE, USD = "share of 1", "USD"
# Marks a column that only later steps read. It is in no CSV file.
INTERNAL = object()


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Row:
    """A subclass is a frozen dataclass. Each field is `Annotated[type, meaning, unit]`.

    If a column's name is a Python keyword, its field ends in an underscore, as in `class_`.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)


class CellKey(NamedTuple):
    round: str
    relay: str
    target: str


class CellColumns(TypedDict):
    round: str
    relay: str
    target: str


class CellRow(Row):
    """A row about one relay and one target in one round."""

    round: Annotated[str, "The round's name."]
    relay: Annotated[str, "The relay's name, or `control`."]
    target: Annotated[str, "The model that it sells."]

    @property
    def cell(self) -> CellKey:
        return CellKey(self.round, self.relay, self.target)


def _kind(hint: Any) -> Kind:
    is_union = get_origin(hint) in (Union, UnionType)
    types = [part for part in (get_args(hint) if is_union else [hint]) if part is not NoneType]
    if types == [list[Message]]:
        return "sentences"
    origins = frozenset(get_origin(part) or part for part in types)
    kinds: dict[frozenset[Any], Kind] = {
        frozenset([str]): "text",
        frozenset([Literal]): "text",
        frozenset([int]): "integer",
        frozenset([float]): "real",
        frozenset([bool]): "boolean",
        frozenset([int, float]): "number",
        frozenset([list]): "list",
    }
    return kinds.get(origins, "value")


def _column(annotation: Any) -> Column:
    hint, meaning, *more = get_args(annotation)
    unit = next((part for part in more if part is not INTERNAL), "")
    return Column(_kind(hint), meaning, unit, internal=INTERNAL in more)


class Table[R: Row]:
    """`about` describes the table, if the docstring of its row class does not."""

    def __init__(self, name: str, row: type[R], about: str = "") -> None:
        self.name = name
        self.row = row
        self.about = about or " ".join((inspect.getdoc(row) or "").split())
        hints = get_type_hints(row, include_extras=True)
        self.columns = {field.removesuffix("_"): _column(hint) for field, hint in hints.items()}
        self._fields = dict(zip(self.columns, hints, strict=True))

    def rows(self, frame: pd.DataFrame) -> list[R]:
        """The frame's rows as plain Python values, with None for what is missing."""
        if not len(frame):
            return []
        values = [_plain(frame[name]) for name in self.columns]
        rows = [object.__new__(self.row) for _ in range(len(frame))]
        # A frozen class's own __init__ sets each field through a call, which is five times slower.
        for row, cells in zip(rows, zip(*values, strict=True), strict=True):
            vars(row).update(zip(self._fields.values(), cells, strict=True))
        return rows

    def frame(
        self, rows: pd.DataFrame | Iterable[R] | Iterable[Mapping[str, Any]] = ()
    ) -> pd.DataFrame:
        """The declared columns of a frame. Rows may leave a column out, but may not add one."""
        if isinstance(rows, pd.DataFrame):
            return self._from_columns({name: rows[name].array for name in self.columns})
        given = [self._by_column(row) if isinstance(row, Row) else row for row in rows]
        if not given:
            return self._empty.copy(deep=False)
        if unknown := set[str]().union(*given) - self.columns.keys():
            raise KeyError(f"the table {self.name} declares no column {min(unknown)}")
        return self._from_columns({name: [row.get(name) for row in given] for name in self.columns})

    @cached_property
    def _empty(self) -> pd.DataFrame:
        return self._from_columns({name: [] for name in self.columns})

    def _from_columns(self, values: Mapping[str, Any]) -> pd.DataFrame:
        # Arrays are quicker to build, but only a series keeps pandas from guessing objects' type.
        typed = {
            name: pd.array(values[name], _DTYPES[column.kind])
            if column.kind in _DTYPES
            else pd.Series(values[name], dtype=object)
            for name, column in self.columns.items()
        }
        return pd.DataFrame(typed, copy=False)

    def _by_column(self, row: Row) -> dict[str, Any]:
        if vars(row).keys() == self.columns.keys():
            return vars(row)
        return {field.removesuffix("_"): value for field, value in vars(row).items()}

    def write(self, frame: pd.DataFrame, path: Path) -> None:
        names = [name for name, column in self.columns.items() if not column.internal]
        columns = [
            cells if self.columns[name].kind in _WRITTEN_UNCHANGED else map(_cell, cells)
            for name, cells in _columns(frame[names]).items()
        ]
        write_csv(path, names, zip(*columns, strict=True))


def _cell(value: object) -> object:
    if isinstance(value, list):
        return " ".join(str(_cell(part)) for part in value)
    # Ten digits are more than any figure here has, and hide how a machine rounds its sums.
    return float(f"{value:.10g}") if isinstance(value, float) else value


def _plain(cells: pd.Series) -> list[Any]:
    values: list[Any] = cells.to_numpy(object, na_value=None).tolist()
    return values


def _columns(frame: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: _plain(cells) for name, cells in frame.items()}


def where(frame: pd.DataFrame, **equal: object) -> pd.DataFrame:
    # Taking rows costs far more than comparing, so it is done once.
    masks = [(frame[name] == value).to_numpy(bool, na_value=False) for name, value in equal.items()]
    return frame[np.logical_and.reduce(masks)] if masks else frame


def distinct(column: pd.Series) -> list[Any]:
    """The different values of a column, in order of first appearance."""
    return list(column.dropna().unique().tolist())


class Outdated(Exception):
    """Another release saved these tables, with other columns."""


def _saved_tables(
    path: Path, wanted: Mapping[bytes, Table[Any]]
) -> Iterator[tuple[Table[Any], dict[str, list[Any]]]]:
    with path.open("rb", buffering=2**20) as file:
        if file.readline() != b"{\n":
            # An earlier release wrote one line, and its bundles hold such a file.
            saved = json.loads(path.read_bytes())
            yield from ((t, saved[t.name]) for t in wanted.values() if t.name in saved)
            return
        for line in file:
            name = line[1 : line.find(b'":')]
            if table := wanted.get(name):
                yield table, read_json(line[len(name) + 3 :])


def _sentences(cell: list[list[Any]] | None) -> list[Message]:
    return [Message(*message) for message in cell] if cell else []


class Tables(dict[Table[Any], pd.DataFrame]):
    """A data frame for each table. A table that no step made has an empty frame."""

    def __missing__(self, table: Table[Any]) -> pd.DataFrame:
        return table.frame()

    def rows[R: Row](self, table: Table[R], **equal: object) -> list[R]:
        """The table's rows, or those whose columns have these values."""
        return table.rows(where(self[table], **equal)) if table in self else []

    def save(self, path: Path) -> None:
        """Save as JSON for the next step. All digits are kept, and sentences stay translatable."""
        path.parent.mkdir(parents=True, exist_ok=True)
        # A table to a line, so that `load` need not parse those that it was not asked for.
        lines = (f'"{table.name}":{json.dumps(_columns(self[table]))}' for table in self)
        path.write_text("{\n" + "\n,\n".join(lines) + "\n}")

    @classmethod
    def load(cls, declared: Iterable[Table[Any]], *paths: Path) -> "Tables":
        """The declared tables of these files, one file's rows after another's."""
        wanted = {table.name.encode(): table for table in declared}
        values: dict[Table[Any], dict[str, list[Any]]] = {}
        for path in paths:
            for table, part in _saved_tables(path, wanted):
                if not part.keys() >= table.columns.keys():
                    raise Outdated(table.name)
                columns = values.setdefault(table, {name: [] for name in table.columns})
                for name, cells in columns.items():
                    is_sentences = table.columns[name].kind == "sentences"
                    cells += map(_sentences, part[name]) if is_sentences else part[name]
        return cls((t, t._from_columns(values[t])) for t in wanted.values() if t in values)

    def write(self, folder: Path) -> None:
        """Replace the folder's contents with a CSV file for each table that has a row."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for table, frame in self.items():
            if len(frame):
                table.write(frame, folder / f"{table.name}.csv")
