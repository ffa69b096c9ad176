"""Candidate questions."""

from typing import Literal

from relay_assay.wire.types import Frozen

Match = Literal["exact", "contains", "numeric", "review", "choice"]


class Candidate(Frozen):
    id: str
    category: str
    prompt: str
    # Accepted answers, separated by `;`. For `choice`, the options, if the prompt lists any.
    answer: str
    match: Match
    tolerance: float = 0.0
    source: str = ""
