"""An aspect is one thing that a check compares, such as whether the stop sequence is honoured.

A failure is flagged only if it is repeated, and only if the official API does not fail too.

    method.py     an aspect, and the rule that gives its verdict; read this first
    finding.py    how the aspects of a cell add up to the check's finding
    showing.py    the exhibits of the aspects that are flagged
    table.py      the table in which a check lists its aspects
"""

from relay_assay.judging.aspects.finding import judge_aspects
from relay_assay.judging.aspects.method import (
    IMPACTS,
    MODEL_ALPHA,
    REPEATED,
    Aspect,
    Impact,
    Replies,
    Show,
    Verdict,
    compare,
    format_names,
    format_share,
    in_streams_and_outside,
    names_in,
    note,
    note_unless_needed,
    replies_and_peers,
    replies_or_peers,
    replies_to,
    vendor_of_cell,
)
from relay_assay.judging.aspects.table import AspectRow, AspectTable, ComparedAspect

__all__ = [
    "IMPACTS",
    "MODEL_ALPHA",
    "REPEATED",
    "Aspect",
    "AspectRow",
    "AspectTable",
    "ComparedAspect",
    "Impact",
    "Replies",
    "Show",
    "Verdict",
    "compare",
    "format_names",
    "format_share",
    "in_streams_and_outside",
    "judge_aspects",
    "names_in",
    "note",
    "note_unless_needed",
    "replies_and_peers",
    "replies_or_peers",
    "replies_to",
    "vendor_of_cell",
]
