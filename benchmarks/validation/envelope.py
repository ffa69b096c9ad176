"""The sequential test against relays that choose what to swap, bare and in an envelope."""

from collections.abc import Iterator
from random import Random

from validation import claims, lab, product
from validation.engine import Bench, Observation

# About 1,300 tokens.
WORK = {
    "system": ["You help a team to keep its handbook up to date. " * 80],
    "tools": [
        {"name": "edit_page", "description": "Rewrite a page.", "parameters": {"type": "object"}}
    ],
    "turns": [
        {"role": "user", "text": "The section on leave is out of date. " * 30},
        {"role": "assistant", "text": "I have brought it up to date."},
    ],
}
# The settings of each relay's substitution.
SWAPS = {
    "swaps requests of 500 tokens or more": {"from_tokens": 500},
    "swaps 25% of those": {"from_tokens": 500, "share": 0.25},
    "swaps requests that declare an editing tool": {"with_tools": ["edit"]},
    "swaps requests that declare a shell tool": {"with_tools": ["shell"]},
    "swaps all but our published questions": {"spares": [product.LIST.prompt]},
}


def run(bench: Bench) -> None:
    bench.repeat_each(100, market, [["bare"], ["in the envelope"]])


def market(rng: Random, form: str) -> Iterator[Observation]:
    # A lab model's habits follow from its name, so every run has a new pair of models.
    seed = rng.randrange(10**6)
    big, small = f"big{seed}", f"small{seed}"
    cases = {f"relay{number}": case for number, case in enumerate(SWAPS)}
    relays = {
        name: {"faults": [{"kind": "substitution", "by": small, **SWAPS[case]}]}
        for name, case in cases.items()
    }
    models = {big: {"skill": 1.15}, small: {"skill": 0.4}}
    config = {"models": models, "relays": {"honest": {}, **relays}}
    arms = lab.sources(config, big, seed, None if form == "bare" else WORK)
    round = product.Round("dilution")
    round.add_lists("target", arms)
    for finding in product.Results(round).findings("dilution"):
        flagged = finding.status == "flag"
        if finding.relay == "honest":
            yield claims.SEQUENTIAL_ALARM.observe(f"the lab's model, {form}", flagged)
        else:
            yield claims.CAUGHT.observe(f"{cases[finding.relay]}, {form}", flagged)
