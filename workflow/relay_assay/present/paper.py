"""The paper: Jinja fills the templates under paper/ with the results, and Quarto renders them."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from relay_assay.errors import AssayError
from relay_assay.present.analyses import Analyses, shown, shown_rounds
from relay_assay.present.language import sentences
from relay_assay.present.quarto import run_quarto
from relay_assay.present.results import Results, Row, distinct, where
from relay_assay.study.relays import CONTROL
from relay_assay.study.study import HOME, Study

_NUMBERS = (
    *("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
)


class Markdown(str):
    """Text that is meant as markup. Every other value is escaped on its way into the paper."""


def escape(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    text = "".join(c if c.isprintable() else " " for c in str(value))
    # Quarto expands shortcodes wherever it finds them, so part their braces with a word joiner.
    text = re.sub(r"\{(?=\{)", "{\u2060", " ".join(text.split()))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def _metadata(text: str) -> str:
    """Quarto reads a title a second time, unescaped, and only spaces then part a shortcode."""
    return escape(re.sub(r"(?<=\{)(?=[{<])|(?<=[>}])(?=\})", " ", text))


def _number(n: int) -> str:
    return _NUMBERS[n] if n < len(_NUMBERS) else f"{n:,}"


def _count(n: int, noun: str, plural: str | None = None) -> str:
    return f"{_number(n)} {noun if n == 1 else plural or noun + 's'}"


def _tally(part: list[Row], whole: list[Row], noun: str) -> str:
    return f"{len(part) or 'none'} of {len(whole):,} {noun}{'s' * (len(whole) != 1)}"


def _span(rows: list[Row], column: str, digits: int = 0) -> str:
    values = [row[column] for row in rows]
    return " to ".join(dict.fromkeys(_percent(end, digits) for end in (min(values), max(values))))


def _listed(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _percent(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value * 100:z.{digits}f}%".replace("-", "−")


def _signed(value: float, digits: int = 0) -> str:
    return f"{value:+z,.{digits}f}".replace("-", "−")


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _usd(value: float) -> str:
    return f"${value:z,.{2 if abs(value) >= 1 else 4}f}"


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(HOME / "paper"),
        undefined=StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Quarto's own labels look like Jinja's comments.
        comment_start_string="<#",
        comment_end_string="#>",
    )
    environment.filters |= {
        "number": _number,
        "count": _count,
        "listed": _listed,
        "percent": _percent,
        "signed": _signed,
        "p": _p_value,
        "usd": _usd,
        "thousands": "{:,}".format,
        "where": where,
        "distinct": distinct,
        "shown": shown,
        "shown_rounds": shown_rounds,
        "detail": lambda finding: sentences(finding["detail"], "en"),
        "of_relays": lambda rows: [row for row in rows if row["relay"] != CONTROL],
        "judged": lambda rows: [row for row in rows if row["status"] in ("pass", "flag")],
        "tally": _tally,
        "span": _span,
        "opening": lambda text: text[:1].upper() + text[1:],
    }
    return environment


def _authors_text(study: Study, name: str | None) -> Markdown:
    try:
        return Markdown((study.config_dir / name).read_text("utf-8-sig") if name else "")
    except UnicodeDecodeError:
        raise AssayError(f"{name} is not UTF-8 text; save it as UTF-8") from None


def _wholly_simulated(results: Results) -> bool:
    return results.simulated and all(a["simulated"] for a in results.table("arms", role="relay"))


def simulation_label(results: Results) -> str:
    if _wholly_simulated(results):
        return "Simulated data: no real supplier was tested"
    return "Simulated data in part: some arms were not real endpoints"


def source(study: Study) -> str:
    found, config = Analyses.read(study), study.config
    results = found.primary
    days = sorted(row["started"][:10] for row in results.table("arms") if row["started"])
    live = distinct(results.table("arms", role="official"), "target")
    values: dict[str, Any] = {
        "config": config,
        "analysis": config.analysis,
        "results": results,
        "checks": results.checks,
        "wholly_simulated": _wholly_simulated(results),
        # The targets with no official arm. Some have a stored reference in its place.
        "unpaired": [target for target in results.targets if target not in live],
        "power": found.power,
        "survival": found.survival(),
        "days": list(dict.fromkeys(days[:1] + days[-1:])),
        "figures": {path.stem for path in (study.results / "figures").glob("*.svg")},
        "setting": _authors_text(study, config.paper.setting),
        "discussion": _authors_text(study, config.paper.discussion),
        "version": version("relay-assay"),
    }
    environment = _environment()
    front: Row = {
        "title": _metadata(config.title),
        "author": [{"name": {"literal": _metadata(name)}} for name in config.paper.authors],
        "abstract": " ".join(environment.get_template("abstract.qmd").render(values).split()),
    }
    if results.simulated:
        front["subtitle"] = simulation_label(results)
    if days:
        front["date"] = days[-1]
    header = "".join(f"{k}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in front.items() if v)
    return f"---\n{header}---\n\n{environment.get_template('paper.qmd').render(values)}"


def render_paper(study: Study) -> None:
    # Two renders in one folder would race.
    with tempfile.TemporaryDirectory() as name:
        staging = Path(name)
        shutil.copytree(HOME / "paper" / "quarto", staging, dirs_exist_ok=True)
        shutil.copytree(study.results / "figures", staging / "figures")
        (staging / "paper.qmd").write_text(source(study), encoding="utf-8")
        run_quarto(staging, "render", "paper.qmd")
        for output in ("paper.html", "paper.pdf"):
            shutil.copyfile(staging / output, study.results / output)
