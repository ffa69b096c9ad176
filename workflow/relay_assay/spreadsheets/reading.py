"""The one reader of users' tables.

A table gives the same rows however a spreadsheet saved it. Where two readings are possible, the
reader gives an error that names the file, the row and the remedy.
"""

import csv
import difflib
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path

from relay_assay.errors import AssayError
from relay_assay.spreadsheets.workbook import Cell, Damaged, read_sheets
from relay_assay.user_files import read_limited

MAX_BYTES = 10_000_000
MAX_ROWS = 100_000
HEADER_WITHIN_ROWS = 30

_SEP_LINE = re.compile(r'\A"?sep=([,;\t|])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_DOLLAR = re.compile(r"(?:US ?)?\$|USD|美元", re.IGNORECASE)
_OTHER_CURRENCY = re.compile(r"[€£¥₹₩₽元円]|^[A-Z]{3} ?\d|\d ?[A-Z]{3}$|[A-Z]\$")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# What people call an optional column, where it has no word in common with its name.
_OTHER_NAMES = {
    "rpm": ("ratelimit", "perminute", "permin", "qpm", "qps", "rps"),
    "concurrency": ("parallel", "并发"),
    "currency": ("币种", "货币"),
    "cachereadprice": ("caching", "缓存"),
    "link": ("url", "链接"),
}
# A decimal mark, the marks that may then group thousands, and the whole number.
_NOTATIONS = [
    (
        point,
        re.compile(
            rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{3}})+)"
            rf"(?:[{point}]\d*)?(?:e[+-]?\d{{1,3}})?",
            re.ASCII | re.IGNORECASE,
        ),
    )
    for point, groups in [(".", ","), (",", ".")]
]


@dataclass(frozen=True)
class InputRow:
    """The known columns of one row. `line` is the row's number as a spreadsheet shows it."""

    path: Path
    line: int
    cells: Mapping[str, Cell]
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    semicolons: bool = False
    # The user's own columns, by their names in the file.
    others: Mapping[str, Cell] = field(default_factory=dict)

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        if isinstance(cell, Damaged):
            raise self.error(f"`{column}` {cell.cause}")
        if control := _CONTROL.search(cell):
            raise self.error(f"`{column}` holds the control character {control[0]!r}. Retype it.")
        # Text pasted from a web page brings spaces that only look like ordinary ones.
        return cell.replace("\xa0", " ").strip("\u200b\u200e\u200f\u202a\u202c\u202d\ufeff ")

    def name(self, column: str) -> str:
        """Text that must match across rows and files. An accent can be typed in two ways."""
        return unicodedata.normalize("NFC", self.text(column))

    def number(self, column: str) -> float | None:
        cell = self.cells.get(column)
        if isinstance(cell, Damaged) and cell.number is not None:
            return cell.number
        text = self.text(column)
        return float(self.exact(column, text)) if text else None

    def exact(self, column: str, text: str) -> Decimal:
        """Read all or part of a cell as a number or an amount of dollars, with every digit."""
        plain = unicodedata.normalize("NFKC", text).replace("−", "-")
        digits = _DOLLAR.sub("", plain, count=1).strip()
        values = _possible_values(digits)
        if "," not in digits and not self.semicolons:
            values = values[:1]
        if len(values) > 1:
            low, high = sorted(map(float, values))
            raise self.error(
                f"`{column}` is {text!r}, which could mean {low:g} or {high:g}. "
                f"Write {low:.4f} or {high:g}."
            )
        if values:
            return values[0]
        if re.search(r"\d", plain) and _OTHER_CURRENCY.search(re.sub(r"US[D$]", "", plain)):
            raise self.error(f"`{column}` is {text!r}, in another currency. Give it in US dollars.")
        raise self.error(f"`{column}` is {text[:60]!r}, which is not a number such as 1.5.")

    def error(self, message: str) -> AssayError:
        return AssayError(f"{self.path}, row {self.line}: {message}")


def _possible_values(digits: str) -> list[Decimal]:
    """The distinct values that `digits` can have, that with a decimal point first."""
    values = []
    for point, notation in _NOTATIONS:
        if notation.fullmatch(digits) and re.match(r"[+-]?[.,]?\d", digits):
            kept = re.sub(rf"[^\deE+\-{point}]", "", digits)
            values.append(Decimal(kept.replace(point, ".")))
    return [value for value in dict.fromkeys(values) if math.isfinite(value)]


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    typed: bool = True,
    check_spelling: bool = True,
) -> list[InputRow]:
    """Read a CSV or .xlsx table. Required columns must exist; their cells may be empty.

    `typed` says that a person wrote the table. Then a row that looks like a comment is an error.
    With `check_spelling`, a column whose name is like that of an absent optional one is an error.
    """
    known = {_normalised(name): name for name in (*required, *optional)}
    content = _read_bytes(path)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        grid, delimiter = _choose_sheet(path, read_sheets(path, content), known, required), ""
    else:
        grid, delimiter = _read_csv(path, content, known)
    lines = [(number, cells) for number, cells in enumerate(grid, 1) if any(cells)]
    if len(lines) > MAX_ROWS:
        raise AssayError(f"{path} has more than {MAX_ROWS:,} rows, the limit for a table.")
    if not lines:
        needs = f" It needs the columns {', '.join(required)}." if required else ""
        raise AssayError(f"{path} is empty.{needs}")

    header_line, header = max(
        lines[:HEADER_WITHIN_ROWS], key=lambda line: _header_score(line[1:], known)
    )
    if not check_spelling:
        present = set(map(_normalised, header))
        known = {key: name for key, name in known.items() if key in present or name in required}
    columns = _columns(InputRow(path, header_line, {}), header, known, required)
    first_named = next(index for index, name in enumerate(header) if name)
    body = [line for line in lines if line[0] > header_line and line[1] not in (header, ["```"])]
    if typed:
        _refuse_comments(path, body)
    rows = []
    for number, cells in body:
        named = {columns[index]: cell for index, cell in enumerate(cells) if index in columns}
        pairs = enumerate(zip(header, cells, strict=False))
        others = {str(name): cell for index, (name, cell) in pairs if name and index not in columns}
        row = InputRow(path, number, named, semicolons=delimiter == ";", others=others)
        # One delimiter too many or too few moves every later value into the wrong column.
        if len(cells) != len(header):
            raise row.error(
                f"the header has {len(header)} cells, but this row {len(cells)}. Give each column "
                f"a cell, even an empty one, and put quotes around text that holds {delimiter!r}."
            )
        for index in range(first_named, len(header)):
            if cells[index] and not header[index]:
                raise row.error(f"column {index + 1} has a value but no name. Name it or empty it.")
        rows.append(row)
    return rows


