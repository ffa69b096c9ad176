"""The dilution check's tables."""

from typing import Annotated, Literal

from relay_assay.judging.findings import Status
from relay_assay.judging.tables import INTERNAL, SHARE, CellRow, Table

# An honest relay's running product of e-values ever gets this high with chance at most 1 in 100.
E_THRESHOLD = 100

Cause = Literal["model", "wrapper", "unknown"]
_EValue = Annotated[
    float, "This round's evidence against an honest relay, whose mean is at most 1."
]


class DilutionRow(CellRow):
    """Each cell's test of partial substitution, and its estimated share."""

    planned: Annotated[int, "Requests planned for the relay."]
    official_requests: Annotated[int, "Requests of the official arm."]
    n: Annotated[int, "The relay's answers to probes that the official arm answered too."]
    p: Annotated[
        float, "The p-value of the mixture and general tests together, or the sequential test's."
    ]
    q: Annotated[float, "The same, adjusted by Benjamini-Hochberg within its family."]
    mixture_p: Annotated[
        float | None, "The p-value against a mixture with a piloted substitute."
    ] = None
    general_p: Annotated[float, "The p-value against any other model."]
    fit_p: Annotated[float | None, "Small when not even the best mixture explains the answers."] = (
        None
    )
    e_value: _EValue
    substitute: Annotated[str | None, "The substitute that fits best."] = None
    share: Annotated[
        float | None,
        "Its estimated share. With no substitute, that of the replies unlike the official ones.",
        SHARE,
    ] = None
    low: Annotated[float | None, "The lower end of the 95% interval.", SHARE] = None
    high: Annotated[float | None, "The upper end.", SHARE] = None
    share_is_confident: Annotated[bool, "Whether the share may be quoted."]
    token_surplus: Annotated[
        bool, "Whether the cell has a token surplus, as a hidden prompt would cause."
    ]
    status: Annotated[Status, "The finding's status."]
    fits: Annotated[
        Cause | None,
        "For a flag, what the replies fit: `model`, `wrapper`, or `unknown` if they do not tell.",
    ] = None
    e_threshold: Annotated[float, "The product that counts as a difference.", INTERNAL] = (
        E_THRESHOLD
    )


class PeerEvidenceRow(CellRow):
    """With no official arm: each cell's evidence against the majority of its peers."""

    e_value: _EValue
    share: Annotated[
        float | None, "If that is over 1, the share of its replies unlike the majority's.", SHARE
    ]
    low: Annotated[float | None, "The lower end of the 95% interval.", SHARE]
    e_threshold: Annotated[float, "The product that counts as a difference.", INTERNAL]


class ProductRow(CellRow):
    """Each cell's evidence, multiplied over the rounds."""

    e_value: _EValue
    e_product: Annotated[float, "The product so far."]
    crossed: Annotated[
        bool,
        f"Whether it has ever reached {E_THRESHOLD}, 200 for the sequential test, or among peers"
        " what one round needs for a flag.",
    ]


DILUTION = Table("dilution", DilutionRow)
PEER_EVIDENCE = Table("dilution_peers", PeerEvidenceRow)
SUMMED = Table("dilution_rounds", ProductRow)
