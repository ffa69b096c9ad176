"""A report as a list of blocks. report.html lays them out as HTML, and report.typ as a PDF."""

import base64
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from relay_assay.messages import Message
from relay_assay.present.language import Language, phrases, sentences, translate, with_check_names
from relay_assay.present.pages import page
from relay_assay.present.quarto import run_quarto
from relay_assay.spreadsheets.writing import visible

Block = dict[str, Any]
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Sentences(list[Message]):
    """Messages that make one paragraph."""


class Phrases(list[Message]):
    """Messages that make a list in one line."""


Text = str | Message | Sentences | Phrases
# The cells of one row of a table. A block is a cell made by `tag`.
TableRow = list[Text | Block]


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def block(kind: str, **content: object) -> Block:
    return {"kind": kind, **content}


def fold(label: Text, blocks: Iterable[Block]) -> list[Block]:
    """Blocks that a page shows on request, and a PDF always. With no blocks there is no fold."""
    inside = list(blocks)
    return [block("fold", text=label, blocks=inside)] if inside else []


def tag(text: Text, tone: str, caveat: Text = "") -> Block:
    """In a table, the caveat is shown under the tag."""
    return {"text": text, "tone": tone, "caveat": caveat}


def table(
    head: Sequence[Text],
    widths: Sequence[float],
    rows: Sequence[Sequence[Text | Block]],
    *,
    numbers: Sequence[int] = (),
    marked: int = -1,
) -> Block:
    """`numbers` are the columns to align right, and `marked` is the row to highlight."""
    cells = [[c if isinstance(c, dict) else tag(c, "") for c in row] for row in rows]
    return block("table", head=head, widths=widths, rows=cells, numbers=numbers, marked=marked)


def translated(part: Any, language: Language) -> Any:
    """A copy of a document or a part of one, with every message replaced by its text."""
    match part:
        case Message():
            return translated(translate(with_check_names(part, language), language), language)
        case Sentences():
            messages = (with_check_names(message, language) for message in part)
            return translated(sentences(messages, language), language)
        case Phrases():
            messages = (with_check_names(message, language) for message in part)
            return translated(phrases(messages, language), language)
        case str():
            return visible(_SURROGATE.sub("\ufffd", part))
        case dict():
            return {key: translated(value, language) for key, value in part.items()}
        case list() | tuple():
            return [translated(value, language) for value in part]
    return part


def strings(part: Any) -> Iterator[str]:
    """The text that a part shows. Of a message, this gives the values but not the template."""
    match part:
        case Message():
            yield from strings(list(part.values.values()))
        case str():
            yield part
        case dict():
            yield from strings([v for k, v in part.items() if k not in ("kind", "tone", "jpegs")])
        case list() | tuple():
            for value in part:
                yield from strings(value)


def as_html(document: Block, language: Language) -> bytes:
    return page("reports/report.html", **translated(document, language), language=language)


def as_pdf(document: Block, language: Language) -> bytes:
    # Typst reads the values from a JSON file, so it never interprets one as markup.
    values = translated(document, language) | {"language": language}
    with TemporaryDirectory() as staging:
        folder = Path(staging)
        for stills in (b for b in values["blocks"] if b["kind"] == "stills"):
            for n, jpeg in enumerate(stills.pop("jpegs")):
                (folder / f"still-{n}.jpg").write_bytes(base64.b64decode(jpeg))
        # An exhibit is not JSON, and is drawn from the table beside it.
        (folder / "report.json").write_text(json.dumps(values, default=lambda exhibit: None))
        shutil.copy(Path(__file__).with_name("report.typ"), folder)
        run_quarto(folder, "typst", "compile", "report.typ")
        return (folder / "report.pdf").read_bytes()
