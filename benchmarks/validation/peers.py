"""Relays that are compared with one another, as `assay compare` does with no official API."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random

from validation import claims, planted, product
from validation.engine import Bench, Observation
from validation.planted import KEYS, TRIALS, Model, draw, lister, mix, routed

# Each relay's share of the substitute.
MARKETS = {
    "3 honest": [0] * 3,
    "6 honest": [0] * 6,
    "5 honest, 1 swapped": [1] + [0] * 5,
    "5 honest, 1 with 25%": [0.25] + [0] * 5,
}


def run(bench: Bench) -> None:
    bench.repeat_each(15, by_habits, [[name] for name in MARKETS])
    bench.repeat_each(30, by_accuracy, [(0.6, "6 honest"), (0.98, "5 honest, 1 swapped")])


def by_habits(rng: Random, market: str) -> Iterator[Observation]:
    models = planted.family(rng, list(product.OPEN_QUESTIONS), rng.choice(list(planted.HABITS)))
    yield from compare(rng, market, models["target"], models["distant"], MARKETS[market])


def compare(
    rng: Random, label: str, model: Model, substitute: Model, shares: Sequence[float]
) -> Iterator[Observation]:
    own = lister(rng, model)
    other = lister(rng, {topic: substitute[topic] for topic in model})
    round = product.Round("dilution", **product.AMONG_PEERS_ANALYSIS)
    served = _named(rng, shares)
    arms = {relay: routed(rng, own, other, share) for relay, share in served.items()}
    round.add_lists("target", arms, product.PEER_TRIALS)
    yield from _observed(round, "dilution", label, served)


def by_accuracy(rng: Random, rate: float, market: str) -> Iterator[Observation]:
    model = planted.solver(rng, rate)
    substitute = planted.weaker(rng, model)
    round = product.Round("accuracy", seed=rng.getrandbits(32), **product.AMONG_PEERS_ANALYSIS)
    round.sell("target", against_peers=True, bank=product.bank(KEYS))
    served = _named(rng, MARKETS[market])
    for relay, share in served.items():
        round.add(relay, "target", "bank", draw(rng, mix(model, substitute, share), TRIALS))
    yield from _observed(round, "accuracy", f"{rate:.0%} right, {market}", served)


def _named(rng: Random, shares: Sequence[float]) -> dict[str, float]:
    """Ties fall by the order of the relays, which must not favour the honest ones."""
    return {f"relay{number}": share for number, share in enumerate(rng.sample(shares, len(shares)))}


def _observed(
    round: product.Round, check: str, label: str, served: Mapping[str, float]
) -> Iterator[Observation]:
    faulty = {relay for relay, share in served.items() if share}
    flagged = {f.relay for f in product.Results(round).findings(check) if f.status == "flag"}
    yield claims.PEERS_ALARM.observe(f"{check}, {label}", bool(flagged - faulty))
    if faulty:
        yield claims.CAUGHT.observe(f"peers, {check}, {label}", faulty <= flagged)
