"""Reading `notes.csv`: what the user has found out about each relay, dated and with a source."""

import re
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import NamedTuple

from relay_assay.study.tables import Row, read_table
from relay_assay.study.workbook import Damaged

TOPICS = ("channel", "retention", "training", "entity", "invoices")
LONGEST = 1000


class Note(NamedTuple):
    relay: str
    day: date
    topic: str
    text: str
    link: str


def read_notes(path: Path, relays: Collection[str]) -> list[Note]:
    """Newest first. A study need not have the file."""
    if not path.exists():
        return []
    spelling = {name.casefold(): name for name in relays}
    notes = []
    for row in read_table(path, ("relay", "date", "topic", "note"), ("link",)):
        relay = row.name("relay")
        topic, text, link = (row.text(c) for c in ("topic", "note", "link"))
        if relay.casefold() not in spelling:
            raise row.error(f"the study has no relay '{relay}'. Spell it as in its relays table.")
        if topic.lower() not in TOPICS:
            raise row.error(f"`topic` is '{topic}', which is not one of {', '.join(TOPICS)}.")
        if not 0 < len(text) <= LONGEST:
            raise row.error(f"`note` must hold from 1 to {LONGEST:,} characters.")
        if link and not re.fullmatch(r"https?://[^\s/]\S*", link, re.IGNORECASE):
            raise row.error("`link` must start with https:// or http://, and hold no space.")
        notes.append(Note(spelling[relay.casefold()], _day(row), topic.lower(), text, link))
    return sorted(notes, key=lambda note: note.day, reverse=True)


def _day(row: Row) -> date:
    cell = row.cells["date"]
    text = cell.date if isinstance(cell, Damaged) and cell.date else row.text("date")
    # Only with the year first is there one way to read it.
    found = re.search(r"(?<!\d)(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)", text)
    try:
        return date(*map(int, found.groups() if found else (0, 0, 0)))
    except ValueError:
        raise row.error("`date` must be a day with the year first, such as 2026-12-01.") from None
