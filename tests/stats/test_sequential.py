"""The sequential test on whole replies: its bound, its plan, its power and its share."""

from itertools import combinations
from random import Random

import numpy as np
import pytest

from relay_assay.stats.sequential import ALPHA, assess, batches, estimate_share
from relay_assay.stats.sequential.betting import log_payoff


def model(name, rng, shared=4):
    """Twelve picks, each mostly a favourite. The first few favourites are every model's."""
    return tuple(
        f"{'all' if place < shared else name}-{place}-{rng.choices(range(4), (12, 4, 2, 1))[0]}"
        for place in range(12)
    )


def arm(rng, share=0.0, trials=100):
    return {n: [model("other" if rng.random() < share else "true", rng)] for n in range(trials)}


def flat(replies):
    return [picks for trial in sorted(replies) for picks in replies[trial]]


@pytest.mark.parametrize(("relay", "official"), [(1, 1), (4, 4), (2, 5), (3, 1), (0, 3), (2, 0)])
def test_a_blocks_payoff_averages_one_over_the_ways_to_deal_it(relay, official):
    odds = np.exp(np.random.default_rng(1).normal(0, 3, (relay + official, 5)))
    places = range(len(odds))
    payoffs = [
        np.exp(log_payoff(odds[[*ours, *(n for n in places if n not in ours)]], relay))
        for ours in combinations(places, relay)
    ]
    assert np.mean(payoffs, axis=0) == pytest.approx(1)


def test_the_e_value_averages_one_when_picks_depend_on_each_other():
    """Exactly, over every way to deal the blocks: so no score has seen its own block's arms."""
    rng = Random(2)
    # A reply is all of one style or all of the other, which is far from independent picks.
    replies = [model(rng.choice("ab"), rng, shared=0) for _ in range(8)]
    values = []
    for first, second, third in np.ndindex(2, 2, 6):
        chosen = [first, 2 + second, *list(combinations(range(4, 8), 2))[third]]
        relay = {trial: [replies[n]] for trial, n in enumerate(chosen)}
        rest = [n for n in range(8) if n not in chosen]
        official = {trial: [replies[n]] for trial, n in enumerate(rest)}
        values.append(assess(relay, official, 4, alpha=0).e_value)
    assert max(values) > 1.2
    assert np.mean(values) == pytest.approx(1)


def test_a_full_swap_is_flagged_in_the_first_batch():
    rng = Random(3)
    evidence = assess(arm(rng, 1), arm(rng))
    assert (evidence.flagged, evidence.trials, evidence.next_batch) == (True, 8, None)
    assert evidence.p <= ALPHA


def test_a_quarter_is_flagged_and_an_honest_relay_is_not():
    rng = Random(4)
    assert all(assess(arm(rng, 0.25), arm(rng)).flagged for _ in range(5))
    honest = [assess(arm(rng), arm(rng)) for _ in range(5)]
    assert [(each.flagged, each.trials, each.n) for each in honest] == [(False, 100, 100)] * 5


def test_a_batch_counts_only_once_both_arms_have_all_of_it():
    rng = Random(5)
    relay, official = arm(rng, trials=12), arm(rng, trials=12)
    assert assess({}, {}).next_batch == range(8)
    del official[9]
    evidence = assess(relay, official)
    assert (evidence.trials, evidence.next_batch) == (8, range(8, 10))


def test_later_replies_and_a_larger_budget_leave_the_earlier_evidence_alone():
    rng = Random(6)
    relay, official = arm(rng, 0.2, 40), arm(rng, trials=40)
    relay[30] = [("longer",) * 30]
    early = [{n: each[n] for n in range(20)} for each in (relay, official)]
    short = assess(relay, official, 20, alpha=0)
    assert assess(*early, 100, alpha=0).e_value == pytest.approx(short.e_value)
    assert [trial for batch in batches(45) for trial in batch] == list(range(45))


def test_missing_partial_and_pooled_replies_are_scored():
    rng = Random(7)
    relay = {n: [picks[:8] for picks in each] if n % 3 else [] for n, each in arm(rng, 1).items()}
    peers = {n: [model("true", rng) for _ in range(3)] for n in range(100)}
    assert assess(relay, peers).flagged
    nothing = assess({n: [] for n in range(100)}, peers)
    assert (nothing.n, nothing.e_value) == (0, pytest.approx(1))


def test_odd_replies_in_both_arms_do_not_hide_a_share():
    rng = Random(11)
    lecture = {n: [("as a language model",) * 12] for n in range(2, 100, 9)}
    early = {n + 1: each for n, each in lecture.items()}
    assert all(assess(arm(rng, 0.25) | early, arm(rng) | lecture).flagged for _ in range(5))


def test_known_official_replies_let_the_first_foreign_reply_win():
    rng = Random(8)
    relay, official = arm(rng, 1, 1), arm(rng, trials=1)
    assert assess(relay, official, 1).e_value == pytest.approx(1)
    assert assess(relay, official, 1, known=flat(arm(rng, trials=30))).e_value > 1.7


def test_the_share_and_the_replies_that_stand_out_are_the_planted_ones():
    rng = Random(9)
    relay = [model("other" if n % 4 == 0 else "true", rng) for n in range(80)]
    share = estimate_share(relay, flat(arm(rng, trials=80)))
    assert sorted(share.standing_out) == list(range(0, 80, 4))
    assert share.estimate == pytest.approx(0.25, abs=0.03)
    assert 0.12 < share.low < 0.25 < share.high < 0.4


def test_one_reply_in_each_arm_rules_nothing_out():
    assert estimate_share([("a", "b")], [("a", "c")])[:3] == (0, 0, 1)


def test_an_honest_share_is_small_and_no_replies_rule_nothing_out():
    rng = Random(10)
    share = estimate_share(flat(arm(rng)), flat(arm(rng)))
    assert share.low == 0
    assert share.high < 0.2
    assert estimate_share([], flat(arm(rng))).high == 1
