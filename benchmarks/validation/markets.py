"""The default `assay compare` on random markets of the lab's relays, over HTTP.

A provider is one of the `lab` study's relays as it sells one model in one round. Its price is drawn
anew from those of the honest relays, or of the faulty ones, which are mostly lower.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from validation import claims, lab
from validation.engine import Bench, Claim, Observation

MODELS = ("astra", "opus")
FEWEST, MOST = 3, 6
# For each provider, and for the official API. It is about what the command suggests.
USD_EACH = 2
FIRST = {"an official key": claims.FIRST_WITH_KEY, "peers": claims.FIRST_BY_PEERS}
ALL_ABOVE = Claim("ranking: every honest provider is above every faulty one")


class Provider(NamedTuple):
    # As in lab.yaml, with honest traits among them.
    faults: Sequence[Mapping[str, Any]]
    # A multiple of the official prices.
    price: float
    honest: bool
    # Whether it runs new-api, whose log of charges the command reads by itself.
    books: bool = False


def run(bench: Bench) -> None:
    bench.repeat_each(2, market, [[basis] for basis in FIRST])


def market(rng: Random, basis: str, one_fault: bool = False) -> Iterator[Observation]:
    model, size = rng.choice(MODELS), rng.randint(FEWEST, MOST)
    honest = rng.randint(size // 2 + 1 if basis == "peers" else 1, size - 1)
    kinds = rng.sample([True] * honest + [False] * (size - honest), size)
    providers = {f"p{n}": _draw(rng, model, kind, one_fault) for n, kind in enumerate(kinds)}
    rows = compare(providers, model, basis != "peers", rng.randrange(10**6))["relays"]

    order = [providers[row["relay"]].honest for row in rows]
    setting = f"{basis}, one fault each" if one_fault else basis
    first = Claim("ranking: an honest provider is first") if one_fault else FIRST[basis]
    yield first.observe(setting, order[0])
    yield ALL_ABOVE.observe(setting, all(order[:honest]))
    for row, is_honest in zip(rows, order, strict=True):
        claim = claims.FLAGGED if is_honest else claims.CAUGHT
        yield claim.observe(f"assay compare, {setting}", row["verdict"] == "inconsistent")
    if not order[0]:
        print(f"First, with {setting}: {providers[rows[0]['relay']]}", file=sys.stderr)


def _draw(rng: Random, model: str, honest: bool, one_fault: bool) -> Provider:
    alike = [Provider(*each) for each in lab.shipped_offers(model) if each[2] == honest]
    provider = rng.choice(alike)._replace(price=rng.choice(alike).price)
    if one_fault and not honest:
        return provider._replace(faults=[rng.choice(provider.faults)])
    return provider


def compare(
    providers: Mapping[str, Provider], model: str, official: bool, seed: int, *flags: str
) -> Any:
    """What the command prints. It is told the providers' addresses, keys and listed prices."""
    models = lab.shipped_models()
    listed = models[model].prices.model_dump(exclude_none=True)

    def prices(multiple: float) -> dict[str, float]:
        return {name: round(multiple * listed[name], 6) for name in lab.PRICE_NAMES}

    relays = {
        name: {"faults": each.faults, "prices": {model: prices(each.price)}}
        | ({"balance": "new-api", "books": True} if each.books else {})
        for name, each in providers.items()
    }
    with lab.serving(lab.app_for(models, relays, seed)) as url, TemporaryDirectory() as scratch:
        table = Path(scratch, "providers.csv")
        lines = [["name", "url", "key", *(f"{name}_price" for name in lab.PRICE_NAMES)]]
        for name, each in providers.items():
            own = map(str, prices(each.price).values())
            lines.append([name, f"{url}/{name}", f"key-for-{name}", *own])
        table.write_text("\n".join(map(",".join, lines)))

        command = ["compare", table, "--model", model, "--json", "--output", Path(scratch, "out")]
        command += ["--max-usd", USD_EACH * (len(providers) + official)]
        if official:
            command += ["--official", f"{url}/official", "--official-key-env", lab.OFFICIAL_KEY]
        for name, usd in prices(1).items():
            command += [f"--{name.replace('_', '-')}-price", usd]
        result = json.loads(lab.assay(*command, *flags))
    if result["verdict"] == "error":
        raise RuntimeError(result["reason"])
    return result
