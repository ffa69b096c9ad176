"""Each answer is worked out again from the prompt's text alone."""

import contextlib
import io
import re

import numpy as np
import pytest

from relay_assay.errors import AssayError
from relay_assay.questions.candidates import read_candidates, write_candidates
from relay_assay.questions.generators import KINDS, LEVELS, generate
from relay_assay.questions.scoring import score


def arithmetic(prompt):
    return eval(re.match(r"What is ([\d +*-]+)\?", prompt)[1])


def counting(prompt):
    quoted = re.findall(r'"(\w+)"', prompt)
    if listed := re.search(r"list: (.*)\?", prompt):
        return sum(not quoted or word == quoted[0] for word in listed[1].split(", "))
    return len(re.findall(f"(?={quoted[0]})", quoted[1]))


def strings(prompt):
    text = re.search(r'"(.*?)"', prompt)[1]
    if asked := re.match(r"What (?:is|are) the (\w+) (two |three )?(word|letter)", prompt):
        items = text.split() if asked[3] == "word" else list(text)
        n = {None: 1, "two ": 2, "three ": 3}[asked[2]]
        return "".join({"first": items[:n], "second": items[1:2], "last": items[-n:]}[asked[1]])
    letters = list(text)
    for verb, n in re.findall(r"(Reverse|Move|Shift|Swap|Write)[a-z ]*(\d?)", prompt):
        places = range(len(letters))
        if verb == "Shift":
            letters = [chr((ord(letter) - 97 + int(n)) % 26 + 97) for letter in letters]
            continue
        source = {
            "Reverse": reversed(places),
            "Move": [(i + int(n or 0)) % len(places) for i in places],
            "Swap": [i ^ 1 for i in places],
            "Write": sorted(places, key=lambda i: i % 2),
        }[verb]
        letters = [letters[i] for i in source]
    return "".join(letters)


def tracing(prompt):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec("\n".join(prompt.splitlines()[1:-1]), {})
    return printed.getvalue().strip()


def logic(prompt):
    if facts := re.findall(r"(\w+) is (\w+)er than (\w+)", prompt):
        above, quality, below = map(set, zip(*facts, strict=True))
        (name,) = (
            above - below if re.search(r"the (\w+)est", prompt)[1] in quality else below - above
        )
        return name
    claims = re.findall(r'(\w+): "(Both|Exactly one|At least one) of (\w+) and (\w+) ', prompt)
    worlds = np.indices([2] * len(claims)).reshape(len(claims), -1)
    lies = {claim[0]: row for claim, row in zip(claims, worlds, strict=True)}
    liars = {"Both": [2], "Exactly one": [1], "At least one": [1, 2]}
    fits = [np.isin(lies[a] + lies[b], liars[claim]) != lies[who] for who, claim, a, b in claims]
    (world,) = worlds.T[np.all(fits, axis=0)]
    return "".join("L" if lying else "T" for lying in world)


@pytest.mark.parametrize("solve", [arithmetic, counting, strings, tracing, logic])
def test_answers_follow_from_the_prompts(solve):
    for candidate in generate(1, [solve.__name__], LEVELS, 80):
        answer = str(solve(candidate.prompt))
        assert candidate.answer == answer, candidate.prompt
        assert score(candidate, f"Let me see.\nAnswer: **{answer}**")
        for wrong in (f"{answer}1", f"1{answer}", f"{answer} or 99999", f"not {answer}"):
            assert not score(candidate, wrong), wrong


def test_a_seed_fixes_the_questions_and_a_larger_count_extends_them():
    few = generate(3, list(KINDS), [4, 5], 10)
    assert generate(3, list(KINDS), [4, 5], 20)[:10] == few
    assert len({candidate.source for candidate in few}) == 10
    assert not {c.prompt for c in few} & {c.prompt for c in generate(4, list(KINDS), [4, 5], 10)}


def test_the_lowest_levels_suit_small_models():
    for candidate in generate(1, list(KINDS), [1, 2], 300):
        assert len(candidate.prompt) < 140
        assert len(candidate.answer) < 8


def test_a_written_table_reads_back_the_same(tmp_path):
    candidates = generate(1, list(KINDS), LEVELS, 80)
    write_candidates(tmp_path / "made.csv", candidates)
    assert read_candidates([tmp_path / "made.csv"]) == candidates


@pytest.mark.parametrize(
    ("kinds", "levels", "count", "message"),
    [
        (["sums"], [1], 5, "Choose kinds from arithmetic"),
        (["logic"], [9], 5, "levels from 1 to 8"),
        (["logic"], [], 5, "levels from 1 to 8"),
        (["logic"], [1], 0, "count from 1"),
        (["tracing"], [1], 100, "too few different questions"),
    ],
)
def test_impossible_requests_are_explained(kinds, levels, count, message):
    with pytest.raises(AssayError, match=message):
        generate(1, kinds, levels, count)
