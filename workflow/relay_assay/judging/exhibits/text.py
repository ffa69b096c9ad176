"""Marking a part of a reply. The rest is cut to what a reader needs to place that part."""

import re
from collections.abc import Iterable

from relay_assay.judging.exhibits.kinds import Part, Text

# The characters that are kept at each end of a part, and the most parts that are marked in a text.
KEPT, MOST_MARKS = 120, 4


def cut(text: str, kept: int = KEPT) -> str:
    """The start and the end of a long text, with the number of characters cut between them."""
    if len(text) <= 2 * kept + 40:
        return text
    # A cut inside a word could leave part of a key or a name, which the search for them would miss.
    start = re.sub(r"[\w.-]+\Z", "", text[:kept], flags=re.ASCII)
    end = re.sub(r"\A[\w.-]+", "", text[-kept:], flags=re.ASCII)
    return f"{start}[… {len(text) - len(start) - len(end):,} …]{end}"


def plain(text: str) -> Text:
    return (Part(cut(text)),)


def mark(text: str, *spans: tuple[int, int]) -> Text:
    """The text, with the characters from each span's start up to its end marked."""
    parts, done = [], 0
    for start, end in sorted(spans)[:MOST_MARKS]:
        start, end = max(start, done), max(end, done)
        parts += [Part(cut(text[done:start])), Part(cut(text[start:end]), marked=True)]
        done = end
    return tuple(part for part in (*parts, Part(cut(text[done:]))) if part.text)


def mark_words(text: str, words: Iterable[str]) -> Text:
    """The text, with the first place at which each of these occurs marked."""
    found = (re.search(re.escape(word), text, re.IGNORECASE) for word in words if word)
    return mark(text, *(match.span() for match in found if match))
