"""A dilution test that asks in batches, and stops at a clear difference. See docs/method.md."""

from relay_assay.stats.sequential.betting import (
    ALPHA,
    MAX_LOG,
    TRIALS,
    Evidence,
    Replies,
    assess,
    batches,
)
from relay_assay.stats.sequential.scores import Picks
from relay_assay.stats.sequential.share import Share, estimate_share

__all__ = [
    "ALPHA",
    "MAX_LOG",
    "TRIALS",
    "Evidence",
    "Picks",
    "Replies",
    "Share",
    "assess",
    "batches",
    "estimate_share",
]
