"""What a bundle takes out, and that the checks judge what is left as they judged the whole."""

import base64
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from builders import bank, named, round_of, row, trials
from relay_assay.analyse.rounds import judge
from relay_assay.checks import accuracy, dilution, echo
from relay_assay.checks.accuracy.scores import SCORED, review_item
from relay_assay.collect.parsed import load_round
from relay_assay.collect.responses import write_responses
from relay_assay.errors import AssayError
from relay_assay.judging.cells import RoundData, StoredArm
from relay_assay.judging.findings import FINDINGS
from relay_assay.publish import bundle
from relay_assay.publish.author_files import unreadable
from relay_assay.publish.inputs import Secrets, write_inputs
from relay_assay.publish.scan import leaks_in
from relay_assay.publish.scrub import WITHHELD, Scrubber
from relay_assay.publish.verify import verify
from relay_assay.publish.withhold import Withholder
from relay_assay.questions.bank import FrozenPanel
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.content import _DOCUMENTATION, _REGISTRIES
from relay_assay.questions.review import read_labels
from relay_assay.spreadsheets.writing import write_csv
from relay_assay.stats.dilution import design
from relay_assay.study.config import StudyConfig
from relay_assay.study.study import Study

ALIASES = {"aardvark": "R02", "BestAPI": "R01"}


def public(rows, urls=None, terms=None, **more):
    collected = round_of(rows, **more).collected
    arms = [
        arm.model_copy(update={"endpoint": arm.endpoint.model_copy(update={"base_url": url})})
        for arm in collected.plan.arms
        for url in [(urls or {}).get(arm.name, f"https://{arm.name.lower()}.test")]
    ]
    collected = replace(collected, plan=collected.plan.model_copy(update={"arms": arms}))
    return Scrubber(ALIASES, ALIASES | (terms or {}), anonymise=True).round(collected)


def reference(rows):
    return {"reference": StoredArm(collected="2026-11-01", age_days=30, responses=rows)}


def test_a_call_keeps_an_id_if_it_had_one():
    calls = [
        {"id": i, "name": "f", "arguments": "{}", "kind": "function"} for i in ("call_9" * 4, None)
    ]
    (found,) = public([row("aardvark", calls=json.dumps(calls))]).responses
    first, second = (call["id"] for call in json.loads(found.calls))
    assert first.startswith("call_") and first != calls[0]["id"] and second is None


def test_ids_that_began_alike_still_count_as_one_backend():
    ids = [f"{start}-{k}0000" for start in ("chatcmpl", "quokka") for k in range(5)]
    found = public([row("aardvark", response_id=value) for value in ids]).responses
    shapes = {echo.id_shape(r.response_id) for r in found}
    assert len(shapes) == 2 and "chatcmpl-…" in shapes and "quokka-…" not in shapes


def test_a_known_router_is_not_named_by_its_ids():
    rows = [row("aardvark", model="m", response_id=f"gen-{k}234") for k in range(5)]
    found = public(rows, {"aardvark": "https://openrouter.ai/api/v1"})
    assert [f.status for f in echo.judge(RoundData(found)).findings] == ["pass"]


@pytest.mark.parametrize(
    ("second", "sites"), [("https://one.test/anthropic", 1), ("https://two.test/v1", 2)]
)
def test_relays_at_one_site_stay_at_one(second, sites):
    found = public(list(map(row, ALIASES)), {"aardvark": "https://one.test/v1", "BestAPI": second})
    urls = {arm.endpoint.base_url for arm in found.plan.arms}
    assert len(urls) == sites and all(url.endswith(".example.net") for url in urls)


def test_no_order_follows_the_private_names():
    rows = [
        row(name, headers=json.dumps({f"x-qzx{k}": "1"}), sent_at=f"2026-12-01T00:00:0{k}")
        for k, name in enumerate(ALIASES)
    ]
    found = public(rows).responses
    assert [(r.relay, *json.loads(r.headers)) for r in found] == [
        ("R01", "hidden1"),
        ("R02", "hidden2"),
    ]
    assert {r.sent_at for r in found} == {"2026-12-01T00:00:00"}


