"""The dilution check on real models' habits: relaycheck's counts for three GPT-6 models.

Each run takes a fresh pilot out of the counts, and draws every later reply, with replacement, from
the samples that are left.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np

from validation import claims, dilution, files, planted, product
from validation.engine import Bench, Claim, Observation
from validation.planted import Model, Reply, draw, mix, sometimes
from validation.relaycheck_rule import REFERENCE_SAMPLES, relaycheck_p

TARGET, DISTANT, CLOSE = "gpt-6-astra", "gpt-6-luna", "gpt-6.1-sol"
SERVED = [(DISTANT, 0.05), (DISTANT, 0.1), (DISTANT, 0.25), (CLOSE, 1.0)]
PANELS = {"for Luna": (DISTANT,), "for Sol": (CLOSE,), "for both": (DISTANT, CLOSE)}
# Dirichlet concentrations that give 24 replies against 100 a dispersion factor of 1.1 and of 2.
DRIFTS = {"mild": 190, "strong": 19}
BURST_REQUESTS = 10

IN_BURSTS = Claim("dilution: the interval holds the long-run share of a relay that works in bursts")
RELAYCHECK = Claim("our rendering of relaycheck's rule gives p <= 0.01")


def run(bench: Bench) -> None:
    files.counts(bench.file, TARGET, DISTANT, CLOSE)
    bench.repeat_each(1000, market, [(bench.file, panel) for panel in PANELS])
    bench.repeat(1000, stress, bench.file)
    bench.repeat(1000, relaycheck, bench.file)


def piloted(rng: Random, path: Path) -> tuple[dict[str, Model], product.Pilot]:
    models, pilot = {}, {}
    for name, counts in files.counts(path, TARGET, DISTANT, CLOSE).items():
        samples = {q: rng.sample(list(own.elements()), own.total()) for q, own in counts.items()}
        pilot[name] = {q: texts[: dilution.PILOT] for q, texts in samples.items()}
        rest = {q: Counter(texts[dilution.PILOT :]) for q, texts in samples.items()}
        models[name] = planted.from_counts(rest)
    return models, pilot


def market(rng: Random, path: Path, panel_for: str) -> Iterator[Observation]:
    models, pilot = piloted(rng, path)
    panel = product.panel(pilot, TARGET, PANELS[panel_for])
    served = [(name, share) for name, share in SERVED if name in PANELS[panel_for]]
    yield from dilution.compare(rng, f"panel {panel_for}", models, panel, served)


def stress(rng: Random, path: Path) -> Iterator[Observation]:
    """What the check does not assume: an aged reference, and requests that are not independent."""
    models, pilot = piloted(rng, path)
    model, panel = models[TARGET], product.panel(pilot, TARGET, PANELS["for both"])
    trials, official = (product.allocation(panel, k) for k in (1, product.OFFICIAL_MULTIPLE))
    round = product.Round("dilution", seed=rng.getrandbits(32))

    round.sell("stored", panel=panel)
    round.add_reference("stored", "dilution", draw(rng, model, official))
    for size, concentration in DRIFTS.items():
        today = sometimes(planted.drifted(rng, model, concentration), Reply("stray"), 0.01)
        round.add(f"{size} drift", "stored", "dilution", draw(rng, today, trials))
    round.add("10% Luna", "stored", "dilution", draw(rng, mix(model, models[DISTANT], 0.1), trials))

    dilution.add_arms(rng, round, "live", panel, {"official": model})
    round.add("bursts", "live", "dilution", _bursts(rng, model, models[DISTANT], 0.1, trials))

    for cell in product.Results(round).rows("dilution"):
        if cell.relay == "bursts":
            yield IN_BURSTS.observe("10% Luna", cell.low <= 0.1 <= cell.high)
        claim = claims.FLAGGED if cell.relay.endswith("drift") else claims.CAUGHT
        yield claim.observe(f"p <= 0.01, {cell.target} official arm, {cell.relay}", cell.p <= 0.01)


def _bursts(
    rng: Random, model: Model, substitute: Model, share: float, trials: dict[str, int]
) -> product.Replies:
    """The relay switches as a Markov chain, so `share` holds only in the long run."""
    replies, others = draw(rng, model, trials), draw(rng, substitute, trials)
    requests = [(question, k) for question, n in trials.items() for k in range(n)]
    active = rng.random() < share
    for question, k in rng.sample(requests, len(requests)):
        if active:
            replies[question][k] = others[question][k]
        active ^= rng.random() < (1 if active else share / (1 - share)) / BURST_REQUESTS
    return replies


def relaycheck(rng: Random, path: Path) -> Iterator[Observation]:
    models, _ = piloted(rng, path)
    permutations = np.random.default_rng(rng.getrandbits(32))

    def texts(model: Model, each: int) -> dict[str, list[str]]:
        replies = draw(rng, model, dict.fromkeys(model, each))
        return {question: [reply.text for reply in own] for question, own in replies.items()}

    reference = texts(models[TARGET], REFERENCE_SAMPLES)
    # About our own number of requests with no dispersion factor, and then its own settings.
    for each, dispersion in ((5, 1.0), (24, 1.1)):
        for name, share in [(DISTANT, 0), *SERVED]:
            relay = texts(mix(models[TARGET], models[name], share), each)
            p = relaycheck_p(relay, reference, dispersion, permutations)
            yield RELAYCHECK.observe(f"{each * len(relay)} requests, {share:.0%} {name}", p <= 0.01)
