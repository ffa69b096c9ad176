"""The sequential test's finding: its share, its evidence, and what it leaves out."""

import re
from itertools import cycle

import pytest

from builders import named
from relay_assay.checks import dilution
from relay_assay.judging.cells import RoundData
from relay_assay.publish.scrub import Scrubber
from relay_assay.publish.withhold import Withholder
from validation.planted import ERROR_TEXT, FAILURE, REFUSAL, Reply
from validation.product import LIST, Results, Round, quoted

FINE, ODD = (Reply("\n".join(f"{n}. {word}" for n in range(1, 13))) for word in ("teal", "mauve"))


def judged(relay, official=(FINE,), against="official"):
    """Each arm gives these replies in turn."""
    round = Round("dilution")
    round.add_lists("t", {"relay": cycle(relay).__next__, against: cycle(official).__next__})
    results = Results(round)
    return results.findings("dilution")[0], results.rows("dilution")[0]


def test_a_pass_says_which_share_could_have_been_missed():
    finding, row = judged([FINE])
    assert (finding.status, finding.effect, finding.exhibits) == ("pass", 0, [])
    assert 0 < quoted(finding, "limit")[0]["limit"] == finding.high == row.high < 0.05


def test_a_flag_gives_the_share_with_the_counts_and_the_replies_that_show_it():
    finding, row = judged([FINE, FINE, FINE, ODD])
    assert (finding.status, finding.effect, row.share, row.substitute) == ("flag", 0.25, 0.25, None)
    assert 0 < finding.low < 0.25 < finding.high < 0.6 and finding.n < 100
    counts, pair, *_ = finding.exhibits
    assert [(c.label, c.k, c.n, c.other_k, c.marked) for c in counts.counts] == [
        ("teal", 75, 100, 100, True),
        ("mauve", 25, 100, 0, True),
    ]
    (line,) = pair.lines
    assert [part.text for part in line.relay if part.marked] == ["mauve"] * 12
    assert not any(part.marked for part in line.other) and pair.relay_id in finding.evidence


@pytest.mark.parametrize("text", ["1. teal\n2. teal", "Happy to help!", f"{ODD.text} terror"])
def test_a_reply_that_is_partial_or_badly_formed_is_scored_as_it_is(text):
    finding, _ = judged([FINE, Reply(text)])
    assert finding.status == "flag" and not quoted(finding, "k")


def test_a_small_shift_is_a_flag_only_against_a_live_official_arm():
    def reply(trial, new=None):
        """Each position has two favourites. The one at `new` gives a third word."""
        words = ("pink" if n == new else ("teal", "red")[trial % 2] for n in range(12))
        return Reply("\n".join(f"{n}. {word}" for n, word in enumerate(words, 1)))

    # Every reply is a little unlike the stored ones, at a distance of about 0.02.
    today, then = [reply(k, new=k // 2) for k in range(24)], [reply(0), reply(1)]
    assert judged(today, then)[0].status == "flag"
    finding, _ = judged(today, then, against="reference")
    assert (finding.status, finding.effect) == ("inconclusive", None)
    assert judged([FINE, FINE, FINE, ODD], against="reference")[0].status == "flag"


def test_withholding_and_aliases_leave_a_continued_test_as_it_was():
    round = Round("dilution")
    replies = [FINE, ERROR_TEXT, FINE, ODD, Reply("1. teal\n3. mauve"), Reply("?")]
    round.add_lists("t", {"acme": cycle(replies).__next__, "official": lambda: FINE}, trials=20)
    collected = round.data().collected
    earlier = [(LIST.id, trial, "\n".join(["teal"] * 12)) for trial in range(8)]
    waves = collected.plan.context["t"]["waves"]
    waves |= {"budget": 56, "earlier": dict.fromkeys(("acme/t/chat", "official/t/chat"), earlier)}
    collected.responses[:] = [r._replace(item=f"{LIST.id}/8") for r in collected.responses]

    aliases = {"acme": "R01"}
    public = Scrubber(aliases, aliases, anonymise=True).round(Withholder().round(collected))
    assert not re.search("teal|mauve|acme|Name a", repr((public.plan, public.responses)))
    (private,), (hidden,) = (
        named(dilution.judge(RoundData(each)).tables)["dilution"] for each in (collected, public)
    )
    assert private["n"] > 8 and hidden == pytest.approx(private | {"relay": "R01"})


def test_evidence_against_a_reference_is_not_multiplied_over_rounds():
    finding, row = judged([ODD], against="reference")
    assert (finding.status, row.e_value) == ("flag", 1) and judged([ODD])[1].e_value > 200


@pytest.mark.parametrize("odd", [ERROR_TEXT, REFUSAL, Reply("", "refusal"), Reply("", "empty")])
def test_no_pass_rests_on_replies_that_were_left_out(odd):
    finding, row = judged([FINE, FINE, FINE, odd])
    assert (finding.status, row.status, finding.n) == ("inconclusive", "inconclusive", 75)
    assert quoted(finding, "k") == [{"k": 25, "n": 100, "official_k": 0, "official_n": 100}]
    assert not quoted(finding, "limit")


def test_a_model_that_refuses_in_both_arms_passes_and_says_so():
    finding, _ = judged([FINE, FINE, FINE, REFUSAL], [REFUSAL, FINE, FINE, FINE])
    assert finding.status == "pass" and quoted(finding, "k")[0]["official_k"] == 25


def test_a_failed_request_is_not_a_reply_that_was_left_out():
    finding, _ = judged([FINE, FINE, FINE, FAILURE])
    assert finding.status == "pass" and not quoted(finding, "k")


def test_replies_that_were_left_out_do_not_undo_a_flag():
    assert (found := judged([ODD, ERROR_TEXT])[0]).status == "flag" and found.effect is None
