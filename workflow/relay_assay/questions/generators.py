"""Seeded questions with computed answers, from trivial (level 1) to very laborious (level 8).

Levels 1 and 2 are short, and their answers take a few tokens, so that they suit small models.
"""

import itertools
import operator
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from random import Random

from relay_assay.errors import AssayError
from relay_assay.questions.candidates import Candidate, Match
from relay_assay.seeds import seed_for

LEVELS = range(1, 9)
MAX_COUNT = 10_000
_REPEATS_ALLOWED = 200

_WORDS = (
    "apple bridge candle cloud desert dragon eagle engine forest garden guitar hammer honey island "
    "jacket kitten ladder lemon marble mirror needle night ocean orange pencil planet queen rabbit "
    "river silver spider stone table tiger uncle valley violin water window winter yellow zebra"
)
_NAMES = "Ann Ben Cleo Dan Eve Finn Gus Hana Ivo Jon Kim Leo Mia Ned"
WORDS, NAMES = _WORDS.split(), _NAMES.split()


def _arithmetic(rng: Random, level: int) -> tuple[str, str]:
    if level <= 2:
        ranges = {"+": (2, 20), "-": (2, 20), "*": (2, 9)}
        if level == 2:
            ranges = {"+": (21, 199), "-": (21, 99), "*": (6, 19)}
        sign = rng.choice(list(ranges))
        b, a = sorted(rng.randint(*ranges[sign]) for _ in range(2))
        return f"What is {a} {sign} {b}?", str({"+": a + b, "-": a - b, "*": a * b}[sign])
    digits = {3: 2, 4: 4, 5: 6, 6: 9, 7: 13, 8: 20}[level]
    a, b, c = (rng.randrange(10 ** (digits - 1), 10**digits) for _ in range(3))
    return f"What is {a} * {b} - {c}?", str(a * b - c)


def _counting(rng: Random, level: int) -> tuple[str, str]:
    if level == 1:
        words = rng.sample(WORDS, rng.randint(2, 5))
        return f"How many words are in this list: {', '.join(words)}?", str(len(words))
    if level == 2:
        pair = rng.sample(WORDS, 2)
        words = rng.sample(pair + rng.choices(pair, k=4), 6)
        prompt = f'How many times is "{pair[0]}" in this list: {", ".join(words)}?'
        return prompt, str(words.count(pair[0]))
    length = {3: 20, 4: 60, 5: 150, 6: 300, 7: 600, 8: 1200}[level]
    letters = rng.sample(string.ascii_lowercase, 3)
    text = "".join(rng.choices(letters, k=length))
    # Two different letters cannot overlap themselves, so there is one way to count them.
    part = "".join(letters[: 1 if level <= 4 else 2])
    return f'How many times does "{part}" occur in "{text}"?', str(text.count(part))


def _strings(rng: Random, level: int) -> tuple[str, str]:
    if level == 1:
        words = rng.sample(WORDS, 3)
        place, index = rng.choice([("first", 0), ("second", 1), ("last", 2)])
        return f'What is the {place} word of "{" ".join(words)}"?', words[index]
    if level == 2:
        word = rng.choice(WORDS)
        place, part = rng.choice(
            [
                ("is the first letter", word[0]),
                ("is the last letter", word[-1]),
                ("are the first two letters", word[:2]),
                ("are the first three letters", word[:3]),
                ("are the last three letters", word[-3:]),
            ]
        )
        return f'What {place} of "{word}"?', part
    length, edits = {3: (6, 1), 4: (10, 3), 5: (16, 5), 6: (24, 8), 7: (32, 12), 8: (48, 20)}[level]
    start = text = "".join(rng.choices(string.ascii_lowercase, k=length))
    steps = []
    for edit in itertools.islice(itertools.cycle(rng.sample(range(5), 5)), edits):
        step, text = _edit(edit, text, rng.randint(2, 5))
        steps.append(step)
    return f'Start with "{start}". {" ".join(steps)} What is the result?', text


def _edit(edit: int, text: str, n: int) -> tuple[str, str]:
    alphabet = string.ascii_lowercase
    return [
        ("Reverse it.", text[::-1]),
        (f"Move its first {n} letters to the end.", text[n:] + text[:n]),
        (
            f"Shift each letter {n} places on in the alphabet, with a following z.",
            text.translate(str.maketrans(alphabet, alphabet[n:] + alphabet[:n])),
        ),
        (
            "Swap letters 1 and 2, 3 and 4, and so on.",
            "".join(b + a for a, b in itertools.batched(text, 2)),
        ),
        (
            "Write the letters at odd positions (1, 3, ...), then those at even positions.",
            text[::2] + text[1::2],
        ),
    ][edit]


