"""Runs drawn from recorded replies of real open models. It needs no model and no network.

`benchmarks/record_pool.py` recorded the pools, through LiteLLM and Ollama. A run draws its lists
without replacement. The pools for one pick are too small for that, and drawing with replacement
makes a rare answer look like a habit. So they are also measured with Good and Turing's correction:
an answer that was recorded only once stands for one that is never seen again.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from random import Random

import pandas as pd

from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.open_choices import open_candidates
from relay_assay.questions.pick_lists import read_picks
from relay_assay.stats.sequential import Picks
from validation import draws
from validation.engine import Bench, Observation

POOLS = Path(__file__).parents[1] / "open-models" / "pools"
TARGET, SMALLER, FOUR_BIT = "smollm2-1.7b", "smollm2-360m", "smollm2-1.7b-q4"
# As in the open-models study, in dollars for a million tokens.
INPUT_PRICE, OUTPUT_PRICE = 1, 4
# A relay's substitute, and its share.
RELAYS = {
    "honest": (SMALLER, 0.0),
    "10% of the smaller model": (SMALLER, 0.1),
    "25% of the smaller model": (SMALLER, 0.25),
    "the smaller model": (SMALLER, 1.0),
    "4-bit weights": (FOUR_BIT, 1.0),
}


def run(bench: Bench) -> None:
    bench.repeat_each(100, lists, [[relay] for relay in RELAYS if relay != "honest"])
    bench.repeat(1000, lists, "honest")
    smaller = [relay for relay, (model, share) in RELAYS.items() if model == SMALLER and share]
    bench.repeat_each(100, single_picks, product(smaller, (True, False)))


@cache
def pool(name: str) -> pd.DataFrame:
    return pd.read_csv(POOLS / f"{name}.csv.gz", dtype={"text": str}, keep_default_na=False)


@cache
def picks_of(model: str) -> list[Picks]:
    replies = pool("lists")
    return [read_picks(text) for text in replies.text[replies.model == model]]


@cache
def answers_of(model: str) -> dict[str, list[str | None]]:
    replies = pool("one-pick")
    by_prompt = replies[replies.model == model].groupby("prompt").text
    return {str(id): [normalise_answer(text) or None for text in texts] for id, texts in by_prompt}


@cache
def usd_each(name: str) -> float:
    replies = pool(name)[pool(name).model == TARGET]
    return (INPUT_PRICE * replies.input_tokens + OUTPUT_PRICE * replies.output_tokens).mean() / 1e6


def lists(rng: Random, relay: str) -> Iterator[Observation]:
    substitute, share = RELAYS[relay]
    shuffled = (rng.sample(pool, len(pool)) for pool in map(picks_of, (TARGET, substitute)))
    yield from draws.lists(rng, relay, share, *map(iter, shuffled))


def single_picks(rng: Random, relay: str, corrected: bool) -> Iterator[Observation]:
    substitute, share = RELAYS[relay]

    def answer(model: str, prompt: str) -> str | None:
        drawn = rng.choice(answers_of(model)[prompt])
        times = sum(answers_of(each)[prompt].count(drawn) for each in (TARGET, substitute))
        return f"{drawn} {rng.random()}" if corrected and times == 1 else drawn

    prompts = [candidate.id for candidate in open_candidates()]
    sources = (partial(answer, TARGET), partial(answer, substitute))
    label = f"{relay}, {'corrected' if corrected else 'with replacement'}"
    ratio = usd_each("lists") / usd_each("one-pick")
    yield from draws.single_picks(rng, label, share, prompts, sources, ratio)
