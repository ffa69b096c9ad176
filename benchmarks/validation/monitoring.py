"""Years of monitoring on arrays: six providers, a round a day, and the schedule of a comparison.

The alert rule, its retests and the dilution test are the product's own. That test is too slow to
run for every day, so each day's result is drawn from a pool of its results. The other measures are
drawn at assumed rates, which `monitored.py` holds against the whole pipeline.
"""

from collections.abc import Iterator, Mapping
from itertools import batched
from random import Random

import numpy as np

from relay_assay.analyse.standing.alerts import allowances
from relay_assay.analyse.standing.readings import CACHE_MISSES, FAILURES, OUTAGE, WEIGHTS
from relay_assay.campaign.continuing import KNOWN_REPLIES
from relay_assay.checks.dilution.peers import POOLED
from relay_assay.questions.pick_lists import PICKS
from relay_assay.quick.request import MONITOR_EVERY, MONITOR_REQUESTS, PEERS_Q
from relay_assay.stats.detector import MARGIN, Detector, Floats, Mask, Readings, rate_bound
from relay_assay.stats.sequential import Picks, assess, estimate_share
from relay_assay.study.config import MonitorConfig
from validation import claims, planted
from validation.engine import Bench, Claim, Observation
from validation.planted import Model

PROVIDERS, YEAR = 6, 365
CONFIG = MonitorConfig(every=MONITOR_EVERY)
# Each measure, and the check in whose rounds it is taken.
CHECKS = ["dilution", "surplus", "balance", *MONITOR_EVERY]
MEASURES = {name: name for name in CHECKS} | {CACHE_MISSES: "cache", FAILURES: "", OUTAGE: ""}
DILUTION, MISSES, FAILED = (list(MEASURES).index(n) for n in ("dilution", CACHE_MISSES, FAILURES))
# What is assumed of an honest provider: how often any other check flags it, or a round finds it
# down; the share of its requests that fail; and how often it and the official API miss the cache.
FLAG_RATE, FAILURE_RATES, MISS_RATE = 0.01, np.linspace(0, 0.1, PROVIDERS), 0.2
# The requests of a round to one provider, and its turns that could hit the cache.
REQUESTS, TURNS = MONITOR_REQUESTS + 5, 5

RETESTED = Claim("monitoring: an honest day has a retest")
REPEATED = Claim("monitoring: a fault that has alerted alerts again within a month")
ALERTED = Claim("monitoring: a fault alerts in time")


def run(bench: Bench) -> None:
    bench.repeat(6, honest_family)
    bench.repeat_each(10, faulty_family, [[habits] for habits in planted.HABITS])


def _family(rng: Random, habits: str) -> tuple[Model, Model]:
    models = planted.family(rng, list(map(str, range(PICKS))), habits)
    return models["target"], models["distant"]


def honest_family(rng: Random) -> Iterator[Observation]:
    habits = rng.choice(list(planted.HABITS))
    yield from honest_years(rng, "made-up models", _family(rng, habits)[0])


def faulty_family(rng: Random, habits: str) -> Iterator[Observation]:
    # The stated power is for models with firm habits, as frontier models have.
    yield from faults(rng, habits, *_family(rng, habits), is_claimed=habits == "firm habits")


def pool(
    rng: Random, model: Model, substitute: Model, share: float, rounds: int, peers: bool = False
) -> Floats:
    """The dilution test's results in so many rounds, as [field of `Readings`, round].

    With `peers`, the other providers take the place of the official API.
    """
    topics = list(model)[:PICKS]

    def replies(n: int, share: float = 0) -> list[Picks]:
        foreign = [rng.random() < share for _ in range(n)]
        drawn = [planted.draw(rng, each, dict.fromkeys(topics, n)) for each in (model, substitute)]
        return [tuple(drawn[foreign[k]][topic][k].text for topic in topics) for k in range(n)]

    results = []
    for _ in range(rounds):
        each = POOLED if peers else 1
        own, others = replies(MONITOR_REQUESTS, share), replies(MONITOR_REQUESTS * each)
        by_trial = (dict(enumerate(batched(own, 1))), dict(enumerate(batched(others, each))))
        if peers:
            found = assess(*by_trial, MONITOR_REQUESTS, alpha=0)
            flagged, e_value = found.p <= PEERS_Q / PROVIDERS, found.e_value
        else:
            found = assess(*by_trial, MONITOR_REQUESTS, known=replies(KNOWN_REPLIES))
            flagged, e_value = found.flagged, found.e_value
        size = (np.nan, np.nan)
        # The estimate is slow, and an honest relay's matters only after a false alert.
        if share and (e_value > 1 or not peers):
            size = estimate_share(own[: found.trials], others[: found.trials * each])[:2]
        results.append((True, flagged, *size, e_value))
    return np.array(results).T