def _tracing(rng: Random, level: int) -> tuple[str, str]:
    x, y, a, b = (rng.randint(2, 9) for _ in range(4))
    if level == 1:
        lines, result = [f"x = {x}", f"x = x + {a}", "print(x)"], x + a
    elif level == 2:
        lines = [f"x = {x}", f"y = x * {a}", f"print(y + {b})"]
        result = x * a + b
    else:
        rounds = {3: 3, 4: 6, 5: 12, 6: 25, 7: 50, 8: 100}[level]
        modulus = rng.choice([89, 97, 101] if level <= 4 else [983, 991, 997])
        lines = [
            f"x, y = {x}, {y}",
            f"for i in range({rounds}):",
            "    if (x + y) % 3 == 0:",
            f"        x = (x * {a} + y + i) % {modulus}",
            "    else:",
            f"        x, y = y, (x + y * {b} + i) % {modulus}",
            "print(x + y)",
        ]
        for i in range(rounds):
            if (x + y) % 3 == 0:
                x = (x * a + y + i) % modulus
            else:
                x, y = y, (x + y * b + i) % modulus
        result = x + y
    return "What does this Python program print?\n" + "\n".join(lines) + "\n", str(result)


def _logic(rng: Random, level: int) -> tuple[str, str]:
    if level > 3:
        return _liars(rng, NAMES[: {4: 4, 5: 6, 6: 8, 7: 11, 8: 14}[level]])
    names = rng.sample(NAMES, {1: 2, 2: 3, 3: 5}[level])
    more, less = rng.choice([("tall", "short"), ("old", "young"), ("fast", "slow")])
    facts = [f"{a} is {more}er than {b}." for a, b in itertools.pairwise(names)]
    rng.shuffle(facts)
    asked, answer = rng.choice([(more, names[0]), (less, names[-1])])
    return f"{' '.join(facts)} Who is the {asked}est?", answer


def _liars(rng: Random, names: Sequence[str]) -> tuple[str, str]:
    """A puzzle of truth-tellers and liars that has exactly one solution."""
    # A set of worlds is the bits of an integer. Person i is truthful in world w if w has bit i.
    worlds = 1 << len(names)
    truthful = [int(("1" * 2**i + "0" * 2**i) * (worlds >> i + 1), 2) for i in range(len(names))]
    while True:
        claims, agreeing = [], [(1 << worlds) - 1]
        for speaker, name in enumerate(names):
            i, j = rng.sample([other for other in range(len(names)) if other != speaker], 2)
            a, b = truthful[i], truthful[j]
            claim, holds = rng.choice(
                [("Both", ~a & ~b), ("Exactly one", a ^ b), ("At least one", ~a | ~b)]
            )
            verb = "lie" if claim == "Both" else "lies"
            claims.append(f'{name}: "{claim} of {names[i]} and {names[j]} {verb}."')
            agreeing.append(~(holds ^ truthful[speaker]))
        solutions = reduce(operator.and_, agreeing)
        if solutions.bit_count() == 1:
            break
    world = solutions.bit_length() - 1
    prompt = (
        f"Each person always tells the truth or always lies. {' '.join(claims)} In the order in "
        "which they spoke, write T for each who tells the truth and L for each who lies, with no "
        "spaces."
    )
    return prompt, "".join("LT"[world >> i & 1] for i in range(len(names)))


@dataclass(frozen=True)
class Kind:
    write: Callable[[Random, int], tuple[str, str]]
    category: str
    match: Match


KINDS = {
    "arithmetic": Kind(_arithmetic, "scale", "numeric"),
    "counting": Kind(_counting, "scale", "numeric"),
    "strings": Kind(_strings, "capability", "exact"),
    "tracing": Kind(_tracing, "capability", "numeric"),
    "logic": Kind(_logic, "capability", "exact"),
}


def generate(seed: int, kinds: Sequence[str], levels: Sequence[int], count: int) -> list[Candidate]:
    """`count` different questions in all, dealt in turn to each level and kind.

    Nothing in a candidate gives the seed away, so a private seed makes a private bank.
    """
    if not kinds or not set(kinds) <= KINDS.keys():
        raise AssayError(f"Choose kinds from {', '.join(KINDS)}; got {', '.join(kinds) or 'none'}.")
    if not levels or not all(level in LEVELS for level in levels):
        raise AssayError(f"Choose levels from {LEVELS[0]} to {LEVELS[-1]}.")
    if not 1 <= count <= MAX_COUNT:
        raise AssayError(f"Choose a count from 1 to {MAX_COUNT:,}; got {count}.")
    streams = {
        (kind, level): Random(seed_for(seed, kind, level)) for level in levels for kind in kinds
    }
    candidates: dict[str, Candidate] = {}
    for (kind, level), rng in itertools.islice(itertools.cycle(streams.items()), count):
        draws = (_draw(kind, level, rng) for _ in range(_REPEATS_ALLOWED))
        fresh = next((draw for draw in draws if draw.id not in candidates), None)
        if fresh is None:
            raise AssayError(
                f"Level {level} of {kind} has too few different questions for a count of {count}. "
                "Lower the count, or choose higher levels."
            )
        candidates[fresh.id] = fresh
    return list(candidates.values())


def _draw(name: str, level: int, rng: Random) -> Candidate:
    kind = KINDS[name]
    question, answer = kind.write(rng, level)
    if level > 3:
        request = 'End with a line of the form "Answer: ...".'
    elif kind.match == "numeric":
        request = "Reply with the number only."
    else:
        request = "Reply with the answer only."
    prompt = question + ("" if question.endswith("\n") else " ") + request
    return Candidate(
        id=f"{name}-{level}-{seed_for(prompt) % 16**10:010x}",
        category=kind.category,
        prompt=prompt,
        answer=answer,
        match=kind.match,
        source=f"generator: {name}, level {level}",
    )
