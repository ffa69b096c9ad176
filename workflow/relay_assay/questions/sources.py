"""A file of candidates as a public benchmark comes, and how its columns become ours."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer

from relay_assay.errors import AssayError
from relay_assay.questions.lettering import Question, lettered
from relay_assay.sections import Section
from relay_assay.spreadsheets.reading import MAX_ROWS, InputRow, read_table
from relay_assay.user_files import TYPED_BYTES

REQUIRED = ("id", "category", "prompt", "answer", "match")
OPTIONAL = ("tolerance", "source")
_Column = Literal["id", "category", "prompt", "answer", "match", "tolerance", "source", "options"]
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_ABSENT = object()
_GPQA_OPTIONS = [f"Incorrect Answer {number}" for number in (1, 2, 3)]


class Source(Section):
    """An entry of `candidates`."""

    path: str
    """A CSV, XLSX, JSON Lines or Parquet file."""
    columns: dict[_Column, str | list[str]] = {}
    """For each of our columns, its name in the file. `options` may name several."""
    defaults: dict[Literal["category", "match", "tolerance", "source"], str] = {}
    """A value for each row that has none."""
    answer_after: Annotated[str, Field(min_length=1)] | None = None
    """The answer is the text after the last occurrence of this, such as `####`."""
    first: Annotated[int, Field(ge=1, le=MAX_ROWS)] | None = None
    """Take only this many rows."""

    @field_validator("columns")
    @classmethod
    def _only_options_are_a_list(cls, columns: dict[str, Any]) -> dict[str, Any]:
        for name, given in columns.items():
            if isinstance(given, list) and name != "options":
                raise ValueError(f"`{name}` takes one column; only `options` takes a list")
            if isinstance(given, list) and (not given or len(set(given)) < len(given)):
                raise ValueError("`options` must name its columns, each of them once")
        return columns

    @property
    def option_columns(self) -> list[str]:
        given = self.columns.get("options", [])
        return [given] if isinstance(given, str) else given

    @property
    def is_plain(self) -> bool:
        return not (self.columns or self.defaults or self.answer_after or self.first)

    @model_serializer(mode="wrap")
    def _plain_as_path(self, whole: SerializerFunctionWrapHandler) -> Any:
        return self.path if self.is_plain else whole(self)


def is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() not in (*_JSON_LINES, ".parquet")


def read_rows(source: Source, seed: int, for_scorers: bool = False) -> list[InputRow]:
    """Rows under our own column names, with the defaults filled in.

    A scorer needs no `answer`, and it is given all of a record's other fields, which can be large.
    """
    try:
        return _read_rows(source, seed, for_scorers)
    except AssayError:
        if source.option_columns or not _is_gpqa(source.path):
            raise
    raise AssayError(
        f"{source.path} has GPQA's columns. Write its entry of `candidates` like this:\n"
        f"  - path: {source.path}\n"
        "    columns:\n"
        "      prompt: Question\n"
        "      answer: Correct Answer\n"
        f"      options: [{', '.join(_GPQA_OPTIONS)}]\n"
        "    defaults: {category: capability, match: exact}"
    )


def _is_gpqa(path: str) -> bool:
    source = Source(
        path=path,
        columns={"prompt": "Question", "answer": "Correct Answer", "options": _GPQA_OPTIONS},
        defaults={"category": "capability"},
        first=1,
    )
    try:
        return bool(_read_rows(source, seed=0))
    except AssayError:
        return False


def _read_rows(source: Source, seed: int, for_scorers: bool = False) -> list[InputRow]:
    path = Path(source.path)
    if source.option_columns:
        source = source.model_copy(update={"defaults": {"match": "exact"} | source.defaults})
    names = {ours: ours for ours in (*REQUIRED, *OPTIONAL)}
    names |= {ours: str(theirs) for ours, theirs in source.columns.items() if ours != "options"}
    optional = {*OPTIONAL, *source.defaults, *(["answer"] if for_scorers else [])}
    optional |= set() if source.is_plain and is_spreadsheet(path) else {"id"}
    needed = [ours for ours in names if ours in source.columns or ours not in optional]

    if is_spreadsheet(path):
        questions = list(_from_spreadsheet(source, names, needed))
    else:
        questions = list(_from_records(source, names, needed, for_scorers))
    if source.option_columns:
        rows = lettered(questions, names["answer"], source.option_columns, seed)
    else:
        rows = [question.row for question in questions]
    if not is_spreadsheet(path):
        rows = _without_repeats(rows)
    numbered = "id" not in needed and not any(row.cells["id"] for row in rows)
    return [_completed(row, source, numbered) for row in rows]


def _without_repeats(rows: list[InputRow]) -> list[InputRow]:
    """Some benchmarks repeat a question, once for each document that bears on it."""
    first: dict[object, InputRow] = {}
    for row in rows:
        first.setdefault((row.cells["prompt"], row.cells["answer"]), row)
    return list(first.values())


def _completed(row: InputRow, source: Source, numbered: bool) -> InputRow:
    cells = dict(row.cells)
    for name, value in source.defaults.items():
        cells[name] = cells[name] or value
    if numbered:
        cells["id"] = f"{row.path.stem}-{row.line}"
    if source.answer_after:
        _, mark, answer = row.text("answer").rpartition(source.answer_after)
        if not mark:
            raise row.error(f"`answer` has no {source.answer_after!r}, which answer_after names.")
        # A worked solution is prose, in which a comma before three digits groups thousands.
        grouped = re.fullmatch(r"\s*-?[1-9]\d{0,2}(,\d{3})+\s*", answer)
        cells["answer"] = (answer.replace(",", "") if grouped else answer).strip()
    return replace(row, cells=cells)


def _from_spreadsheet(
    source: Source, names: Mapping[str, str], needed: list[str]
) -> Iterator[Question]:
    path, options = Path(source.path), source.option_columns
    if isinstance(source.columns.get("options"), str):
        raise AssayError(
            f"{path}: a spreadsheet has one option in each column. List them: `options: [A, B, C]`."
        )
    required = list(dict.fromkeys([*(names[ours] for ours in needed), *options]))
    optional = [names[ours] for ours in names if ours not in needed]
    # A benchmark's own columns, such as GPQA's `Record ID`, are no misspellings of ours.
    for row in read_table(path, required, optional, check_spelling=not options)[: source.first]:
        cells = {ours: row.cells.get(theirs, "") for ours, theirs in names.items()}
        renamed = {name: cell for name, cell in row.cells.items() if name not in names}
        yield Question(
            replace(row, cells=cells, others={**row.others, **renamed}),
            _without_empty_end(list(map(row.text, options))),
        )


def _without_empty_end(options: list[str]) -> list[str]:
    """A question may have fewer options than the file has columns for."""
    while options and not options[-1]:
        options = options[:-1]
    return options


def _from_records(
    source: Source, names: Mapping[str, str], needed: list[str], with_others: bool
) -> Iterator[Question]:
    path = Path(source.path)
    records = _parquet(path) if path.suffix.lower() == ".parquet" else _json_lines(path)
    for count, (line, record) in enumerate(islice(records, source.first), 1):
        at = InputRow(path, line, {})
        if count > MAX_ROWS:
            raise AssayError(f"{path} has more than {MAX_ROWS:,} rows. Take some with `first`.")
        values = {ours: _field(record, theirs) for ours, theirs in names.items()}
        if lacking := [ours for ours in needed if values[ours] is _ABSENT]:
            remedy = (
                "`columns` or `defaults`" if lacking[0] in ("category", "match") else "`columns`"
            )
            raise at.error(
                f"there is no `{names[lacking[0]]}`, only {', '.join(record)}. "
                f"Give `{lacking[0]}` under {remedy} in this file's entry of `candidates`."
            )
        shown = [name for name in ("choices", "options") if record.get(name)]
        if shown and not source.option_columns:
            raise at.error(f"the prompt lacks its `{shown[0]}`. Give `options` under `columns`.")
        is_integer = type(values["answer"]) is int
        if not source.option_columns:
            values["answer"] = _answers(at, values["answer"])
        cells = {ours: _text(at, names[ours], value) for ours, value in values.items()}
        others = {name: _as_text(value) for name, value in record.items()} if with_others else {}
        row = replace(at, cells=cells, others=others)
        yield Question(row, _options(at, record, source), is_integer)


class _Number(str):
    """A JSON number as it was written, with every digit."""


def _as_text(value: Any) -> str:
    """A field for a scorer: text as it is, and a list or an object as JSON."""

    def with_numbers(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: with_numbers(inner) for name, inner in part.items()}
        if isinstance(part, list):
            return list(map(with_numbers, part))
        return float(part) if isinstance(part, _Number) else part

    if isinstance(value, list | dict | bool):
        return json.dumps(with_numbers(value), ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def _options(at: InputRow, record: Mapping[str, Any], source: Source) -> list[str]:
    """Each column holds one option, or a list of them."""
    options: list[str] = []
    for name in source.option_columns:
        value = _field(record, name)
        if value is _ABSENT:
            raise at.error(f"there is no `{name}`, only {', '.join(record)}. Correct `options`.")
        if isinstance(value, list):
            options += [_text(at, name, option) for option in value]
        elif isinstance(source.columns["options"], str):
            raise at.error("`options` must be a list. For a list inside it, write `a.b`.")
        else:
            options.append(_text(at, name, value))
    return (
        options if isinstance(source.columns.get("options"), str) else _without_empty_end(options)
    )


def _json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(TYPED_BYTES), ""), 1):
                if len(line) == TYPED_BYTES:
                    problem = f"it is over {TYPED_BYTES // 10**6} MB, the limit for a line."
                    raise InputRow(path, number, {}).error(problem)
                if not line.strip():
                    continue
                try:
                    record = json.loads(line, parse_float=_Number, parse_constant=lambda _: None)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    problem = "this is no JSON object. JSON Lines has a whole {...} on each line."
                    raise InputRow(path, number, {}).error(problem)
                yield number, record
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise AssayError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _parquet(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow as pa  # slow to import, and the Snakefile reads this module
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            batches = pq.ParquetFile(file).iter_batches(256)
            yield from enumerate((record for b in batches for record in b.to_pylist()), 1)
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or is not Parquet"
        raise AssayError(f"Cannot read {path}: {cause}.") from None


def _field(record: Mapping[str, Any], name: str) -> Any:
    """`answer.aliases` is the field `aliases` inside `answer`."""
    if name in record:
        return record[name]
    outer, _, inner = name.partition(".")
    return _field(record[outer], inner) if isinstance(record.get(outer), dict) else _ABSENT


def _text(at: InputRow, name: str, value: Any) -> str:
    if value is None or value is _ABSENT or value != value:  # NaN is Parquet's other empty cell
        return ""
    if isinstance(value, dict):
        inner = ", ".join(f"`{name}.{key}`" for key in value)
        raise at.error(f"`{name}` has fields of its own. Under `columns`, name one of {inner}.")
    if isinstance(value, list | bytes):
        raise at.error(f"`{name}` is not text or a number. Name another under `columns`.")
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if re.search(r"[\ud800-\udfff]", text):
        raise at.error(f"`{name}` holds half of a character. Retype it.")
    return text.replace("\r\n", "\n").strip()


def _answers(at: InputRow, value: Any) -> Any:
    if isinstance(value, str) and value.startswith(('["', "['")):
        try:
            value = json.loads(value)
        except ValueError:
            raise at.error("`answer` looks like a list, but is not valid JSON.") from None
    if not isinstance(value, list):
        return value
    # Within one answer of a list, a semicolon is only punctuation.
    parts = (re.sub("[;；]", ",", _text(at, "answer", part)) for part in value)
    return ";".join(dict.fromkeys(filter(None, parts)))
