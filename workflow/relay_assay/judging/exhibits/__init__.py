"""An exhibit is a piece of evidence that a check hands over with a finding, for a page to draw.

    kinds.py      the four kinds, and how they are stored; read this first
    pairs.py      making a pair from two replies
    readings.py   what a pair reads from each reply
    text.py       marking a part of a reply, and cutting the rest
    series.py     making a series from the replies to the same requests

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
    against,
    best_example,
    how_often,
    pair,
    repeat,
    same_request,
    until_seen,
)
from relay_assay.judging.exhibits.readings import (
    CACHE_READ,
    CALLS,
    FINISH,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REPLY,
    REPLY_WITH_CALLS,
    STATUS,
    WORDING,
    Reading,
    said,
    with_matches,
)
from relay_assay.judging.exhibits.series import by_request, mean_outputs
from relay_assay.judging.exhibits.text import cut, mark, mark_words, plain

__all__ = [
    "CACHE_READ",
    "CALLS",
    "FINISH",
    "INPUT_TOKENS",
    "OUTPUT_TOKENS",
    "REPLY",
    "REPLY_WITH_CALLS",
    "STATUS",
    "WORDING",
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
    "best_example",
    "by_request",
    "cut",
    "how_often",
    "mark",
    "mark_words",
    "mean_outputs",
    "pair",
    "plain",
    "repeat",
    "request_ids",
    "said",
    "same_request",
    "until_seen",
    "with_matches",
]
