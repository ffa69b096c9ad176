"""Whether a difference from a stored reference is more than a model's own drift could make."""

from collections import Counter
from collections.abc import Sequence

from relay_assay.stats.sequential.scores import Picks

# Strong drift moves a model by a distance of about 0.05. A relay is beyond that if all its replies
# are at the first distance, or if its unlike replies alone would have to be at the second.
WHOLE, PART = 0.15, 0.5


def is_beyond_drift(relay: Sequence[Picks], reference: Sequence[Picks], share: float) -> bool:
    """`share` is that of the unlike replies. A mixture's distance grows with its square."""
    return distance(relay, reference) >= min(WHOLE, PART * share**2 or WHOLE)


def distance(relay: Sequence[Picks], reference: Sequence[Picks]) -> float:
    """The squared gap between the two arms' chances of each pick, over the reference's variance.

    It is summed over the positions, and leaves out what sampling alone would add.
    """
    gap = variance = 0.0
    for ours, theirs in zip(zip(*relay, strict=True), zip(*reference, strict=True), strict=True):
        own, other = Counter(ours), Counter(theirs)
        across = sum(n * other[pick] for pick, n in own.items()) / (len(ours) * len(theirs))
        gap += _chance_of_same(own) + _chance_of_same(other) - 2 * across
        variance += 1 - _chance_of_same(other)
    return gap / max(variance, 1)


def _chance_of_same(counts: Counter[str]) -> float:
    """For two different replies."""
    total = counts.total()
    return sum(n * (n - 1) for n in counts.values()) / max(total * (total - 1), 1)