def test_names_made_of_ordinary_words_go_too():
    text = "See https://fast-api.top and https://numpy.org"
    (found,) = public([row("BestAPI", text=text, headers='{"x-best-api-id": "1"}')]).responses
    assert "fast-api" not in found.text and "numpy.org" in found.text
    assert "best" not in found.headers


def test_hosts_that_the_content_screen_allows_are_kept():
    listed = _REGISTRIES, _DOCUMENTATION
    text = " ".join(f"https://{n}.{end}" for hosts in listed for end in hosts for n in hosts[end])
    assert public([row("aardvark", text=text)]).responses[0].text == text


@pytest.mark.parametrize("line", ["Use sk-" + "a1B2" * 8, "Ask Quokka."])
def test_keys_and_internal_terms_leave_official_replies_too(line):
    (found,) = public(
        [row("official", text=f"Hello\n{line}")], terms={"Quokka": WITHHELD}
    ).responses
    assert "Hello" in found.text and WITHHELD in found.text and line not in found.text


def test_what_a_reference_says_too_is_kept():
    same = {"text": "See qzx.io", "body_keys": '["qzx"]'}
    (found,) = public(
        [row("aardvark", **same)], context=reference([row("official", **same)])
    ).responses
    assert (found.text, found.body_keys) == tuple(same.values())


def test_withholding_leaves_the_dilution_test_as_it_was():
    words = ["red", "green", "blue", "7", "3", "pink"]
    questions = [
        Candidate(id=f"p{k}", category="c", prompt=f"Pick {k}", answer="", match="choice")
        for k in range(2)
    ]
    pilot = {
        model: {q.id: dict.fromkeys(some, 5) for q in questions}
        for model, some in (("t", words[:4]), ("s", words[2:]))
    }
    panel = FrozenPanel(questions=questions, design=design(pilot, "t", ["s"], 20).to_dict())
    rows = [
        row(name, q.id, text, workload="dilution")
        for name, texts in (("relay", words + words[2:]), ("official", words[:4] * 8))
        for q in questions
        for text in texts
    ]
    private = round_of(rows, context={"panel": panel})
    hidden = RoundData(Withholder().round(private.collected))
    assert not any(word in r.text for r in hidden.collected.responses for word in words[:3])
    assert named(dilution.judge(hidden).tables) == named(dilution.judge(private).tables)


def test_labels_follow_every_reply_that_they_served(tmp_path):
    reviewed = bank("review")
    rows = [row("aardvark", "q0", text) for text in ("so it is", "so  it is")]
    context = {"bank": reviewed} | reference([row("official", "q0", "indeed")])
    collected = round_of(rows, context=context).collected
    config = StudyConfig(
        models={"t": {"model": "m"}},
        targets={"t": {}},
        rounds=["r1"],
        reviewers={"first": "model"},
        publish={"withhold_questions": True},
    )
    study = Study("s", tmp_path, config, [])
    keys = [review_item(reviewed.questions[0], text).key for text in ("so it is", "indeed")]
    write_csv(study.data / "labels" / "first.csv", ("key", "label"), [(k, "yes") for k in keys])

    out = tmp_path / "bundle"
    write_inputs(study, [collected], SCORED.frame(), out)
    labels = read_labels(out / "inputs" / "labels", config.reviewers)
    data = RoundData(
        load_round(out / "inputs/rounds/r1.json", out / "responses.parquet"), labels=labels
    )
    (counts,) = (r for r in accuracy_counts(data) if r["question"] == "q0")
    assert (counts["hits"], counts["official_hits"]) == (2, 1)


def accuracy_counts(data):
    bank = data.collected.plan.context["t"]["bank"]
    bank |= {"primary": ["q0"], "alternative": ["q0"]}
    return named(accuracy.judge(data).tables)["questions"]