class Markets:
    """Many markets side by side. The arrays are as [market, provider, measure]."""

    def __init__(self, rng: Random, markets: int, honest: Floats, peers: bool = False) -> None:
        self.peers = peers
        self.rng, self.honest = np.random.default_rng(rng.getrandbits(64)), honest
        self.shape = (markets, PROVIDERS, len(MEASURES))
        self.detector, self.days = Detector(int(np.prod(self.shape))), 0

    def day(self, diluted: Floats | None = None, failing: float = 0) -> tuple[Mask, Floats]:
        """A round and its retests, with these faults in the first provider. It returns the alerts,
        and each market's number of retests."""
        due = np.array([CONFIG.is_due(check, self.days) for check in MEASURES.values()])
        daily = np.array([check not in CONFIG.every for check in MEASURES.values()])
        weights = np.tile(due * [WEIGHTS.get(name, 1) for name in MEASURES], PROVIDERS)
        self.detector.begin(np.tile(allowances(weights, CONFIG.false_alert_rounds), self.shape[0]))
        self.days += 1

        asked, retests = np.broadcast_to(due, self.shape), np.full(self.shape[0], -1.0)
        for _ in range(1 + CONFIG.retests):
            retests += asked.any(axis=(1, 2))
            self.detector.observe(self._readings(asked, diluted, failing))
            doubted = self.detector.to_retest.reshape(self.shape)
            if not doubted.any():
                break
            asked = doubted.any(2, keepdims=True) & (daily | doubted.any(1, keepdims=True))
        return self.detector.conclude()[0].reshape(self.shape), retests

    def _readings(self, asked: Mask, diluted: Floats | None, failing: float) -> Readings:
        rng, cells = self.rng, self.shape[:2]
        flagged = rng.random(self.shape) < FLAG_RATE
        size, low, e_value = np.full((3, *self.shape), np.nan)

        tested = self.honest[:, rng.integers(self.honest.shape[1], size=cells)]
        if diluted is not None:
            tested[..., 0] = diluted[:, rng.integers(diluted.shape[1], size=cells[0])]
        for field, values in zip((flagged, size, low, e_value), tested[1:], strict=True):
            field[..., DILUTION] = values
        if self.peers:
            passing = np.where(flagged[..., DILUTION], 0, e_value[..., DILUTION])
            is_behind = (passing > 1) & (passing < passing.max(1, keepdims=True))
            e_value[..., DILUTION][is_behind] = 1

        rates = np.append(failing, FAILURE_RATES[1:])
        official_misses = rng.binomial(TURNS, MISS_RATE, (cells[0], 1)) / TURNS
        for measure, n, rate, usual in (
            (FAILED, REQUESTS, rates, 0),
            (MISSES, TURNS, MISS_RATE, official_misses),
        ):
            k = rng.binomial(n, rate, cells)
            bounds = rate_bound(np.arange(n + 1.0), np.full(n + 1, float(n)))
            size[..., measure], low[..., measure] = np.maximum(k / n - usual, 0), bounds[k] - usual
            flagged[..., measure] = low[..., measure] > MARGIN
        return Readings(*(field.ravel() for field in (asked, flagged & asked, size, low, e_value)))


def honest_years(
    rng: Random, label: str, model: Model, years: int = 12, peers: bool = False
) -> Iterator[Observation]:
    markets = Markets(rng, years, pool(rng, model, model, 0, 150, peers), peers)
    for _ in range(YEAR):
        alerts, retests = markets.day()
        for alerted, retested in zip(alerts.any(axis=(1, 2)), retests, strict=True):
            yield claims.FALSE_ALERT.observe(label, alerted)
            yield RETESTED.observe(label, retested > 0)


def faults(
    rng: Random,
    label: str,
    model: Model,
    substitute: Model,
    is_claimed: bool = True,
    peers: bool = False,
) -> Iterator[Observation]:
    """Each fault begins after an honest month, in ten markets, and lasts for a month more."""
    honest = pool(rng, model, substitute, 0, 15, peers)
    share, swap = (pool(rng, model, substitute, *each, peers) for each in ((0.3, 30), (1, 10)))

    def onset(measure: int, *stages: Mapping[str, object]) -> list[Mask]:
        """For each stage, the first provider's alerts as [day, market]."""
        markets = Markets(rng, 10, honest, peers)
        days = [[markets.day(**stage)[0][:, 0, measure] for _ in range(30)] for stage in stages]
        return [np.array(alerts) for alerts in days]

    _, by_share, by_growth = onset(DILUTION, {}, {"diluted": share}, {"diluted": swap})
    _, by_swap = onset(DILUTION, {}, {"diluted": swap})
    _, by_failures = onset(FAILED, {}, {"failing": 0.5})
    for claim, name, alerted in (
        (claims.SWAP_ALERT, "a full swap, in one round", by_swap[0]),
        (claims.SHARE_ALERT, "a 30% share, in three", by_share[:3].any(0)),
        (None, "a 30% share, in seven", by_share[:7].any(0)),
        (None, "a 30% share that becomes a swap, in three", by_growth[:3].any(0)),
        (None, "half of the requests fail, in one", by_failures[0]),
    ):
        for each in alerted:
            if claim and is_claimed:
                yield claim.observe(label, each)
            else:
                yield ALERTED.observe(f"{label}, {name}", each)
    for name, alerts in (("a full swap", by_swap), ("a 30% share", by_share)):
        yield from (REPEATED.observe(f"{label}, {name}", n > 1) for n in alerts.sum(0) if n)
