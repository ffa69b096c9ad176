import re

import pytest

from relay_assay.questions.choices import choice_candidates, normalise_answer

BIRDS = ["heron", "robin", "raven"]


def is_chinese(candidate):
    return bool(re.search("[\u4e00-\u9fff]", candidate.prompt))


def test_sixty_distinct_prompts_with_both_languages_in_every_stretch():
    candidates = choice_candidates()
    assert len({c.id for c in candidates}) == len({c.prompt for c in candidates}) >= 60
    assert {(c.match, c.category, c.source) for c in candidates} == {
        ("choice", "choice", "model-written")
    }
    for start in range(len(candidates) - 4):
        assert {is_chinese(c) for c in candidates[start : start + 5]} == {True, False}


@pytest.mark.parametrize("seed", [None, 0, 7])
def test_each_prompt_ends_with_options_that_are_told_apart(seed):
    for candidate in choice_candidates(seed):
        options = candidate.answer.split(";")
        assert len(options) >= 4
        assert re.split(", |、", re.split(": |：", candidate.prompt)[1]) == options
        chatty = "我选{}。" if is_chinese(candidate) else "Sure! I'd go with this one: **{}**."
        for option in options:
            assert normalise_answer(chatty.format(option), options) == option.casefold()


def test_a_seed_gives_its_own_repeatable_wordings_and_ids():
    assert choice_candidates(1) == choice_candidates(1)
    for other in (None, 2):
        pairs = list(zip(choice_candidates(1), choice_candidates(other), strict=True))
        assert sum(a.prompt == b.prompt for a, b in pairs) <= 1
        assert all((a.id == b.id) == (a.prompt == b.prompt) for a, b in pairs)


@pytest.mark.parametrize(
    ("reply", "options", "answer"),
    [
        ("  **Heron.**\n", BIRDS, "heron"),
        ("ＲＯＢＩＮ！", BIRDS, "robin"),
        ("I pick the raven, because a raven is clever.", BIRDS, "raven"),
        ("Raven\n\nIt beats the heron and the robin.", BIRDS, "raven"),
        ("<think>heron or robin?</think>Robin", BIRDS, "robin"),
        ("I am ravenous", BIRDS, "i am ravenous"),
        ("Here is the list: heron, robin, raven", BIRDS, "here is the list"),
        ("New York.", ["York", "New York"], "new york"),
        ("York, or New York", ["York", "New York"], "york or new york"),
        ("Twenty-seven", ["2", "7", "27"], "27"),
        ("我选「成都」。", ["杭州", "成都"], "成都"),
        ("The capital is *Sydney*.", [], "the capital is sydney"),
        ("1,024", [], "1024"),
        ("-3.5", [], "-3.5"),
        ("🦊", ["🦊", "🦉"], "🦊"),
        ("", BIRDS, ""),
    ],
)
def test_normalised_answers(reply, options, answer):
    assert normalise_answer(reply, options) == answer


@pytest.mark.parametrize("piece", ["word ", "x", "!"])
def test_long_replies_are_cut(piece):
    assert 0 < len(normalise_answer(piece * 100_000, [])) <= 120
