"""The providers in a table: a simple one with name, url, key and model, or a study's relays.csv."""

import os
import re
from pathlib import Path
from typing import Any

from relay_assay.errors import AssayError
from relay_assay.messages import say
from relay_assay.quick.aliases import is_same
from relay_assay.quick.providers.provider import Provider, host_or_empty
from relay_assay.spreadsheets.reading import InputRow, read_table
from relay_assay.study.misplaced_keys import holds_key
from relay_assay.study.relays import COLUMNS

_NUMBER_COLUMNS = [
    *(name for name in COLUMNS if name.endswith("_price")),
    "long_above",
    "concurrency",
    "rpm",
]


def from_table(path: Path, model: str) -> list[Provider]:
    try:
        rows = read_table(path, (), ("name", "url", "key", *COLUMNS))
        if not all({"url", "base_url"} & row.cells.keys() for row in rows):
            raise AssayError(f"{path} needs a header with the columns name, url, key and model")
        named = [(row.name("name") or row.name("relay"), row) for row in rows]
        matching = [(name, row) for name, row in named if _sells(row, model)]
        # A provider's other rows, and rows with a target, are for other models.
        matched_names = {name for name, _ in matching}
        return [
            _from_row(name, row, model)
            for name, row in named
            if (name, row) in matching
            or not (row.text("target") or (name and name in matched_names))
            # With a key in its place, the row does not say which model it is for.
            or holds_key(row.text("target") or row.text("model"))
        ]
    except AssayError as error:
        # The table reader quotes a cell that it cannot use, and that cell may be a key.
        raise AssayError(re.sub(r"'[^'\s]{8,}'", "'…'", str(error))) from None


def _sells(row: InputRow, model: str) -> bool:
    return row.text("target") == model or is_same(row.text("model"), model)


def _from_row(name: str, row: InputRow, model: str) -> Provider:
    url = row.text("url") or row.text("base_url")
    key = row.text("key")
    variable = row.text("key_env")
    # The key column may name a variable, as KEY, $KEY or ${KEY}.
    if key in os.environ or re.fullmatch(r"\$\{?\w+\}?|[A-Z]+(_[A-Z\d]{1,12})+", key):
        key, variable = "", key.strip("${}")
    cells: dict[str, Any] = {column: row.number(column) for column in _NUMBER_COLUMNS}
    cells |= {column: row.text(column) for column in ("key_header", "headers", "batch")}
    cells["protocol"] = row.text("protocol").lower()
    # Another currency needs a rate, which only a study's config gives.
    if row.text("currency").upper() in ("", "USD"):
        cells["balance"] = row.text("balance").lower()
    alias = row.text("model")
    provider = Provider(
        name or host_or_empty(url),
        url,
        [alias],
        key,
        variable,
        cells=cells,
        problem=None if url else say("It has no address."),
        place=f"{row.path.name}, row {row.line}",
        non_secret={
            column: cell
            for column, cell in row.cells.items()
            if column != "key" and isinstance(cell, str)
        },
    )
    return provider if alias and row.text("target") else provider.selling(model, stated=alias)