def test_the_scan_reads_escaped_questions_and_spares_our_own_options(tmp_path):
    write_responses(tmp_path / "responses.parquet", trials("official", 125))
    (tmp_path / "plan.json").write_text(json.dumps(["两行\n的问题", "Pick: apricot"]))
    secrets = Secrets({}, {"Apricot": "R01"}, prompts={"两行\n的问题"})
    assert list(leaks_in(tmp_path, "s", secrets)) == ["plan.json holds a withheld question"]


@pytest.mark.parametrize(
    ("form", "telling"), [("chatcmpl-{:03}", False), ("chatcmpl-CwT7Qx0LmZ4hRk8VbN2ya{:03}", True)]
)
def test_the_scan_tells_a_leaked_id_from_a_stand_in(tmp_path, form, telling):
    rows = [row("aardvark", response_id=form.format(k)) for k in range(1000)]
    secrets = Secrets({}, {}, {r.response_id for r in rows})
    write_responses(tmp_path / "responses.parquet", public(rows).responses)
    assert list(leaks_in(tmp_path, "s", secrets)) == []
    (tmp_path / "findings.csv").write_text(f"see {rows[7].response_id}.")
    found = list(leaks_in(tmp_path, "s", secrets))
    assert found == ["findings.csv holds a response id"] * telling


def test_a_variant_named_after_a_relay_gets_one_message(tmp_path):
    write_responses(tmp_path / "responses.parquet", trials("official", 125))
    write_csv(tmp_path / "variants/no-aardvark/findings.csv", ["relay"], [["R01"]])
    assert list(leaks_in(tmp_path, "s", Secrets({}, ALIASES))) == [
        "the name of the variant 'no-aardvark' holds 'aardvark'; rename it"
    ]


@pytest.mark.parametrize(
    ("variant", "relay"),
    [("nobolt", "Bolt"), ("sansquokka", "Quokka Cloud"), ("nobudget", "budget")],
)
def test_a_relays_name_is_found_inside_a_variants(tmp_path, variant, relay):
    write_responses(tmp_path / "responses.parquet", trials("official", 125))
    for name in (variant, "strict"):
        write_csv(tmp_path / "variants" / name / "findings.csv", ["relay"], [["R01"]])
    (said,) = leaks_in(tmp_path, "s", Secrets({}, {relay: "R01"}))
    assert said.startswith(f"the name of the variant '{variant}' holds")


def put(root, place, content):
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    (root / place).write_bytes(content if isinstance(content, bytes) else content.encode())


SVG = "<svg><text>Bolt</text></svg>"
PACKED = base64.b64encode(SVG.encode() * 3).decode()


@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("config/abstract.md", "See @fig-nobolt."),
        ("config/bibliography.bib", "@misc{a, title={Prices of {B}olt}}"),
        ("config/rules/Snakefile", "NAMES = {'R01': 'budget'}"),
        ("config/rules/bolt.py", ""),
        ("config/study.yaml", "title: The budget relay"),
        ("config/study.yaml", "corrections: [{reason: see noboltlist}]"),
        ("extra/a.svg", SVG),
        ("extra/a.csv", "relay\nBolt"),
        ("source/paper.qmd", "Bolt"),
    ],
)
def test_whatever_the_authors_add_is_scanned(tmp_path, place, content):
    write_responses(tmp_path / "responses.parquet", trials("official", 125))
    put(tmp_path, place, content)
    (said,) = leaks_in(tmp_path, "s", Secrets({}, {"Bolt": "R01", "budget": "R02"}))
    assert said.startswith(f"{place} holds")


