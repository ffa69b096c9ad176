"""A check's exhibit as a block. A page draws the exhibit itself, and a PDF draws it as a table."""

from collections.abc import Iterable

from relay_assay.judging.exhibits import Counts, Exhibit, Ledger, Pair, Part, Series
from relay_assay.messages import Message, say
from relay_assay.present import exhibit_words as words
from relay_assay.present.reports.document import Block, Text, block, table

OWN_SIDE = say("Your relay")


def exhibit_block(exhibit: Exhibit, folded: bool) -> Block:
    """Of a folded one, a page shows only the title until it is opened."""
    given: list[tuple[Text, Text | None]] = []
    if isinstance(exhibit, Pair | Counts):
        given.append((words.PROMPT, exhibit.prompt))
    if isinstance(exhibit, Pair):
        given += [(words.SETTINGS, "\n".join(exhibit.settings)), ("", exhibit.expected)]
    return block(
        "exhibit",
        exhibit=exhibit,
        folded=folded,
        relay=OWN_SIDE,
        title=exhibit.title,
        given=[(label, text) for label, text in given if text],
        table=_ledger(exhibit) if isinstance(exhibit, Ledger) else _side_by_side(exhibit),
    )


def _cell(parts: Iterable[Part], bar: float | None = None) -> Block:
    """`bar` is the length of a bar beside the text, as a share of the longest."""
    return {"parts": [(part.text, part.marked) for part in parts], "bar": bar}


def _side_by_side(exhibit: Pair | Counts | Series) -> Block:
    corner: Text = ""
    widths = [3.0, 3.0, 3.0]
    match exhibit:
        case Pair():
            widths = [1.5, 4, 4]
            rows = [
                [_cell([Part(line.label)]), _cell(line.relay), _cell(line.other)]
                for line in exhibit.lines
            ]
        case Counts():
            rows = [
                [
                    _cell([Part(row.label, row.marked)]),
                    *(
                        _cell([Part(words.share(k, n))], k / n if k is not None and n else None)
                        for k, n in ((row.k, row.n), (row.other_k, row.other_n))
                    ),
                ]
                for row in exhibit.counts
            ]
        case Series():
            corner = exhibit.steps
            values = [(point.relay, point.other) for point in exhibit.points]
            longest = max((abs(value or 0) for both in values for value in both), default=0) or 1
            rows = [
                [
                    _cell([Part(point.label, point.marked)]),
                    *(_cell([Part(words.number(v))], v and max(v, 0) / longest) for v in both),
                ]
                for point, both in zip(exhibit.points, values, strict=True)
            ]
    head: list[Text] = [corner, OWN_SIDE]
    if exhibit.against:
        head.append(words.other_side(exhibit.against))
    drawn = table(head, widths[: len(head)], [row[: len(head)] for row in rows])
    return drawn | {"note": exhibit.measure if isinstance(exhibit, Series) else ""}


def _ledger(exhibit: Ledger) -> Block:
    rows = []
    for entry in exhibit.entries:
        cells: list[str | Message] = [entry.label, *words.ledger_cells(entry)]
        parts = [Part(text, entry.role == "excess" and bool(text)) for text in cells]
        rows.append([_cell([part]) | {"bold": entry.role == "total"} for part in parts])
    return table(
        ["", *words.LEDGER_HEADS], [4, 2.4, 1.3, 1.3, 1.4, 1.2], rows, numbers=[2, 3, 4, 5]
    )


def whole_texts(exhibit: Exhibit) -> list[str]:
    """Each marked text in one piece, for a search: a mark can split a name in two."""
    sides = (
        side
        for line in (exhibit.lines if isinstance(exhibit, Pair) else ())
        for side in (line.relay, line.other)
    )
    return ["".join(part.text for part in side if isinstance(part.text, str)) for side in sides]
