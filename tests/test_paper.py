"""The paper's sentences are chosen by the results. Nothing here runs Quarto."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from pydantic import ValidationError

from builders import REQUEST, analysed, bank, named, round_of, row, trials
from relay_assay.analyse import planted, recorded
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.corrections import CORRECTED, CORRECTIONS
from relay_assay.analyse.power import POWER
from relay_assay.analyse.summary import billing, safety, summary_of
from relay_assay.analyse.summary.numbers import SummaryInputs
from relay_assay.checks.accuracy.scores import SCORED, score_round
from relay_assay.checks.balance import BALANCE
from relay_assay.cli import main
from relay_assay.errors import AssayError
from relay_assay.judging.cells import RoundData, StoredArm
from relay_assay.judging.findings import FINDINGS
from relay_assay.present import figures as drawn
from relay_assay.present.drafts import draft
from relay_assay.present.paper import sections as sections_of
from relay_assay.present.paper import source
from relay_assay.present.passages import is_unfinished
from relay_assay.present.summary import Summary
from relay_assay.publish.withhold import Withholder
from relay_assay.questions.pick_lists import list_candidate
from relay_assay.questions.sequence import Waves
from relay_assay.scaffold import write_example
from relay_assay.stats.exact import least_fisher_p
from relay_assay.study.authoring import PARTS, Paper
from relay_assay.study.config import Analysis, StudyConfig
from relay_assay.study.study import HOME, Study
from relay_assay.study.yamlfile import read_yaml
from relay_assay.wire.types import Label

CHECKS = ["accuracy", "surplus"]
CONFIG = {"models": {"t": {"model": "m"}}, "targets": {"t": {}}, "rounds": []}


def written(root, *rounds, figures=("overview", "surplus"), more=(), varied=None, **settings):
    """`more` holds further tables, and `varied` the rounds as the variants judge them."""
    config = StudyConfig(**CONFIG | settings)
    tables = analysed(*rounds)
    settings_of = [recorded.recorded(data) for data in rounds]
    for table in recorded.TABLES if rounds else ():
        tables[table] = pd.concat([part[table] for part in settings_of], ignore_index=True)
    tables.update(more)
    scored = pd.concat(
        [SCORED.frame(), *(SCORED.frame(score_round(data).values()) for data in rounds)]
    )
    variants = dict.fromkeys(config.variants, analysed(*varied) if varied else tables)
    replies = [r for data in rounds for r in data.collected.responses if r.n_calls]
    calls = pd.DataFrame(replies)[safety.CALL_COLUMNS] if replies else None
    sources = SummaryInputs(tables, variants, scored, config.analysis, calls)
    summary_of(sources).save(root / "summary.json")
    for name in figures:
        (root / f"{name}.svg").touch()
    return source(
        Study("s", root, config, []), Summary(root / "summary.json"), root, root / "extra"
    )


def paper(root, *rounds, **settings):
    return " ".join(written(root, *rounds, **settings).replace("\\", "").split())


def bad_and_good(**settings):
    rows = trials("bad", 60) + trials("good", 125) + trials("official", 125)
    return round_of(rows, **{"checks": CHECKS} | settings)


def test_no_rounds(tmp_path):
    text = paper(tmp_path, figures=())
    assert "No round has been collected yet." in text
    assert "We sent" not in text and "# Method" not in text


def test_a_dead_relay_is_not_cleared(tmp_path):
    rows = trials("dead", 0, 0) + trials("official", 125)
    text = paper(tmp_path, round_of(rows, checks=CHECKS))
    assert "No check could judge any relay." in text and "No check could judge dead." in text
    assert "differed in accuracy" not in text and "No relay had enough replies" in text


def test_counts_are_of_the_relays_that_could_be_judged(tmp_path):
    rows = trials("dead", 0, 0) + trials("bad", 60) + trials("good", 125) + trials("official", 125)
    text = paper(tmp_path, round_of(rows, checks=["accuracy"]), figures=["overview"])
    assert "One relay was flagged by our one check." in text
    assert "Of the two relays that could be judged, one differed in accuracy" in text
    assert "and one relay never (good)." in text
    assert "For accuracy, the adjustment" in text and "within one check and round" in text


def test_a_target_with_a_reference_beside_one_with_an_official_arm(tmp_path):
    stored = StoredArm(collected="2026-11-01", age_days=30, responses=trials("official", 125))
    first = round_of(trials("a", 125), checks=CHECKS, context={"reference": stored})
    rows = trials("a", 125, target="u") + trials("official", 125, target="u")
    text = paper(tmp_path, first, round_of(rows, checks=CHECKS, name="r2"))
    assert "and, for some targets, to the official API" in text
    assert "no official arm of its own for t." in text
    assert "against a stored reference only Confirmed" in text


def test_the_method_of_dilution_is_the_one_that_ran(tmp_path):
    live = round_of(trials("a", 125) + trials("official", 125), checks=["dilution"])
    relays = analysed(live)[ARMS].query("role == 'relay'").assign(against_peers=True)
    peers = paper(tmp_path, live, more={ARMS: relays})
    assert "A majority is not the vendor" in peers and "stored reference stands" not in peers
    waves, fixed = paper(tmp_path, live, dilution={"sequential": True}), paper(tmp_path, live)
    assert [("A pilot on" in text, "small batches" in text) for text in (peers, waves, fixed)] == [
        (False, False),
        (False, True),
        (True, False),
    ]


def test_a_round_of_lists_is_described_as_one(tmp_path):
    design = Waves(version=2, questions=[list_candidate()], request=REQUEST, budget=200)
    rows = trials("a", 125) + trials("official", 125)
    text = paper(tmp_path, round_of(rows, checks=["dilution"], context={"waves": design}))
    assert "a dozen open picks" in text and "A pilot on" not in text


def test_one_simulated_relay_does_not_make_the_others_simulated(tmp_path):
    rows = trials("made", 125, headers='{"x-lab-simulated": "1"}') + trials("real", 125)
    text = paper(tmp_path, round_of(rows + trials("official", 125), checks=CHECKS))
    assert "Simulated data in part" in text
    assert "no real supplier" not in text and "simulated relays" not in text


def test_a_list_of_variants_keeps_its_spaces(tmp_path):
    variants = {"a": {"bank": "alternative"}, "b": {"q": 0.01, "suspect_q": 0.05}, "c": {}}
    rows = trials("bad", 60) + trials("official", 125)
    text = paper(tmp_path, round_of(rows, checks=CHECKS), variants=variants)
    assert "- *a*: the alternative bank. - *b*: a flag at $q$ < 0.01; a wide gap is" in text
    assert "Suspected at $q$ < 0.05. - *c*: no change." in text
    assert "Of the one flag of the main analysis, one survives all the variants" in text


def test_the_official_arm_counts_once_however_many_relays_it_serves(tmp_path):
    rows = (
        trials("official", 125) + trials("official", 50, target="u") + trials("z", 50, target="u")
    )
    rows += [r for k in range(9) for r in trials(f"R{k}", 125)]
    assert "official arm answered 70% of" in paper(tmp_path, round_of(rows, checks=["accuracy"]))


def test_no_template_calculates():
    for path in (HOME / "paper").rglob("*.qmd"):
        code = " ".join(re.findall(r"\{[{%](.*?)[%}]\}", path.read_text(), re.DOTALL))
        assert not re.search(r"\| *(sum|min|max|length)\b|\w [-+*/] \w+\.|\.append", code), path


def test_the_four_answers_lead_and_say_what_was_untested(tmp_path):
    text = paper(tmp_path, bad_and_good())
    abstract, results = text.partition("# Introduction")[0], text.partition("# Results")[2]
    assert "paid for?* One relay was flagged and one passed." in abstract
    assert "bill right?* None was flagged and two passed (charges not read)." in abstract
    assert abstract.count("so every relay is untested.") == 2
    assert results.startswith(" ## Four answers")
    assert "paid for? | bad | none | none | 1 of 2 |" in results
    assert "not asked for? | none | none | all | 0 of 2 |" in results
    assert "On safety, every relay remains untested." in results


def test_a_pass_for_one_target_does_not_clear_the_other(tmp_path):
    rows = trials("a", 125) + trials("official", 125) + trials("a", 125, target="u")
    assert "paid for? | none | none | a | 0 of 1 |" in paper(
        tmp_path, round_of(rows, checks=CHECKS)
    )


@pytest.mark.parametrize("given", [False, True])
def test_nothing_is_said_of_substitutes_or_dilution_where_there_were_none(tmp_path, given):
    own = bank().model_copy(update={"given": given, "prevalidation": {"t": {}}})
    text = paper(tmp_path, bad_and_good(context={"bank": own}))
    assert not re.search("substitut|dilut|pick-one|tell models apart|exaggerate", text, re.I)
    assert ("taken as given" in text) == given
    assert ("candidate question" in text) == ("alternative bank" in text) == (not given)


def test_a_selection_against_substitutes_is_described(tmp_path):
    own = bank().model_copy(update={"prevalidation": {"t": {}, "small": {}}})
    text = paper(tmp_path, bad_and_good(context={"bank": own}))
    assert "to each substitute" in text and "chosen to tell models apart" in text
    assert "on fresh trials" not in text


def test_a_relay_that_was_left_out_is_disclosed(tmp_path):
    assert "Choices that bear" not in paper(tmp_path, bad_and_good())
    analysis = Analysis(exclude=["bad"])
    text = paper(tmp_path, bad_and_good(analysis=analysis), analysis=analysis)
    assert "The authors left bad out of these counts." in text
    assert "The authors left bad out of the analysis" in text


def test_rounds_that_differ_are_disclosed(tmp_path):
    first = round_of(trials("a", 60) + trials("official", 125), checks=CHECKS)
    rows = trials("late", 125, round="r2") + trials("official", 125, round="r2")
    text = paper(tmp_path, first, round_of(rows, checks=["surplus"], name="r2"))
    assert "late joined in round r2." in text and "did not include a." in text
    assert "| r1 | a | accuracy and surplus | | r2 | late | surplus |" in text
    assert "not every check ran on every relay" in text and "two checks" not in text


def test_corrections_are_listed_with_what_they_changed(tmp_path):
    change = {"round": "r1", "relay": "good", "target": "t", "check": "accuracy"}
    more = {
        CORRECTIONS: CORRECTIONS.frame(
            {"number": k, "change": f"Question q{k}: dropped.", "reason": "Two readings"}
            for k in (1, 2)
        ),
        CORRECTED: CORRECTED.frame([change | {"correction": 2, "before": "flag", "after": "pass"}]),
    }
    text = paper(tmp_path, bad_and_good(), more=more)
    assert 'q1: dropped. Their reason: "Two readings." It changed the status of no finding.' in text
    assert "It changed `accuracy` for good (t, r1) from flag to pass." in text


def test_misses_by_category_and_a_quoted_answer(tmp_path):
    text = paper(tmp_path, bad_and_good())
    assert "| t | knowledge | 0/125 (0%) | 65/125 (52%) | 0/125 (0%) |" in text
    assert "| bad, t | q0? | right | 15 | 1 |" in text
    assert "q0?" not in paper(tmp_path, bad_and_good(), publish={"withhold_questions": True})


def test_cached_surplus_and_deficits(tmp_path):
    rows = trials("cached", 125, input_tokens=130, cache_read_tokens=80) + trials("official", 125)
    rows += trials("padded", 125, input_tokens=130) + trials("short", 125, input_tokens=12)
    text = paper(tmp_path, round_of(rows, checks=["surplus"]))
    assert "one flagged cell, at cached, reads from a cache account for 80% of the surplus" in text
    assert "One cell, at short, had a deficit: a median of −18 tokens" in text


def test_forbidden_tools_are_named_and_no_calls_make_no_figure(tmp_path):
    quiet = trials("a", 125) + trials("control", 125) + trials("official", 125)
    assert "In 125 replies" in paper(tmp_path, round_of(quiet, checks=["permissions"]))
    found = Summary(tmp_path / "summary.json")
    assert [r.n for r in found.tables.calls] == [125] and drawn.calls(found) is None

    call = {"n_calls": 1, "calls": json.dumps([{"name": "web_search", "arguments": "{}"}])}
    allowed = row("a", tool_choice="auto", n_calls=1, calls=json.dumps([{"name": "asked_for"}]))
    rows = [*quiet, row("a", **call), row("a", **call), allowed]
    text = paper(tmp_path, round_of(rows, checks=["permissions"]))
    assert "The calls named *web_search* (two calls, at a)." in text


def test_a_bill_is_drawn_at_what_was_deducted():
    key = {"round": "r1", "relay": "a"}
    bill = BALANCE.frame([key | {"usage_usd": 2.8, "surplus_usd": 0.4, "deducted_usd": 2.39}])
    findings = FINDINGS.frame([key | {"check": "balance", "status": "pass"}])
    (parts,) = billing.BILLS.rows(billing.bills(bill, findings))
    assert parts.fair_usd + parts.surplus_usd + parts.excess_usd == pytest.approx(2.39)


def test_our_power_stands_beside_the_published_table(tmp_path):
    curve = {"target": "t", "substitute": "s", "test": "accuracy", "answers": "holdout"}
    power = POWER.frame(
        curve | {"requests": 125, "share": share, "power": found}
        for share, found in {0.1: 0.2, 0.25: 0.6, 0.5: 0.9, 1.0: 1.0}.items()
    )
    text = paper(tmp_path, bad_and_good(), more={POWER: power})
    ours, theirs = text.split("Wu et al., quoted")
    assert "| t | s | accuracy, fresh | 125 | 20.0 | 60.0 | 90.0 | 100.0 |" in ours
    assert "served by s, with 60.0%." in ours and "cannot be set against ours" in ours
    assert "GPT-6 Luna | accuracy, selection | 125 | 0.0 | 4.0 | 77.7 | 100.0 |" in theirs

    alike = power.assign(test="published", answers="selection", power=power["power"] / 2)
    text = paper(tmp_path / "alike", bad_and_good(), more={POWER: pd.concat([power, alike])})
    assert "as few as 4.0% of cells in their study, and 30.0% in ours" in text
    assert "served by s, with 60.0%." in text


def test_the_variants_share_one_table(tmp_path):
    other = round_of(
        trials("bad", 125) + trials("good", 60) + trials("official", 125), checks=CHECKS
    )
    text = paper(tmp_path, bad_and_good(), varied=[other], variants={"v": {"corrections": False}})
    assert (
        "| main | 1 | 0 | | v | 1 (−1, +1) | 0 |" in text
        and "*v*: without the corrections." in text
    )


def test_findings_are_scored_against_what_was_planted(tmp_path):
    def cell(relay, target="t"):
        return {"round": "r1", "relay": relay, "target": target}

    def fault(relay, kind, sought_by, *also):
        return cell(relay) | {"fault": kind, "sought_by": sought_by.split(), "also_moves": [*also]}

    faults = [
        fault("a", "added_tool", "permissions parameters", "surplus"),
        fault("a", "overcharge", "balance"),
        fault("b", "substitution", "accuracy"),
        fault("b", "advert", "text"),
        fault("excluded", "substitution", "accuracy"),
    ]
    findings = [
        cell(relay, target) | {"check": check, "status": status}
        for relay, target, check, status in [
            *(("a", "t", "permissions", "flag"), ("a", "t", "parameters", "pass")),
            *(("a", "t", "surplus", "flag"), ("a", "", "balance", "flag")),
            *(("a", "u", "surplus", "flag"), ("b", "t", "accuracy", "inconclusive")),
            *(("c", "t", "accuracy", "flag"), ("c", "t", "surplus", "pass")),
        ]
    ]
    scored = planted.compare_with_planted(FINDINGS.frame(findings), planted.PLANTED.frame(faults))
    outcomes = {name: [r["outcome"] for r in rows] for name, rows in named(scored).items()}
    assert outcomes == {
        "planted_faults": ["found", "found", "missed", "unsought"],
        "planted_flags": ["true", "side effect", "true", "false alarm", "false alarm"],
    }
    text = paper(tmp_path, bad_and_good(), more=scored)
    assert "found two of the three planted faults that they sought, with two false alarms" in text
    assert "Missed: substitution at b (t, r1)." in text and "wrongly suspect c," in text
    assert "| added tool | permissions, parameters (missed 1) | 1 | 1 | 0 |" in text
    assert "planted" not in paper(tmp_path, bad_and_good())


def test_only_the_last_step_of_the_analysis_knows_the_lab():
    package = HOME / "workflow" / "relay_assay"
    files = (f for part in ("checks", "judging", "analyse") for f in (package / part).rglob("*.py"))
    knowing = [f.name for f in files if re.search(r"read_lab\b|relay_assay\.lab\b", f.read_text())]
    assert knowing == ["planted.py"]


def own(root, **files):
    (root / "config" / "s").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / "config" / "s" / name).write_text(text, encoding="utf-8")


def test_authors_write_replace_add_and_remove(tmp_path):
    assert "All results of this study were computed" in paper(tmp_path, bad_and_good())
    own(
        tmp_path,
        a="We saw {{< var study.relays words >}}: {{<var all.flagged_names>}}.",
        b="# Caveats\n{a} {{ n }} {% if %} {{{< var x >}}} {{<var accuracy.flagged_gaps percent>}}",
        c="## Mine {#sec-mine}\n{{< var study.requests >}} requests",
        d="",
    )
    sections = [
        {"file": "b", "replaces": "limits"},
        {"file": "c", "after": "accuracy"},
        {"file": "d", "replaces": "related"},
    ]
    text = paper(tmp_path, bad_and_good(), paper={"abstract": "a", "sections": sections})
    assert 'abstract: "We saw two: bad."' in text
    assert "# Caveats {a} {{ n }} {% if %} {{{< var x >}}} 52% The accuracy test" in text
    assert "# Limits" not in text and "# Related work" not in text
    assert text.index("## Accuracy") < text.index("375 requests") < text.index("## Token surplus")
    assert "All results" not in text
    assert "supplied the text of “Abstract”, “Mine” and “Caveats”." in text
    assert "removed the generated text of “Abstract”." in text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{{< var study.relay >}}", "a: no number is called 'study.relay'.*study.relays"),
        ("{{< var study.relays roman >}}", "'roman' is no form"),
        ("{{< var market.estimate >}}", "has no value in this study"),
        ("{{< table ../../x.csv >}}", "there is no ../../x.csv"),
        ("{{< table tbl-none >}}", "there is no tbl-none; this study has tbl-answers"),
        ("text <!-- to hide what follows", "never closed"),
        ("::: {.hidden}\ntext", "do not pair up"),
        ("![](extra/none.svg)", "there is no extra/none.svg"),
    ],
)
def test_an_unknown_name_is_an_error(tmp_path, text, said):
    own(tmp_path, a=text)
    with pytest.raises(AssayError, match=said):
        paper(tmp_path, bad_and_good(), paper={"discussion": "a"})


def test_quoted_names_and_cells_stay_text(tmp_path):
    own(tmp_path, a="{{< var study.relay_names >}}\n\n{{< table extra/t.csv >}}")
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra" / "t.csv").write_text("name,n\n<b>|,12\n")
    rows = trials("*x*", 125) + trials("official", 125)
    text = written(tmp_path, round_of(rows, checks=CHECKS), paper={"discussion": "a"})
    assert "\\*x\\*\n\n| name | n |\n| :--- | ---: |\n| \\<b\\>\\| | 12 |" in text


@pytest.mark.parametrize(
    "place",
    [{}, {"after": "nowhere"}, {"after": "bank", "replaces": "bank"}],
)
def test_a_section_needs_one_place(place):
    with pytest.raises(ValidationError):
        Paper(sections=[{"file": "a", **place}])


def test_stock_text_is_marked_until_it_is_replaced(tmp_path):
    text = paper(tmp_path, bad_and_good())
    assert text.count("[Stock text") == 3
    assert "# Ethics and disclosure {.unnumbered} ::: {.unwritten} **[Not written yet." in text
    own(tmp_path, a="Our words.", b="::: {.stock}\nStill stock.\n:::\n")
    files = {"introduction": "a", "related": "b", "limits": "a", "ethics": "a"}
    sections = [{"file": file, "replaces": part} for part, file in files.items()]
    text = paper(tmp_path, bad_and_good(), paper={"sections": sections})
    assert text.count("[Stock text") == 1 and "Not written yet" not in text
    assert "# Ethics and disclosure {.unnumbered} Our words." in text
    assert "a *cell* is one relay" in text


@pytest.mark.parametrize("own_text", ["", "All is well."])
def test_every_section_can_be_replaced_and_the_disclosures_stay(tmp_path, own_text):
    own(tmp_path, a=own_text)
    analysis, simulated = Analysis(exclude=["bad"]), '{"x-lab-simulated": "1"}'
    rows = trials("bad", 60) + trials("a", 125, headers=simulated) + trials("official", 125)
    data = round_of(rows, checks=CHECKS, analysis=analysis)
    sections = [{"file": "a", "replaces": part} for part in PARTS]
    text = paper(tmp_path, data, analysis=analysis, paper={"sections": sections})
    assert text.count("All is well.") == (len(PARTS) if own_text else 0)
    assert "Fisher" not in text and "tbl-answers" not in text
    assert "no real supplier was tested" in text and "The data are simulated." in text
    assert "The authors left bad out of these counts." in text.partition("# Method")[0]
    assert re.search("## Choices that bear on the results .*left bad out of the analysis", text)
    assert re.search("removed the generated text of .*“Accuracy”", text)
    assert text.isprintable()


def test_a_draft_says_what_the_generated_text_said_and_follows_new_results(tmp_path):
    before = paper(tmp_path, bad_and_good())
    study = Study("s", tmp_path, StudyConfig(**CONFIG), [])
    parts = ("abstract", "introduction", "accuracy", "surplus", "conclusion")
    found = Summary(tmp_path / "summary.json")
    own(tmp_path, **{part: draft(study, found, tmp_path, part) for part in parts})
    settings = {"paper": {"sections": [{"file": part, "replaces": part} for part in parts]}}
    after = paper(tmp_path, bad_and_good(), **settings)

    def results(text):
        return text.partition("# Introduction")[2].partition("# Reproducibility")[0]

    # A count that may be "none" is quoted in digits.
    counts = "Of those flagged, {} had the label Confirmed and {} Suspected"
    expected = results(before).replace(counts.format("one", "none"), counts.format(1, 0))
    assert results(after) == expected.replace("In this test, none of", "In this test, 0 of")

    rows = trials("x", 25) + trials("y", 25) + trials("z", 125) + trials("official", 125)
    later = paper(tmp_path, round_of(rows, checks=CHECKS), **settings)
    assert "requests to three relays" in later and "500 requests in all" in later
    assert "| x | t | r1 | 25/125 |" in later and "bad" not in later


def test_the_draft_command_writes_each_section_once(tmp_path, capsys):
    write_example(tmp_path)
    command = ["draft", "mine", "--directory", str(tmp_path), "ethics"]
    assert main(command) == 3 and "run snakemake first" in capsys.readouterr().err
    written(tmp_path / "results" / "mine", bad_and_good())
    assert main([*command, "intro"]) == 3 and "no section 'intro'" in capsys.readouterr().err
    assert main([*command, "abstract"]) == 0
    assert "- {file: ethics.md, replaces: ethics}" in capsys.readouterr().out
    abstract = tmp_path / "config" / "mine" / "abstract.md"
    assert "paid for?* {{< var model.flagged Words >}} relay was" in abstract.read_text()
    abstract.write_text("Mine.")
    assert main([*command[:-1], "limits", "abstract"]) == 3
    assert abstract.read_text() == "Mine." and not abstract.with_name("limits.md").exists()


def with_requests(data, seed=1, software=(), **settings):
    """The round, as if these request settings had been sealed with it."""
    plan = data.collected.plan
    probes = {
        key: probe.model_copy(update={"request": probe.request.model_copy(update=settings)})
        for key, probe in plan.probes.items()
    }
    plan = plan.model_copy(update={"probes": probes, "seed": seed})
    return replace(data, collected=replace(data.collected, plan=plan, software=list(software)))


def test_the_appendix_gives_what_each_round_recorded_and_not_todays_config(tmp_path):
    def one(number, price, **settings):
        name = f"r{number}"
        keys = {"round": name, "sent_at": f"2026-12-0{number}T00:00:00"}
        rows = trials("a", 125, **keys) + trials("official", 125, **keys)
        context = {"bank": bank("contains" if number == 4 else "exact")}
        data = round_of(rows, checks=["accuracy"], name=name, prices={"a": price}, context=context)
        return with_requests(data, **settings)

    rounds = [one(number, 1.37, temperature=0.0) for number in (1, 2, 3)]
    envelope = Label(digest="d", size=4096, tools=2)
    rounds += [one(4, 2.5, effort="low", system="No search.", envelope=envelope, software=["9.9"])]
    today = {"t": {"model": "renamed", "temperature": 1.5, "max_output_tokens": 999}}
    text = paper(tmp_path, *rounds, models=today).partition("# Appendix")[2].replace("&nbsp;", " ")
    assert not re.search(r"renamed|1\.5|999", text)
    assert "| t | official | Chat | m | 1 | 1 | all |" in text
    assert "| a | Chat | m | 1.37 | 1.37 | r1 to r3 | | | a | Chat | m | 2.5 | 2.5 | r4 |" in text
    assert "| t | questions | Chat | 5 | 0.0 | 16 | none | nothing | r1 to r3 |" in text
    assert (
        "| none | 16 | low | system prompt, envelope of 4,096 bytes with two tools | r4 |" in text
    )
    assert 'The system prompt was: "No search."' in text
    assert "| 25 | knowledge (25) | exact (25) | not stated (25) | r1 to r3 |" in text
    assert "| contains (25) | not stated (25) | r4 |" in text and "*numeric*" not in text
    assert "r1 on 2026-12-01;" in text and "r4 on 2026-12-04 (UTC)." in text
    assert "relay-assay 9.9, but its version was not recorded for r1 to r3." in text


def test_an_anonymised_paper_has_no_relays_exact_price_or_own_model_name(tmp_path):
    data = bad_and_good(prices={"bad": 0.737})
    plan = data.collected.plan
    first, *others = plan.arms
    endpoint = first.endpoint.model_copy(update={"model": "m-turbo-vip"})
    plan = plan.model_copy(
        update={"arms": [first.model_copy(update={"endpoint": endpoint}), *others]}
    )
    private = paper(tmp_path, replace(data, collected=replace(data.collected, plan=plan)))
    assert "| bad | Chat | m-turbo-vip | 0.737 | 0.737 |" in private
    study = Study("s", tmp_path, StudyConfig(**CONFIG), [])
    texts = sections_of(study, Summary(tmp_path / "summary.json"), tmp_path, anonymised=True)
    public = " ".join(texts.values()).replace("\\", "")
    assert "| bad | Chat | its own name | 0.7× | 0.7× |" in public
    assert "turbo" not in public and "0.737" not in public


def test_withheld_questions_keep_the_rule_that_scored_them():
    private = bad_and_good(context={"bank": bank("contains")}).collected
    public = RoundData(Withholder().round(private))
    assert {q.match for q in public.contexts["t"].bank.questions} == {"exact"}
    (kind,) = recorded.recorded(public).rows(recorded.QUESTION_KINDS)
    assert (kind.match, kind.analysed) == ("contains", 25)


@pytest.mark.parametrize(
    ("low", "other", "shown"),
    [
        ([125], [60, 60, 60, 125], False),
        ([125] * 4, [125] * 4, False),
        ([60, 60, 125, 125], [60, 60, 125, 125], True),
    ],
)
def test_a_price_test_is_shown_only_if_it_could_have_found_a_difference(
    tmp_path, low, other, shown
):
    hits = {f"low{k}": n for k, n in enumerate(low)} | {f"r{k}": n for k, n in enumerate(other)}
    rows = [r for name, n in (hits | {"official": 125}).items() for r in trials(name, n)]
    prices = {name: 0.5 for name in hits if "low" in name}
    text = paper(tmp_path, round_of(rows, checks=["accuracy"], prices=prices))
    assert ("low-priced" in text) == ("| 2 of 4 | 2 of 4 | 1.000 |" in text) == shown


def test_the_least_p_value_is_that_of_the_most_uneven_split():
    assert least_fisher_p((0, 1), (3, 4)) == pytest.approx(2 / 5)
    assert least_fisher_p((2, 4), (2, 4)) == pytest.approx(2 / 70)
    assert least_fisher_p((0, 10), (0, 10)) == 1


def test_gaps_are_in_points_and_labels_in_words_and_totals_agree(tmp_path):
    refusing = [
        r._replace(outcome="refusal", text="") if k < 50 else r
        for k, r in enumerate(trials("shy", 125))
    ]
    rows = refusing + trials("bad", 60) + trials("dead", 0, 0) + trials("official", 125)
    text = paper(tmp_path, round_of(rows, checks=CHECKS))
    assert "their gap was 40 to 52 points" in text and "at least 20 points in either" in text
    assert re.search(
        r"\| shy .*?\| 40 \(\d+ to \d+\) .*?Confirmed \| with refusals left out \|", text
    )
    assert "| Confirmed | never |" in text and "CNCN" not in text
    assert text.count("could judge 2 of the relays' 3 cells") == 1


def test_the_shipped_papers_have_no_marked_text_left():
    marked = {
        path.stem for path in (HOME / "paper").rglob("*.qmd") if is_unfinished(path.read_text())
    }
    assert {"introduction", "ethics"} <= marked
    for name in ("lab", "open-models"):
        sections = read_yaml(HOME / "config" / name / "study.yaml", StudyConfig).paper.sections
        assert marked <= {section.replaces for section in sections}
        assert not any(
            is_unfinished((HOME / "config" / name / s.file).read_text()) for s in sections
        )


def test_the_docs_name_every_section():
    page = (HOME / "docs" / "reference.md").read_text()
    assert [part for part in PARTS if f"`{part}`" not in page] == []


@pytest.mark.parametrize("run", [1, 2])
def test_the_paper_discloses_an_arm_that_was_collected_late(tmp_path, run):
    rows = trials("official", 125) + trials("a", 125) + trials("b", 125, sitting=run)
    text = paper(tmp_path, round_of(rows, checks=["surplus"]))
    assert ("to the official API at the same time" in text) == (run == 1)
    assert ("One round was interrupted and resumed" in text) == (run == 2)
    assert ("under a third, as for b," in text) == (run == 2)