@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("config/discussion.md", f"![](data:image/svg+xml;base64,{PACKED})"),
        ("config/discussion.md", f"[a]: data:image/svg+xml;base64,{PACKED[:40]}"),
        ("config/discussion.md", "![Ours](../../results/s/figures/gaps.svg)"),
        ("config/discussion.md", "![Ours][gaps]"),
        ("config/discussion.md", '<IMG src="gaps.png">'),
        ("config/discussion.md", "{{< include notes.md >}}"),
        ("config/discussion.md", '```{=typst}\n#image("a.png")\n```'),
        ("config/discussion.md", r"\includegraphics{a}"),
        ("config/rules/plot.py", f"picture = '{PACKED}'"),
        ("config/rules/drawn.svg", "<svg><path/></svg>"),
        ("config/rules/photo.png", b"\x89PNG\r\n"),
        ("extra/a.svg", "<svg><path/></svg>"),
        ("extra/a.svg", "<svg>Matplotlib<image href='a.png'/></svg>"),
        ("extra/a.html", "<p>"),
    ],
)
def test_what_cannot_be_scanned_is_refused(tmp_path, place, content):
    put(tmp_path, place, content)
    (said,) = unreadable(tmp_path)
    assert said.startswith(place)


def test_ordinary_writing_is_not_refused(tmp_path):
    text = (
        "The data: {{< var study.relays >}} relays [@a], `x`{.python}, sum " + "ab12" * 16 + ".\n\n"
        "![Rates [@a]](extra/a.svg){#fig-a}\n\n{{< table extra/a.csv >}}"
        "\n\n---\n\n```python\n{}\n```"
    )
    put(tmp_path, "config/discussion.md", text)
    put(tmp_path, "extra/a.svg", SVG)
    assert list(unreadable(tmp_path)) == []


def test_nobody_is_told_to_rename_what_was_bought(tmp_path):
    write_responses(tmp_path / "responses.parquet", trials("official", 125))
    write_csv(tmp_path / "inputs/rounds/aardvark-2.json", [], [])
    assert list(leaks_in(tmp_path, "aardvark", Secrets({}, ALIASES))) == [
        "the name of the study 'aardvark' holds 'aardvark'",
        "the name of the round 'aardvark-2' holds 'aardvark'",
    ]


def test_a_lab_that_was_served_by_hand_stays_simulated():
    rows = [row("aardvark", headers='{"x-lab-simulated":"1"}'), row("BestAPI")]
    urls = dict.fromkeys(ALIASES, "http://127.0.0.1:8000")
    arms = named(judge(RoundData(public(rows, urls))))["arms"]
    assert {arm["relay"]: arm["simulated"] for arm in arms} == {"R01": False, "R02": True}


def test_a_missing_bundle_is_named(tmp_path):
    with pytest.raises(AssayError, match=r"bundel\.zip does not exist"):
        list(verify(tmp_path / "bundel.zip"))


def test_a_flag_that_only_the_bundle_has_is_never_published(tmp_path):
    def results(relay, status):
        finding = {"round": "r1", "relay": relay, "target": "t", "check": "echo", "status": status}
        return FINDINGS.frame([finding])

    private = results("aardvark", "pass")
    study, secrets = SimpleNamespace(name="s", results=tmp_path), Secrets(ALIASES, {})
    assert bundle._changed_findings(study, private, results("R02", "inconclusive"), secrets)
    with pytest.raises(AssayError, match="echo would flag aardvark"):
        bundle._changed_findings(study, private, results("R02", "flag"), secrets)


def test_withheld_replies_keep_their_kind_of_miss_and_a_guess_stays_a_guess():
    texts = ["It must be right."] * 10 + ["The answer is X."] * 20 + ["upstream busy"] * 10
    rows = trials("relay", 125)
    rows[:40] = [r._replace(text=text) for r, text in zip(rows, texts, strict=False)]
    private = round_of(rows + trials("official", 125))
    tables = [
        named(accuracy.judge(data).tables)["accuracy"]
        for data in (private, RoundData(Withholder().round(private.collected)))
    ]
    assert tables[0] == tables[1]
    assert [tables[0][0][name] for name in ("other_form", "wrong", "n")] == [10, 20, 115]
