"""The test of stored rounds whose requests each asked for one pick. It must not change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.special import logsumexp, rel_entr, softmax

from relay_assay.errors import AssayError
from relay_assay.stats.dilution.pilot import Floats
from relay_assay.stats.sequential.one_pick_forecast import SHARES, STAKES, Forecast

# Normalised answers by probe and trial. None is a reply that is missing for good, and an absent
# key a request that is still to be sent or in flight.
type Replies = Mapping[tuple[str, int], str | None]

ALPHA = 0.005
NEAR_MISS = 0.05
# Relay requests in each batch; the list repeats. The first are small, as a full swap shows early.
BATCH_SIZES = (5, 5, 5, 5, 8, 8, 8, 8, 12, 12, 12, 12)
BUDGET = 2 * sum(BATCH_SIZES)
# A bonus to an untried probe's expected growth for a unit of share. It decays with each request.
EXPLORATION, EXPLORATION_DECAY = 0.05, 1.25
RANK_DECAY = 0.3
# A share is ruled out once an honest relay explains the answers this many times better. At 20, a
# model with varied answers passed above the limit in a tenth of runs.
LIMIT_ODDS = 80
# On the development models, four times the requests about halved the limit.
LIMIT_DECAY = 0.5


@dataclass(frozen=True)
class Batch:
    """One probe, and the trials of it that each arm is to send."""

    probe: str
    trials: range

    @property
    def requests(self) -> int:
        return 2 * len(self.trials)


@dataclass(frozen=True)
class Evidence:
    # The batches that are complete, and so count.
    batches: tuple[Batch, ...]
    # None once the relay is flagged or the budget holds no further batch.
    next_batch: Batch | None
    # Bets made. Each took an answer from both arms.
    n: int
    # The e-process now. Unlike 1 / p, it may be multiplied with independent e-values.
    e_value: float
    # One over the highest that the e-process has been: a p-value however often it is read.
    p: float
    # An estimate of the largest share of a clearly different model that may have been missed. It
    # rests on the forecasts' idea of such a model, and is no bound. 1 rules nothing out.
    limit: float

    @property
    def requests(self) -> int:
        return sum(batch.requests for batch in self.batches)

    @property
    def flagged(self) -> bool:
        return self.p <= ALPHA

    @property
    def near_miss(self) -> bool:
        return ALPHA < self.p <= NEAR_MISS

    def more_requests(self, share: float) -> int | None:
        """Roughly what would bring the limit down to `share`, in both arms together.

        None where nothing is ruled out yet, since there is then no trend to extend.
        """
        if not 0 < share <= 1:
            raise AssayError(f"A share is above 0 and at most 1, not {share}.")
        if self.limit == 1:
            return None
        return max(0, math.ceil(self.requests * ((self.limit / share) ** (1 / LIMIT_DECAY) - 1)))


def assess(
    probes: Sequence[str], relay: Replies, official: Replies, budget: int = BUDGET
) -> Evidence:
    """Replay the test from its start, as far as the replies and `budget` (both arms) reach.

    `probes` come best first. The budget only cuts the plan short, so a larger one continues the
    same evidence. The other arguments must stay as they were at the first batch.
    """
    if not probes:
        raise AssayError("The sequential test needs a probe.")
    states = {probe: _ProbeState(probe) for probe in probes}
    ranks = np.arange(1, len(states) + 1) ** -RANK_DECAY
    log_wealth, peak, spent = np.log(STAKES), 0.0, 0
    batches: list[Batch] = []
    waiting = None
    for size in cycle(BATCH_SIZES):
        belief = softmax(log_wealth)
        priority = ranks * [state.priority(belief) for state in states.values()]
        # Rounded, so that a tie goes to the earlier probe on every machine.
        state = list(states.values())[priority.round(9).argmax()]
        batch = state.batch(size)
        spent += batch.requests
        if math.exp(-peak) <= ALPHA or spent > budget:
            break
        try:
            answers = _answers(relay, batch), _answers(official, batch)
        except KeyError:
            # If part of a batch counted, the fastest replies would choose the bets.
            waiting = batch
            break
        if payoffs := state.bet_on(size, *answers):
            path = log_wealth + np.cumsum(payoffs, axis=0)
            log_wealth, peak = path[-1], max(peak, float(logsumexp(path, axis=1).max()))
        batches.append(batch)
    return Evidence(
        batches=tuple(batches),
        next_batch=waiting,
        n=sum(state.bets for state in states.values()),
        e_value=math.exp(logsumexp(log_wealth)),
        p=math.exp(-peak),
        limit=_limit(np.sum([state.support for state in states.values()], axis=0)),
    )


def log_payoff(
    relay: Floats, official: Floats, relay_rows: Sequence[int], official_rows: Sequence[int]
) -> Floats:
    """The log of a block's e-value, given each arm's forecast as [share, row].

    Each answer pays its own arm's forecast over the pooled one. If both arms draw from one
    distribution, the factors' means average exactly 1, so the mean payoff is at most 1 (AM-GM).
    """
    m, n = len(relay_rows), len(official_rows)
    pooled = (m * relay + n * official) / (m + n)
    factors = np.hstack([(relay / pooled)[:, relay_rows], (official / pooled)[:, official_rows]])
    return np.asarray(np.log(factors).sum(1))


class _ProbeState:
    """One probe's forecast, and what has been spent on it."""

    def __init__(self, probe: str):
        self.probe, self.forecast = probe, Forecast()
        self.asked = self.bets = 0
        self.growth, self.support = np.zeros((2, len(SHARES)))

    def priority(self, belief: Floats) -> float:
        # A probe whose replies go missing earns that much less.
        growth = belief @ self.growth * (self.bets + 1) / (self.asked + 1)
        exploration = EXPLORATION * (1 + self.asked) ** -EXPLORATION_DECAY
        return float(growth / (belief @ SHARES) + exploration)

    def batch(self, size: int) -> Batch:
        return Batch(self.probe, range(self.asked, self.asked + size))

    def bet_on(self, size: int, relay: list[str], official: list[str]) -> list[Floats]:
        """Split a batch's answers into blocks that hold both arms, and bet on each in turn."""
        forecast, blocks, payoffs = self.forecast, min(len(relay), len(official)), []
        for i in range(blocks):
            ours, theirs = relay[i::blocks], official[i::blocks]
            rows = ([forecast.row(answer) for answer in arm] for arm in (ours, theirs))
            payoffs.append(log_payoff(*forecast.chances(), *rows))
            # Only now may the forecast see the block.
            for answer in theirs:
                forecast.learn(answer, part=0.0)
            for answer in ours:
                forecast.learn(answer)
        self.asked += size
        self.bets += blocks
        self._update_growth()
        return payoffs

    def _update_growth(self) -> None:
        """For each share: the next block's expected log payoff, and the log Bayes factor so far."""
        if self.bets:
            relay, official = self.forecast.chances()
            pooled = (relay + official) / 2
            gains = rel_entr(relay, pooled) + rel_entr(official, pooled)
            self.growth, self.support = gains.sum(1), self.forecast.support()


def _answers(replies: Replies, batch: Batch) -> list[str]:
    answers = (replies[batch.probe, trial] for trial in batch.trials)
    return [answer for answer in answers if answer is not None]


def _limit(support: Floats) -> float:
    """The share above which the log Bayes factor stays below -log(LIMIT_ODDS), interpolated."""
    shares, margin = np.append(0, SHARES), np.append(0, support) + math.log(LIMIT_ODDS)
    last = np.flatnonzero(margin > 0)[-1]
    if last == len(SHARES):
        return 1.0
    return float(np.interp(0, margin[[last + 1, last]], shares[[last + 1, last]]))
