"""The sequential test and the test among peers on real models' habits: Bruckner's counts.

The counts are of other wordings than ours. Each stands in for our prompt on its topic and language.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random

from validation import files, monitoring, peers, planted, product, sequential
from validation.engine import Bench, Observation
from validation.planted import Model

# Targets and their substitutes. None of them played a part in choosing the tests' constants.
PAIRS = [
    ("openai/gpt-5.5", "openai/gpt-5.4-mini"),
    ("openai/gpt-5.5", "openai/gpt-5.4"),
    ("openai/gpt-5.5", "deepseek/deepseek-v4-flash"),
    ("openai/gpt-5.4", "openai/gpt-5.4-nano"),
    ("openai/gpt-4o", "openai/gpt-4o-mini"),
    ("deepseek/deepseek-v4-pro", "deepseek/deepseek-v4-flash"),
    ("qwen/qwen3.7-max", "qwen/qwen3.6-flash"),
    ("google/gemini-2.5-flash", "google/gemini-2.5-flash-lite"),
]
MODELS = sorted({model for pair in PAIRS for model in pair})
FEWEST_SAMPLES, TAIL_ANSWERS = 20, 40
# Each relay's share of the substitute.
MARKETS = peers.MARKETS | {
    "5 honest, 1 with 25%": [0.25] + [0] * 5,
    "3 honest, 3 swapped alike": [1] * 3 + [0] * 3,
}


def run(bench: Bench) -> None:
    files.counts(bench.file, *MODELS)
    bench.repeat_each(200, in_waves, [(bench.file, pair) for pair in PAIRS])
    cases = [(bench.file, pair, market) for market in MARKETS for pair in PAIRS]
    bench.repeat_each(20, among_peers, cases)
    bench.repeat_each(3, monitored, [(bench.file, pair) for pair in PAIRS])


@cache
def population(path: Path, model: str) -> Model:
    """Thirty samples hide a tail, so a Good-Turing share goes to the item's commonest answers."""
    counts = files.counts(path, *MODELS)
    seen, tails, unseen = {}, {}, {}
    for topic in (name.removeprefix("open-") for name in product.OPEN_QUESTIONS):
        own = counts[model].get(topic, Counter())
        if own.total() >= FEWEST_SAMPLES:
            overall = sum((items.get(topic, Counter()) for items in counts.values()), Counter())
            seen[topic] = own
            tails[topic] = Counter(answer for answer, _ in overall.most_common(TAIL_ANSWERS))
            unseen[topic] = (list(own.values()).count(1) + 0.25) / (own.total() + 1)
    return planted.mix(planted.from_counts(seen), planted.from_counts(tails), unseen)


def models(path: Path, pair: tuple[str, str]) -> tuple[Model, Model]:
    """Both on the topics that they share."""
    target, substitute = (population(path, name) for name in pair)
    return {topic: own for topic, own in target.items() if topic in substitute}, substitute


def in_waves(rng: Random, path: Path, pair: tuple[str, str]) -> Iterator[Observation]:
    yield from sequential.compare(rng, "real models", *models(path, pair), similar={})


def among_peers(
    rng: Random, path: Path, pair: tuple[str, str], market: str
) -> Iterator[Observation]:
    yield from peers.compare(rng, f"real models, {market}", *models(path, pair), MARKETS[market])


def monitored(rng: Random, path: Path, pair: tuple[str, str]) -> Iterator[Observation]:
    yield from monitoring.faults(rng, "real models", *models(path, pair))
