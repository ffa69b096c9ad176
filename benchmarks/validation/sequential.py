"""The sequential test: its false alarms, and what its passes say."""

from collections.abc import Iterator, Mapping
from random import Random

from validation import claims, planted, product
from validation.engine import Bench, Claim, Observation
from validation.planted import Model, lister, routed

# The finding says that more of a similar model can pass, and this shows how often.
SIMILAR = Claim("sequential: a similar model passes above the stated share")
# Strong drift: see `planted.drifted`.
DRIFT = 19


def run(bench: Bench) -> None:
    bench.repeat_each(30, market, [[habits] for habits in planted.HABITS])
    bench.repeat_each(30, against_a_reference, [[habits] for habits in planted.HABITS])


def market(rng: Random, habits: str) -> Iterator[Observation]:
    models = planted.family(rng, list(product.OPEN_QUESTIONS), habits)
    similar = {"100% close": models["close"]}
    yield from compare(rng, habits, models["target"], models["distant"], similar)


def compare(
    rng: Random, label: str, model: Model, substitute: Model, similar: Mapping[str, Model]
) -> Iterator[Observation]:
    """A round of honest, diluted and odd relays, of models that are made up or real."""
    own = lister(rng, model)
    other = lister(rng, {topic: substitute[topic] for topic in model})
    honest = {
        "honest": own,
        "honest, 30% fail": routed(rng, own, planted.FAILURE, 0.3),
        "honest, 10% error texts": routed(rng, own, planted.ERROR_TEXT, 0.1),
    }
    shares = {f"{share:.0%} substitute": share for share in (0.1, 0.25, 0.5, 1)}
    diluted = {relay: routed(rng, own, other, share) for relay, share in shares.items()}
    kind, reply = rng.choice(list(planted.ODD.items()))
    others = {relay: lister(rng, sibling) for relay, sibling in similar.items()}
    others[kind] = routed(rng, own, reply, 0.5)
    round = product.Round("dilution")
    round.add_lists("target", {"official": own, **honest, **diluted, **others})

    results = product.Results(round)
    p_values = {row.relay: row.p for row in results.rows("dilution")}
    for finding in results.findings("dilution"):
        relay, passed, flagged = finding.relay, finding.status == "pass", finding.status == "flag"
        setting = f"{label}, {relay}"
        limit = min((said["limit"] for said in product.quoted(finding, "limit")), default=1)
        if relay in honest:
            yield claims.SEQUENTIAL_ALARM.observe(setting, flagged)
            yield claims.SEQUENTIAL_P.observe(setting, p_values[relay] <= 0.05)
        elif relay in diluted:
            yield claims.MISSED_IN_WAVES.observe(setting, passed and limit < shares[relay])
            yield claims.CAUGHT.observe(f"sequential, {setting}", flagged)
            if flagged:
                yield claims.LIST_SHARE.observe(
                    setting, finding.low <= shares[relay] <= finding.high
                )
        elif relay in similar:
            yield SIMILAR.observe(setting, passed and limit < 1)
        else:
            yield claims.ODD_PASS.observe(f"sequential, {relay}", passed)


def against_a_reference(rng: Random, habits: str) -> Iterator[Observation]:
    """The model's habits have drifted since the reference was stored."""
    models = planted.family(rng, list(product.OPEN_QUESTIONS), habits)
    then, other = lister(rng, models["target"]), lister(rng, models["distant"])
    today = lister(rng, planted.drifted(rng, models["target"], DRIFT))
    diluted = {f"{share:.0%} substitute": routed(rng, today, other, share) for share in (0.25, 1)}
    round = product.Round("dilution")
    round.add_lists("target", {"reference": then, "honest": today, **diluted})
    for finding in product.Results(round).findings("dilution"):
        flagged = finding.status == "flag"
        if finding.relay == "honest":
            yield claims.REFERENCE_ALARM.observe(habits, flagged)
        else:
            yield claims.CAUGHT.observe(
                f"sequential, a reference, {habits}, {finding.relay}", flagged
            )
