"""The two statistical rules of the agent-like probes, on simulated replies."""

from collections.abc import Callable, Iterator
from random import Random

from relay_assay.checks.agent import identity, lists, short
from relay_assay.checks.cache import conversation
from relay_assay.lab import choices
from relay_assay.lab.config import Model
from relay_assay.questions.pick_lists import SHORT_LISTS
from relay_assay.stats import agreement
from relay_assay.stats.exact import fisher
from validation import claims, product
from validation.engine import Bench, Claim, Observation

SHORT_PICKS = 24
DOUBTED = Claim("an honest relay needs more than the first three trials")


def run(bench: Bench) -> None:
    bench.repeat_each(1000, long_model, [[likeness] for likeness in (None, 0.0, 0.6, 0.85)])
    bench.repeat_each(4000, cache, [(0.25, 1), (0.25, 0.9), *((p, p) for p in (0.9, 0.7, 0.5))])


def long_model(rng: Random, likeness: float | None) -> Iterator[Observation]:
    """`likeness` is the substitute's to the target, or None for an honest relay."""
    name = f"big{rng.random()}"

    def replies(who: str, model: Model, count: int) -> list[dict[int, str]]:
        sheets: list[dict[int, str]] = [{} for _ in range(count)]
        for number, prompt in enumerate(product.OPEN_QUESTIONS.values()):
            options = choices.open_options(prompt)
            weights = choices.pick_weights(who, model, prompt, len(options), "long", "medium")
            for sheet, pick in zip(sheets, rng.choices(options, weights, k=count), strict=True):
                sheet[number] = pick
        return sheets

    target = name, Model(skill=1)
    served = (
        target if likeness is None else (f"{name}s", Model(skill=1, like=name, likeness=likeness))
    )
    own, official = replies(*served, lists.FEWER), replies(*target, lists.MORE)
    doubted, flagged = _decided(identity.LISTS, own, official)
    if likeness is None:
        yield claims.FLAGGED.observe("the model, in the conversation", flagged)
        yield DOUBTED.observe("the model, in the conversation", doubted)
    else:
        yield claims.CAUGHT.observe(f"a swap in the conversation, likeness {likeness}", flagged)


def _decided(
    asked: lists.Lists, own: list[dict[int, str]], official: list[dict[int, str]]
) -> tuple[bool, bool]:
    """Whether the first trials raise a doubt, and whether the test ends in a flag."""
    stages = ((2, 1), (2, 2), (lists.FEWER, lists.MORE))
    measured = (agreement.measure(own[:m], official[:n]) for m, n in stages)
    doubts = [each.looks_different(asked.lowest_ratio) for each in measured]
    return doubts[0], all(doubts) and agreement.p_value(own, official) <= lists.ALPHA


def short_lists(
    rng: Random, label: str, answer: Callable[[bool, int], str]
) -> Iterator[Observation]:
    """`answer` gives the substitute's or the target's pick for one of the topics."""

    def trials(count: int, swapped: list[bool]) -> list[dict[int, str]]:
        picks = range(SHORT_PICKS)
        return [{n: answer(swapped[n % SHORT_LISTS], n) for n in picks} for _ in range(count)]

    for name, share in (("honest", 0), ("all swapped", 1), ("half swapped, by prompt", 0.5)):
        swapped = [rng.random() < share for _ in range(SHORT_LISTS)]
        official = trials(lists.MORE, [False] * SHORT_LISTS)
        doubted, flagged = _decided(short.LISTS, trials(lists.FEWER, swapped), official)
        setting = f"short requests, {label}, {name}"
        yield (claims.CAUGHT if share else claims.FLAGGED).observe(setting, flagged)
        if not share:
            yield DOUBTED.observe(setting, doubted)


def cache(rng: Random, rate: float, official_rate: float) -> Iterator[Observation]:
    """Each turn hits by chance. The rule is applied at each stage, until no turn has missed."""
    own, official = ([rng.random() < p for _ in conversation.ITEMS] for p in (rate, official_rate))
    flagged = False
    for m, n in zip(conversation.RELAY_TURNS, conversation.OFFICIAL_TURNS, strict=True):
        hits, their_hits = sum(own[1:m]), sum(official[1:n])
        p = fisher((m - 1 - hits, m - 1), (n - 1 - their_hits, n - 1), "greater")
        is_low = hits / (m - 1) <= conversation.MAX_FLAGGED_RATIO * their_hits / (n - 1)
        flagged = p <= conversation.ALPHA and is_low
        if flagged or hits == m - 1 or not their_hits:
            break
    claim = claims.FLAGGED if rate == official_rate else claims.CAUGHT
    yield claim.observe(f"the cache hits {rate:.0%}, and officially {official_rate:.0%}", flagged)
