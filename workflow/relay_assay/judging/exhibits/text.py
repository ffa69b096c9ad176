"""Marking a part of a reply. The rest is cut to what a reader needs to place that part."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import accumulate, takewhile
from operator import eq

from relay_assay.judging.exhibits.kinds import Part, Text

# The characters that are kept at each end of a part, and the most parts that are marked in a text.
KEPT, MOST_MARKS = 120, 8
# Two texts are compared word by word if they have at most so many words, and share this much.
MOST_WORDS, ALIKE = 400, 0.5
# A name such as `gpt-4.1` is one word. Chinese has no spaces, so each character is a word.
_WORD = re.compile(r"\w+(?:[.-]\w+)*|.", re.ASCII | re.DOTALL)


def cut(text: str, kept: int = KEPT) -> str:
    """The start and the end of a long text."""
    if len(text) <= 2 * kept + 40:
        return _visible(text)
    # A cut inside a word could leave part of a key or a name, which the search for them would miss.
    start = re.sub(r"[\w.-]+\Z", "", text[:kept], flags=re.ASCII)
    end = re.sub(r"\A[\w.-]+", "", text[-kept:], flags=re.ASCII)
    return f"{_visible(start)}[…]{_visible(end)}"


def _visible(text: str) -> str:
    """A character that cannot be seen is written as its code, since it may be the fault."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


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


def mark_words(text: str, phrases: Iterable[str]) -> Text:
    """The text, with the first place at which each of these occurs marked."""
    return mark(text, *filter(None, (_place(text, phrase) for phrase in phrases)))


def _place(text: str, phrase: str) -> tuple[int, int] | None:
    """A check may have evened out a phrase's spaces, cut its last word, or added words to it."""
    words = list(map(re.escape, phrase.split()))
    starts = [r"[\s\\]+".join(words[:n]) for n in range(len(words), 0, -1)]
    patterns = [rf"(?<!\w){whole}(?!\w)" for whole in starts[:1]]
    patterns += [rf"{start}[\w+/=]*" for start in starts]
    found = (re.search(pattern, text, re.IGNORECASE | re.ASCII) for pattern in patterns)
    return next((match.span() for match in found if match), None)


def mark_differences(one: str, other: str) -> tuple[Text, Text]:
    """Both texts, each with what the other lacks marked. Unrelated texts are marked whole."""
    words = _WORD.findall(one), _WORD.findall(other)
    # A common start is cheap to find however long the texts are, as where one runs on.
    same = len(list(takewhile(bool, map(eq, *words))))
    changes = [(same, len(words[0]), same, len(words[1]))]
    if max(map(len, words)) - same <= MOST_WORDS:
        matcher = SequenceMatcher(None, words[0][same:], words[1][same:], autojunk=False)
        steps = [
            (a + same, b + same, c + same, d + same)
            for tag, a, b, c, d in matcher.get_opcodes()
            if tag != "equal"
        ]
        shared = same + sum(block.size for block in matcher.get_matching_blocks())
        if len(steps) <= MOST_MARKS and shared > ALIKE * min(map(len, words)):
            changes = steps
    at, other_at = ([0, *accumulate(map(len, each))] for each in words)
    return (
        mark(one, *((at[start], at[end]) for start, end, _, _ in changes)),
        mark(other, *((other_at[start], other_at[end]) for _, _, start, end in changes)),
    )
