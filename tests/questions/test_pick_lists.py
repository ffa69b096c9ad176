"""The prompt that asks for a dozen picks, and replies as models really write them."""

import pytest

from relay_assay.questions.pick_lists import PICKS, labels_of, list_candidate, read_picks


def test_the_seed_varies_the_topics_and_the_id():
    candidates = [list_candidate(seed) for seed in (None, 1, 2)]
    assert len({each.id for each in candidates}) == 3
    assert len({frozenset(labels_of(each)) for each in candidates}) == 3
    assert {len(set(labels_of(each))) for each in candidates} == {PICKS}
    assert list_candidate(1) == candidates[1]


@pytest.mark.parametrize(
    "reply",
    [
        "1. Oslo\n2. teal\n3. 37",
        "Sure, here they are:\n\n1) **Oslo**\n2) Teal.\n3) 37\n\nEnjoy the game!",
        "1. City: Oslo\n2. A colour - teal\n3. a number from 1 to 100: thirty-seven",
        "1. Oslo 2. teal 3. 37",
        "1. a city\n2. a colour\n3. a number\n\n1. Oslo\n2. teal\n3. 37",
        "Oslo, teal, 37",
        "- Oslo\r\n- teal\r\n\r\n37",
    ],
)
def test_the_form_of_a_reply_does_not_change_its_picks(reply):
    assert read_picks(reply) == ("oslo", "teal", "37", *[""] * (PICKS - 3))


def test_a_pick_that_is_left_out_does_not_move_the_others():
    assert read_picks("1. Oslo\n3. 37\n4.\n5. 🍐")[:5] == ("oslo", "", "37", "", "🍐")


def test_a_number_that_ends_with_a_full_stop_is_a_pick():
    assert read_picks("1. Oslo.\n2. 7.\n3. Fox.")[:7] == ("oslo", "7", "fox", "", "", "", "")


def test_any_text_is_read_at_a_bounded_size():
    assert read_picks("") == ("",) * PICKS
    assert max(map(len, read_picks("x" * 1_000_000))) <= 60