def _refuse_comments(path: Path, body: Sequence[tuple[int, Sequence[Cell]]]) -> None:
    """Neither guess is safe: reading the row may spend money, and skipping it may hide a relay."""
    starts = {number: str(next(filter(None, cells))) for number, cells in body}
    if all(re.fullmatch(r"#\d+", start) for start in starts.values()):
        return  # The rows are numbered.
    for number, start in starts.items():
        if start.startswith(("#", "＃", "//")):
            raise InputRow(path, number, {}).error(
                f"it starts with {start[:60]!r}, but a table has no comments. To leave the row "
                "out, delete it. To keep it, remove the mark, or put another column first."
            )


def _read_bytes(path: Path) -> bytes:
    try:
        return read_limited(path, MAX_BYTES)
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror}.") from error


def _read_csv(path: Path, content: bytes, known: Mapping[str, str]) -> tuple[list[list[Cell]], str]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise AssayError(
            f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as an .xlsx workbook.'
        ) from error

    def parse(delimiter: str, *, strict: bool) -> Iterator[list[Cell]]:
        stream = io.StringIO(_SEP_LINE.sub("", text), newline=None)
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
        number = 0
        try:
            for cells in reader:
                number += 1
                yield [cell.strip() for cell in cells]
        except csv.Error as error:
            raise InputRow(path, number + 1, {}).error(
                f'{error}. A cell that opens with a quote must end with one, and "" stands for a '
                f"quote inside it. A cell holds at most {csv.field_size_limit():,} characters."
            ) from error

    def score(delimiter: str) -> int:
        return _header_score(parse(delimiter, strict=False), known)

    declared = _SEP_LINE.match(text)
    delimiter = declared[1] if declared else max(",;\t|", key=score)
    return list(parse(delimiter, strict=True)), delimiter


def _choose_sheet(
    path: Path,
    sheets: Mapping[str, list[list[Cell]]],
    known: Mapping[str, str],
    required: Sequence[str],
) -> list[list[Cell]]:
    needed = {_normalised(name): name for name in required}
    complete = [
        title for title, grid in sheets.items() if _header_score(grid, needed) == len(needed) > 0
    ]
    if len(complete) > 1:
        raise AssayError(
            f"{path} has this table on several sheets ({', '.join(complete)}). Keep one of them."
        )
    if complete:
        return sheets[complete[0]]
    return max(sheets.values(), key=lambda grid: _header_score(grid, known), default=[])


def _normalised(name: Cell) -> str:
    return re.sub(r"[\s_.\-#\ufeff\u200b]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def _header_score(grid: Iterable[Sequence[Cell]], known: Mapping[str, str]) -> int:
    """The largest number of known column names in any one of the first rows."""
    first = islice(filter(any, grid), HEADER_WITHIN_ROWS)
    return max((len(known.keys() & set(map(_normalised, cells))) for cells in first), default=0)


def _columns(
    header_row: InputRow, header: Sequence[Cell], known: Mapping[str, str], required: Sequence[str]
) -> dict[int, str]:
    keys = [_normalised(name) for name in header]
    absent = [key for key in known if key not in keys]
    for name, key in zip(header, keys, strict=True):
        if key in known:
            if keys.count(key) > 1:
                raise header_row.error(f"the column `{known[key]}` appears twice. Keep one.")
            continue
        # Ignoring a misspelt optional column would silently drop its values.
        similar = difflib.get_close_matches(key, absent, 1, 0.8)
        similar += [other for other in absent if key.startswith(f"{other}(")]
        optional = [other for other in absent if known[other] not in required]
        similar = similar[:1] or [
            other for other in optional if _resembles(str(name), known[other])
        ]
        if similar:
            meant = " or ".join(f"`{known[other]}`" for other in similar)
            raise header_row.error(
                f"unknown column {name!r}. Did you mean {meant}? "
                "If it is a column of your own, give it a less similar name."
            )
    if missing := [name for name in required if _normalised(name) in absent]:
        raise header_row.error(
            f"the header lacks {', '.join(f'`{name}`' for name in missing)}. "
            f"The table needs the columns {', '.join(required)}."
        )
    return {index: known[key] for index, key in enumerate(keys) if key in known}


def _resembles(name: str, column: str) -> bool:
    """Whether `name` has the column's leading word, as `cached_input_price` has `cache`."""
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    return bool(difflib.get_close_matches(column.partition("_")[0], words, 1, 0.85)) or any(
        other in _normalised(name) for other in _OTHER_NAMES.get(_normalised(column), ())
    )
