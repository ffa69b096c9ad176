"""Searching a study's pages for what a manager cannot read: codes, bare numbers and repeats."""

import re
from collections import Counter
from html.parser import HTMLParser
from typing import get_args

from relay_assay.analyse import flow
from relay_assay.checks.protocol import STREAM_FAULTS
from relay_assay.present.board.building import write_board
from relay_assay.present.language import Language, terms
from relay_assay.present.reports import writing

# The API has fields of these names, which a page may quote.
API_FIELDS = {"service_tier", "inference_geo"}
NAMES = {name for group in terms("en").values() for name in group} | STREAM_FAULTS
CODES = sorted(name for name in NAMES - API_FIELDS if re.search("[_-]", name))
JARGON = re.compile(
    "|".join(
        [
            rf"(?<![\w.-])(?:{'|'.join(CODES)})(?![\w-])",
            r"\b[qpn] ?[=<≤] ?\d|\bq\b|(?<![\w-])\d[\d.]*e-\d+\b",
            r"\b[CSN]{4}\b|\b[Ll]abel [CSN]\b",
            r"(?:(?<![\w.,])\d[\d.]*[,、] ?(?!\d{3}\b)){3}",
            r"\{\w+\}",
        ]
    ),
    re.ASCII,
)
SENTENCE = re.compile(r"\S.{12,}?(?:[.?](?=\s|$)|。)")
INLINE = {"a", "b", "mark", "span", "strong", "code", "i"}
VOID = {"br", "img", "meta", "link", "input", "hr", "col"}


class Passages(HTMLParser):
    """A page's own words, without what it quotes. A heading starts a new passage."""

    def __init__(self, page):
        super().__init__()
        self.passages, self.quoting = [""], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        classes = (dict(attrs).get("class") or "").split()
        if tag in ("h1", "h2", "h3", "tr", "summary") or "finding" in classes:
            self.passages.append("")
        self.passages[-1] += "" if tag in INLINE else "\n"
        if tag not in VOID:
            self.quoting.append(tag in ("style", "script", "pre", "code") or "data" in classes)

    def handle_endtag(self, tag):
        self.passages[-1] += "" if tag in INLINE else "\n"
        if tag not in VOID:
            self.quoting.pop()

    def handle_data(self, data):
        if not any(self.quoting):
            self.passages[-1] += data.replace("\n", " ")


def complaints(page):
    for passage in Passages(page).passages:
        yield from (f"code: {found}" for found in JARGON.findall(passage))
        sentences = Counter(SENTENCE.findall(passage))
        yield from (f"twice: {sentence}" for sentence, n in sentences.items() if n > 1)


def complaints_of_pages(study, monkeypatch):
    """For the board, the cards and the vendors' reports of an analysed study, in each language."""
    monkeypatch.setattr(writing, "has_quarto", lambda: False)
    standing = flow.path(study, flow.STANDING)
    files = []
    for language in get_args(Language):
        files.append(study.results / f"board.{language}.html")
        write_board(study, standing, files[-1], language)
        written = writing.write_reports(study, standing, language)
        written.check()
        files += written.files
    found = {
        complaint: str(file.relative_to(study.results))
        for file in files
        for complaint in complaints(file.read_text("utf-8"))
    }
    return found
