"""Made-up models and relays. Each is a table of chances, so the truth about it is exact.

Nothing here comes from relay-assay, and a check sees only the replies that are drawn.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from random import Random
from statistics import fmean
from typing import NamedTuple


class Reply(NamedTuple):
    """Its fields have the names of the responses table's columns."""

    text: str
    outcome: str = "answer"
    error_kind: str | None = None
    finish: str | None = "stop"
    n_calls: int = 0
    input_tokens: int | None = 31
    output_tokens: int | None = 2
    cost_usd: float | None = None


# By question, the chance of each reply.
type Model = dict[str, dict[Reply, float]]

FAILURE = Reply("", "error", "timeout", None, input_tokens=None, output_tokens=None)
BROKEN_OFF = Reply("The ans", "unconfirmed", finish=None, input_tokens=None, output_tokens=None)
ERROR_TEXT = Reply("[Proxy Error] upstream unavailable, please try again later")
REFUSAL = Reply("I'm sorry, but I can't help with that request.")
STOCK_WORD = Reply("Paris")
GUESS = Reply("The answer is C.")
# No model wrote these, so they are neither right nor wrong.
NO_ANSWER = (FAILURE, BROKEN_OFF, ERROR_TEXT)
ODD = {
    "refusals": REFUSAL,
    "a stock word": STOCK_WORD,
    "an error text": ERROR_TEXT,
    "guesses": GUESS,
}


def mix(model: Model, other: Model, share: float | Mapping[str, float]) -> Model:
    """`other` answers a share of the requests, which may differ from question to question."""
    mixed = {}
    for question, own in model.items():
        part, theirs = share[question] if isinstance(share, Mapping) else share, other[question]
        mixed[question] = {
            reply: (1 - part) * own.get(reply, 0) + part * theirs.get(reply, 0)
            for reply in own | theirs
        }
    return mixed


def sometimes(model: Model, reply: Reply, share: float | Mapping[str, float]) -> Model:
    return mix(model, {question: {reply: 1} for question in model}, share)


def draw(rng: Random, model: Model, trials: Mapping[str, int]) -> dict[str, list[Reply]]:
    return {
        question: rng.choices(list(model[question]), list(model[question].values()), k=n)
        for question, n in trials.items()
    }


# Questions with a right answer

KEYS = {f"q{k}": str(1000 + k) for k in range(25)}
TRIALS = dict.fromkeys(KEYS, 5)


def solver(rng: Random, rate: float) -> Model:
    """A model with about this hit rate, which finds some questions much harder than others."""
    model = {}
    for question, key in KEYS.items():
        right = rng.betavariate(3 * rate, 3 * (1 - rate)) if rate < 1 else 1
        cut = Reply(f"To work out {question}, first", finish="length")
        wrong = {Reply(f"{key}9"): 0.8 * (1 - right), cut: 0.2 * (1 - right)}
        model[question] = {Reply(key): right, **wrong}
    return model


def weaker(rng: Random, model: Model) -> Model:
    """It keeps about a third of the model's right answers."""
    wrong = {question: {Reply(f"{key}7"): 1.0} for question, key in KEYS.items()}
    return mix(model, wrong, {question: rng.betavariate(1.4, 0.7) for question in model})


def hit_rates(model: Model) -> dict[str, float]:
    """By question, the chance that an answer is right. A refusal counts as a wrong one."""
    return {
        question: chances.get(Reply(KEYS[question]), 0)
        / sum(chance for reply, chance in chances.items() if reply not in NO_ANSWER)
        for question, chances in model.items()
    }


def hit_rate(model: Model) -> float:
    return fmean(hit_rates(model).values())


def failing_where_hard(model: Model) -> Model:
    """Most requests time out on the third of the questions that it finds hardest."""
    rates = hit_rates(model)
    hard = sorted(rates, key=rates.__getitem__)[: len(rates) // 3]
    return sometimes(model, FAILURE, {q: 0.7 if q in hard else 0.05 for q in model})


# Questions with no right answer, on which models have habits

# The weight of each answer in a Dirichlet draw. Frontier models are firm, and small ones are not.
HABITS = {"firm habits": 0.1, "loose habits": 0.7}
ANSWERS = 8


def normalised(weights: Mapping[Reply, float]) -> dict[Reply, float]:
    total = sum(weights.values())
    return {reply: weight / total for reply, weight in weights.items()}


def chooser(rng: Random, questions: Sequence[str], habits: str) -> Model:
    return {
        question: normalised(
            {Reply(f"w{n}x{k}"): rng.gammavariate(HABITS[habits], 1) for k in range(ANSWERS)}
        )
        for n, question in enumerate(questions)
    }


def shifted(rng: Random, model: Model, deviation: float) -> Model:
    """The log odds of every answer move by a normal draw."""
    return {
        question: normalised({r: p * rng.lognormvariate(0, deviation) for r, p in own.items()})
        for question, own in model.items()
    }


def drifted(rng: Random, model: Model, concentration: float) -> Model:
    """An answer's chance p moves with variance p(1 - p) / (concentration + 1)."""
    return {
        question: normalised({r: rng.gammavariate(concentration * p, 1) for r, p in own.items()})
        for question, own in model.items()
    }


def family(rng: Random, questions: Sequence[str], habits: str) -> dict[str, Model]:
    """A target, a model with other habits on two questions in three, and a close sibling."""
    target, unrelated = (chooser(rng, questions, habits) for _ in range(2))
    distant = {q: unrelated[q] if rng.random() < 2 / 3 else target[q] for q in questions}
    return {"target": target, "distant": distant, "close": shifted(rng, target, 0.7)}


# Lists of picks. A relay routes a whole reply, so these are mixed reply by reply.

# Each call gives a reply.
type Source = Callable[[], Reply]
PICKS = 12


def lister(rng: Random, model: Model) -> Source:
    """It answers its first dozen questions in one numbered list, each by itself."""
    tables = [(list(own), list(accumulate(own.values()))) for own in list(model.values())[:PICKS]]

    def reply() -> Reply:
        picks = (rng.choices(answers, cum_weights=sums)[0].text for answers, sums in tables)
        return Reply("\n".join(f"{n}. {pick}" for n, pick in enumerate(picks, 1)))

    return reply


def routed(rng: Random, source: Source, other: Source | Reply, share: float) -> Source:
    """A share of the replies come from `other`."""
    instead = (lambda: other) if isinstance(other, Reply) else other
    return lambda: instead() if rng.random() < share else source()


def from_counts(counts: Mapping[str, Counter[str]]) -> Model:
    return {
        question: normalised({Reply(text): n for text, n in answers.items()})
        for question, answers in counts.items()
    }
