"""The authors' own text. It goes into the paper as they wrote it, except for two shortcodes.

`{{< var NAME [FORM] >}}` is a number of summary/numbers.csv. `{{< table NAME >}}` is a table that
their rules made, or one of the paper's own. Quarto would only warn about an unknown name, so both
are filled in here.
"""

import csv
import io
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path

from relay_assay.errors import AssayError
from relay_assay.present.markdown import FORMS, escape, listed
from relay_assay.present.summary import Summary
from relay_assay.study.study import Study
from relay_assay.user_files import STORED_BYTES, read_limited

# With three braces, Quarto prints a shortcode as it is.
_SHORTCODE = re.compile(r"(?<!\{)\{\{<\s*(var|table)\b(.*?)>\}\}")
_FIGURE = re.compile(r"\]\(((?:figures|extra)/[^()\s]+)")
_CODE = re.compile(r"(?s)(`+).*?\1")
_FORMS: dict[str, Callable[..., str]] = {
    "": lambda value: f"{value:,}" if isinstance(value, int) else f"{value:.3g}",
    "words": lambda value: FORMS["number"](round(value)),
    "Words": lambda value: FORMS["opening"](FORMS["number"](round(value))),
    "percent": FORMS["percent"],
    "points": FORMS["in_points"],
    "usd": FORMS["usd"],
}


def _variable_text(words: list[str], found: Summary) -> str:
    """The text for `{{< var NAME [FORM] >}}`. `words` are the name and the form."""
    values = {row.name: row.value for row in found.tables.numbers}
    name, form = "".join(words[:1]), " ".join(words[1:])
    if name not in values:
        near = "".join(f" Did you mean {other}?" for other in get_close_matches(name, values, 1))
        raise AssayError(f"no number is called '{name}'; summary/numbers.csv lists them.{near}")
    # These two forms may be followed by the number of decimals.
    digits = [int(form[-1])] if re.fullmatch(r"(percent|points) \d", form) else []
    form = words[1] if digits else form
    if form not in _FORMS:
        raise AssayError(f"'{form}' is no form of a number; use {', '.join(filter(None, _FORMS))}")
    value = values[name]
    if value is None:
        raise AssayError(f"{name} has no value in this study")
    if isinstance(value, bool):
        return "yes" if value else "no"
    parts = value if isinstance(value, list) else [value]
    if all(isinstance(part, str) for part in parts):
        return listed(parts, len(parts)) or "none"
    ends = [round(end) if abs(end) >= 100 and not form else end for end in (parts[0], parts[-1])]
    text = " to ".join(dict.fromkeys(_FORMS[form](end, *digits) for end in ends))
    return str(FORMS["with_points"](text)) if form == "points" else text


def _markdown_table(path: Path) -> str:
    try:
        file = io.StringIO(read_limited(path).decode("utf-8-sig"), newline="")
        header, *rows = filter(None, csv.reader(file))
    except (ValueError, csv.Error):
        raise AssayError(f"{path.name} is not a CSV table with a header") from None
    columns = [[cell for row in rows for cell in row[k : k + 1]] for k in range(len(header))]
    numeric = (all(re.fullmatch(r"[-+−$\d.,%e]*", cell) for cell in cells) for cells in columns)
    lines = [
        map(escape, header),
        ("---:" if right else ":---" for right in numeric),
        *(map(escape, row) for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def read_text(study: Study, name: str) -> str:
    try:
        content = read_limited(study.config_dir / name, STORED_BYTES)
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise AssayError(f"{name} is not UTF-8 text; save it as UTF-8") from None


def _check_closed(text: str) -> None:
    """A comment or block that is left open would swallow the sections that follow it."""
    text = _CODE.sub("", text)
    if "<!--" in re.sub(r"(?s)<!--.*?-->", "", text):
        raise AssayError("a comment opens with <!-- and is never closed with -->")
    fences = re.findall(r"(?m)^:::+ *([^:\s]?)", text)
    if 2 * sum(map(bool, fences)) != len(fences):
        raise AssayError("its lines of colons do not pair up; each `::: {...}` needs one `:::`")


def authors_text(
    study: Study, name: str, found: Summary, made: Mapping[str, Path], tables: Mapping[str, str]
) -> str:
    """`made` holds each file under the path by which a text refers to it, and `tables` holds the
    paper's own tables by their labels.
    """

    def file(path: str) -> Path:
        if path not in made:
            raise AssayError(f"there is no {path}; this study has {', '.join(made) or 'none'}")
        return made[path]

    def filled(match: re.Match[str]) -> str:
        if match[1] == "var":
            return escape(_variable_text(match[2].split(), found))
        table = match[2].strip()
        if not table.startswith("tbl-"):
            return _markdown_table(file(table))
        if table not in tables:
            raise AssayError(f"there is no {table}; this study has {', '.join(tables) or 'none'}")
        return tables[table]

    text = read_text(study, name)
    try:
        _check_closed(text)
        for path in _FIGURE.findall(text):
            file(path)
        return _SHORTCODE.sub(filled, text)
    except AssayError as error:
        raise AssayError(f"{name}: {error}") from None
