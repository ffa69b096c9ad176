"""An exhibit is a piece of evidence that a check hands over with a finding, for a page to draw.

    kinds.py   the four kinds, and how they are stored; read this first
    text.py    marking a part of a reply, and cutting the rest
    pairs.py   making a pair from two replies

Exhibits are made from the same replies as the finding. So they hold nothing of an envelope, and
where a bundle withholds questions or names, they are withheld here too.
"""

from relay_assay.judging.exhibits.kinds import (
    Against,
    Count,
    Counts,
    Entry,
    Exhibit,
    Ledger,
    Line,
    Pair,
    Part,
    Point,
    Repeat,
    Series,
    Text,
    request_ids,
)
from relay_assay.judging.exhibits.pairs import (
    REPLY,
    Reading,
    against,
    pair,
    repeat,
    said,
    same_request,
)
from relay_assay.judging.exhibits.text import mark, mark_words, plain

__all__ = [
    "REPLY",
    "Against",
    "Count",
    "Counts",
    "Entry",
    "Exhibit",
    "Ledger",
    "Line",
    "Pair",
    "Part",
    "Point",
    "Reading",
    "Repeat",
    "Series",
    "Text",
    "against",
    "mark",
    "mark_words",
    "pair",
    "plain",
    "repeat",
    "request_ids",
    "said",
    "same_request",
]
