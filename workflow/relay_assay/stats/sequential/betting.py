"""The e-process, its stopping rule and its plan. The false-alarm bound rests on this file alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise

import numpy as np
from scipy.special import logsumexp

from relay_assay.stats.dilution.pilot import Floats
from relay_assay.stats.sequential.scores import Picks, Scorer

# By trial from 0, an arm's reply: one, several where peers are pooled, or none if it is missing
# for good. An absent trial is still to be sent, or in flight.
type Replies = Mapping[int, Sequence[Picks]]

ALPHA = 0.005
NEAR_MISS = 0.05
# The usual budget of each arm.
TRIALS = 100
# Where the first batches end. They are small, since a full swap shows early.
FIRST_BATCHES, LATER_BATCH = (8, 10, 12, 16, 20, 28, 40), 12
# The same for the blocks that are bet on. A large block wins more, and a small one learns sooner.
FIRST_BLOCKS, LATER_BLOCK = (1, 2, 4, 8), 2
# Each bet's learner, the share that it bets on, how far it trusts the score, and its first stake.
BETS = [(0, 1.0, 1.0, 0.4), (1, 0.25, 1.0, 0.3), (1, 0.08, 1.3, 0.3)]
# No reply counts as more foreign, or more usual, than this log likelihood ratio.
LARGEST_SCORE = 8.0
# The logarithm of nearly the largest number that a float can hold.
MAX_LOG = 690


@dataclass(frozen=True)
class Evidence:
    # The trials of the batches that are complete, and so count.
    trials: int
    # None once the relay is flagged or the budget is spent.
    next_batch: range | None
    # Pairs of replies, one from each arm, that were bet on.
    n: int
    # The e-process now. Unlike 1 / p, it may be multiplied with independent e-values.
    e_value: float
    # One over the highest that the e-process has been: a p-value however often it is read.
    p: float
    alpha: float = ALPHA

    @property
    def flagged(self) -> bool:
        return self.p <= self.alpha

    @property
    def near_miss(self) -> bool:
        return self.alpha < self.p <= NEAR_MISS


def batches(trials: int = TRIALS) -> Iterator[range]:
    """The trials that every arm sends together."""
    return _split(range(trials), FIRST_BATCHES, LATER_BATCH)


def assess(
    relay: Replies,
    official: Replies,
    trials: int = TRIALS,
    *,
    alpha: float = ALPHA,
    known: Sequence[Picks] = (),
) -> Evidence:
    """Replay the test from its start, as far as the replies and the budget of `trials` reach.

    `known` are earlier official replies to the same request, which only teach the score. With an
    `alpha` of 0 the test never stops early.
    """
    complete, waiting = [], None
    for batch in batches(trials):
        # If part of a batch counted, the fastest replies would choose the bets.
        if not all(trial in relay and trial in official for trial in batch):
            waiting = batch
            break
        complete.append(batch)

    def replies(arm: Replies, block: range) -> list[Picks]:
        return [picks for trial in block for picks in arm[trial]]

    blocks = {
        batch: [
            (replies(relay, block), replies(official, block))
            for block in _split(batch, FIRST_BLOCKS, LATER_BLOCK)
        ]
        for batch in complete
    }
    scorer = Scorer([*known, *chain(*chain(*chain(*blocks.values())))])
    scorer.learn([False] * len(known))
    learner, share, trust, stake = np.array(BETS).T
    log_wealth, peak, seen, pairs, done = np.log(stake), 0.0, len(known), 0, 0
    for batch in complete:
        for ours, theirs in blocks[batch]:
            if not (size := len(ours) + len(theirs)):
                continue
            seen += size
            scores = scorer.scores(seen)[learner.astype(int), -size:].T
            ratios = np.exp(np.clip(trust * scores, -LARGEST_SCORE, LARGEST_SCORE))
            log_wealth = log_wealth + log_payoff(1 - share + share * ratios, len(ours))
            peak = max(peak, float(np.logaddexp.reduce(log_wealth)))
            pairs += min(len(ours), len(theirs))
            # Only now may the score learn which arm gave which reply.
            scorer.learn([True] * len(ours) + [False] * len(theirs))
        done = batch.stop
        if alpha and peak >= -math.log(alpha):
            waiting = None
            break
    e_value = math.exp(min(logsumexp(log_wealth), MAX_LOG))
    return Evidence(done, waiting, pairs, e_value, math.exp(-min(peak, MAX_LOG)), alpha)


def log_payoff(odds: Floats, relay: int) -> Floats:
    """The log of a block's e-value. `odds` are as [reply, bet], with the relay's replies first.

    The payoff is the product of the relay's odds, over the mean of that product for every way to
    deal the block's replies to the two arms. If the relay is honest, each way is as likely as the
    next, so the payoff's mean is exactly 1 for any odds that ignore the block's own arms.
    """
    # By k, the sum of the products of every k replies.
    sums = np.zeros((relay + 1, odds.shape[1]))
    sums[0] = 1
    for row in odds:
        sums[1:] = sums[1:] + row * sums[:-1]
    return np.asarray(np.log(odds[:relay]).sum(0) - np.log(sums[-1] / math.comb(len(odds), relay)))


def _split(trials: range, first_ends: Sequence[int], later_size: int) -> Iterator[range]:
    """The parts of `trials` between fixed ends, so that a larger budget continues the same plan."""
    ends = chain([0], first_ends, count(first_ends[-1] + later_size, later_size))
    for start, stop in pairwise(ends):
        if start >= trials.stop:
            return
        if part := range(max(start, trials.start), min(stop, trials.stop)):
            yield part
