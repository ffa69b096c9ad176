"""The table in which a check lists the aspects that it compared."""

import re
from dataclasses import fields
from typing import Annotated, Any

from relay_assay.judging.aspects.method import Impact, Verdict
from relay_assay.judging.findings import Concern
from relay_assay.judging.tables import INTERNAL, CellRow, Table


class ComparedAspect(CellRow):
    """The columns that users see."""

    aspect: Annotated[str, "The single thing that was compared."]
    official: Annotated[
        str, "What the official API did. A percentage is the share of replies that passed."
    ]
    measured: Annotated[str, "What the relay did."]
    verdict: Annotated[Verdict, "`same`, `differs`, `inconclusive` or `untestable`."]
    impact: Annotated[
        Impact, "A difference `breaks` a client, `changes` what it gets, or is only a `note`."
    ]
    evidence: Annotated[str, "Up to three request ids."]
    concern: Annotated[
        Concern | None, "The buyer's concern that it affects, if not the check's usual one."
    ]

    @property
    def compared(self) -> dict[str, Any]:
        """The values of these columns, without those that a subclass adds."""
        return {field.name: getattr(self, field.name) for field in fields(ComparedAspect)}


class AspectRow(ComparedAspect):
    """The internal columns are for reports and the verdict. `k` and `n` are empty if nothing was
    counted."""

    k: Annotated[int | None, "The relay's replies that failed the test.", INTERNAL] = None
    n: Annotated[int | None, "The relay's replies that could be tested.", INTERNAL] = None
    official_k: Annotated[int | None, "`k` for the official API.", INTERNAL] = None
    official_n: Annotated[int | None, "`n` for the official API.", INTERNAL] = None
    longest_prompt: Annotated[
        int | None, "The input tokens of the longest request that it used.", INTERNAL
    ] = None

    @property
    def name(self) -> str:
        """`aspect` without the id of a clip, which has a digit and may follow the name."""
        return re.sub(r" \S*\d.*", "", self.aspect)


class AspectTable(Table[AspectRow]):
    """A check's table of aspects. It has the name of the check."""

    def __init__(self, check: str) -> None:
        about = f"What the `{check}` check compared, a row for each aspect."
        super().__init__(check, AspectRow, about)
