"""The sequential test and the test among peers on real models' habits: Bruckner's counts.

A list is made of twelve of his English prompts, each answered independently. That gives an upper
bound on the power: real picks in one reply depend on each other, and the counts' own sampling noise
makes any two models look further apart than they are.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from random import Random

from relay_assay.questions.pick_lists import PICKS
from relay_assay.stats.sequential import Picks
from validation import agent, draws, files, monitoring, peers, planted, product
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
# What a list costs, in requests for one pick: at $5 and $25, with the open models' token counts.
PRICE_RATIO = 5.0
# Each relay's share of the substitute.
MARKETS = peers.MARKETS | {
    "5 honest, 1 with 25%": [0.25] + [0] * 5,
    "3 honest, 3 swapped alike": [1] * 3 + [0] * 3,
}


def run(bench: Bench) -> None:
    files.counts(bench.file, *MODELS)
    for runs, share in ((25, 1.0), (25, 0.25), (25, 0.1), (125, 0.0)):
        bench.repeat_each(runs, lists, [(bench.file, pair, share) for pair in PAIRS])
    for share in (1.0, 0.25, 0.1):
        bench.repeat_each(10, single_picks, [(bench.file, pair, share) for pair in PAIRS])
    cases = [(bench.file, pair, market) for market in MARKETS for pair in PAIRS]
    bench.repeat_each(3, among_peers, cases)
    for experiment in (monitored, monitored_among_peers, short_lists):
        bench.repeat_each(3, experiment, [(bench.file, pair) for pair in PAIRS])


@cache
def population(path: Path, model: str) -> Model:
    """Thirty samples hide a tail, so a Good-Turing share goes to the item's commonest answers."""
    counts = files.counts(path, *MODELS)
    seen, tails, unseen = {}, {}, {}
    for topic, own in counts[model].items():
        if own.total() >= FEWEST_SAMPLES:
            overall = sum((items.get(topic, Counter()) for items in counts.values()), Counter())
            seen[topic] = own
            tails[topic] = Counter(answer for answer, _ in overall.most_common(TAIL_ANSWERS))
            unseen[topic] = (list(own.values()).count(1) + 0.25) / (own.total() + 1)
    return planted.mix(planted.from_counts(seen), planted.from_counts(tails), unseen)


def models(rng: Random, path: Path, pair: tuple[str, str]) -> list[Model]:
    """Both on twelve of the English topics that they share."""
    target, substitute = (population(path, name) for name in pair)
    english = sorted(topic for topic in target.keys() & substitute.keys() if topic.endswith("-en"))
    topics = rng.sample(english, min(PICKS, len(english)))
    return [{topic: model[topic] for topic in topics} for model in (target, substitute)]


def pick(rng: Random, model: Model, topic: str) -> str:
    return rng.choices(list(model[topic]), list(model[topic].values()))[0].text


def lists(rng: Random, path: Path, pair: tuple[str, str], share: float) -> Iterator[Observation]:
    def replies(model: Model) -> Iterator[Picks]:
        while True:
            yield tuple(pick(rng, model, topic) for topic in model)

    yield from draws.lists(rng, f"{share:.0%}", share, *map(replies, models(rng, path, pair)))


def single_picks(
    rng: Random, path: Path, pair: tuple[str, str], share: float
) -> Iterator[Observation]:
    target, substitute = (population(path, name) for name in pair)
    ours = (name.removeprefix("open-") for name in product.OPEN_QUESTIONS)
    topics = [topic for topic in ours if topic in target and topic in substitute]
    sources = (partial(pick, rng, target), partial(pick, rng, substitute))
    yield from draws.single_picks(rng, f"{share:.0%}", share, topics, sources, PRICE_RATIO)


def among_peers(
    rng: Random, path: Path, pair: tuple[str, str], market: str
) -> Iterator[Observation]:
    both = models(rng, path, pair)
    yield from peers.compare(rng, f"real models, {market}", *both, MARKETS[market])


def monitored(rng: Random, path: Path, pair: tuple[str, str]) -> Iterator[Observation]:
    yield from monitoring.faults(rng, "real models", *models(rng, path, pair))


def monitored_among_peers(rng: Random, path: Path, pair: tuple[str, str]) -> Iterator[Observation]:
    both = models(rng, path, pair)
    yield from monitoring.faults(rng, "real models, by peers", *both, peers=True)
    yield from monitoring.honest_years(rng, "real models, by peers", both[0], 3, peers=True)


def short_lists(rng: Random, path: Path, pair: tuple[str, str]) -> Iterator[Observation]:
    target, substitute = (population(path, name) for name in pair)
    shared = sorted(target.keys() & substitute.keys())

    for _ in range(20):
        topics = rng.sample(shared, agent.SHORT_PICKS)

        def answer(is_swapped: bool, number: int, topics: list[str] = topics) -> str:
            return pick(rng, substitute if is_swapped else target, topics[number])

        yield from agent.short_lists(rng, "real models", answer)
