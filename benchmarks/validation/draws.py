"""The sequential test's statistics on replies that are drawn from real models' counts or pools.

Prompts for one pick, which stored rounds hold, are measured beside it: with as many requests, and
with as many dollars.
"""

from collections.abc import Callable, Iterator, Sequence
from random import Random

from relay_assay.stats import sequential
from relay_assay.stats.sequential import Picks, one_pick
from validation import claims
from validation.engine import Claim, Observation

EARLY = Claim("flagged within so many requests")
USED = Claim("the share of the budget that is spent")
COVERED = Claim("the interval holds the share")
REQUESTS = 2 * sequential.TRIALS


def lists(
    rng: Random, label: str, share: float, target: Iterator[Picks], substitute: Iterator[Picks]
) -> Iterator[Observation]:
    """One run, in which the relay answers a share of the requests with the substitute."""
    trials = range(sequential.TRIALS)
    official = [next(target) for _ in trials]
    relay = [next(substitute if rng.random() < share else target) for _ in trials]
    evidence = sequential.assess(*({n: [arm[n]] for n in trials} for arm in (relay, official)))
    setting, used = f"lists, {label}", evidence.trials
    yield (claims.CAUGHT if share else claims.SEQUENTIAL_ALARM).observe(setting, evidence.flagged)
    if share:
        found = sequential.estimate_share(relay[:used], official[:used])
        yield COVERED.observe(setting, found.low <= share <= found.high)
        yield USED.observe(setting, 2 * used / REQUESTS)
    for requests in (16, 20, 24) if share == 1 else ():
        yield EARLY.observe(f"{setting}, {requests}", evidence.flagged and 2 * used <= requests)


class _Answers(dict[tuple[str, int], str | None]):
    """An arm's answers by prompt and trial, each drawn when the test asks for it."""

    def __init__(self, draw: Callable[[str], str | None]) -> None:
        self.draw = draw

    def __missing__(self, key: tuple[str, int]) -> str | None:
        return self.setdefault(key, self.draw(key[0]))


def single_picks(
    rng: Random,
    label: str,
    share: float,
    prompts: Sequence[str],
    draws: tuple[Callable[[str], str | None], Callable[[str], str | None]],
    price_ratio: float,
) -> Iterator[Observation]:
    """`draws` give the target's and the substitute's answer. A list costs `price_ratio` answers."""
    target, substitute = draws
    relay = _Answers(lambda prompt: (substitute if rng.random() < share else target)(prompt))
    budget = round(price_ratio * REQUESTS)
    evidence = one_pick.assess(prompts, relay, _Answers(target), budget)
    soon = evidence.flagged and evidence.requests <= REQUESTS
    yield claims.CAUGHT.observe(f"one pick, as many requests, {label}", soon)
    yield claims.CAUGHT.observe(f"one pick, as many dollars, {label}", evidence.flagged)
    yield USED.observe(f"one pick, as many dollars, {label}", evidence.requests / budget)
