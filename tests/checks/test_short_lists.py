"""The model in short requests, on replies made by hand."""

import pytest

from builders import round_of, row
from relay_assay.checks.agent import lists, short
from relay_assay.questions.pick_lists import short_prompts


def replies(relay, trials, line, items=short.LISTS.items):
    text = "\n".join(f"{number}. {line}" for number in range(1, 7))
    return [
        row(relay, item, text, workload=lists.WORKLOAD, trial=trial)
        for item in items
        for trial in range(1, trials + 1)
    ]


def verdicts(rows):
    (cell,) = round_of(rows).cells(lists.WORKLOAD)
    return [aspect.verdict for aspect in short.measure(cell)]


@pytest.mark.parametrize(
    ("line", "trials", "verdict"),
    [
        ("oak", 2, "same"),
        ('a tree: "Oak"', 2, "same"),
        ("A tree - **oak**", 2, "same"),
        ("a tree: elm", 2, "inconclusive"),
        ("a tree: elm", 4, "differs"),
    ],
)
def test_the_picks_are_compared_and_not_their_layout(line, trials, verdict):
    assert verdicts(replies("a", trials, line) + replies("official", 6, "oak")) == [verdict]


def test_a_swap_of_half_of_the_prompts_is_found():
    first, second = short.LISTS.items[:2], short.LISTS.items[2:]
    own = replies("a", 4, "oak", first) + replies("a", 4, "elm", second)
    assert verdicts(own + replies("official", 6, "oak")) == ["differs"]


def test_a_round_without_these_probes_has_no_such_aspect():
    assert verdicts(replies("a", 2, "oak", ["conversation"])) == []


def test_the_prompts_are_short_and_share_no_topic():
    for seed in range(50):
        prompts = short_prompts(seed)
        topics = {line[3:] for prompt in prompts for line in prompt.splitlines()[:-1]}
        assert len(topics) == 24 and max(map(len, prompts)) < 170
