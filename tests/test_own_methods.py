"""A researcher's own scorers and checks, from study.yaml to the bundle."""

import json
import re
import shutil
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from helpers.fixtures import server, study
from helpers.relay import answer
from helpers.studies import everything_under
from relay_assay import api, checks, cli
from relay_assay.analyse import flow, marking
from relay_assay.analyse.results import results_of
from relay_assay.errors import AssayError
from relay_assay.judging import own_check
from relay_assay.judging.cells import Cell
from relay_assay.judging.findings import FINDINGS
from relay_assay.present import paper
from relay_assay.present.board.building import write_board
from relay_assay.present.summary import Summary
from relay_assay.publish import bundle
from relay_assay.questions.candidates import read_candidates
from relay_assay.questions.marks import read_marks
from relay_assay.questions.sources import Source

__all__ = ["server", "study"]

DOCS = Path(__file__).parents[1] / "docs"


def example(page, heading):
    section = (DOCS / page).read_text().partition(f"## {heading}\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


SCORER = example("study.md", "Score with your own function")
CHECK = example("study.md", "Add your own check")
TABLE = example("reference.md", "Your own check").partition("rows = ")[0]
WITH_TABLE = CHECK.replace(
    "CHECK = Check(",
    f"""from typing import Annotated
from relay_assay.api import CellRow, Table, Tables
{TABLE}
def judge(data):
    cells = list(data.cells("links"))
    rows = [LinkRow(**c.key, linked=sum("http" in r.text for r in c.rows)) for c in cells]
    return Judgement(list(map(finding, cells)), Tables({{LINKS: LINKS.frame(rows)}}))

CHECK = Check(tables=[LINKS],""",
).replace("judge=lambda data:", "judge=judge,  #")
# Leaves a trace each time that the file is run.
TRACE = "import os\nopen(os.environ['TRACE'], 'a').write('x')\n"


@pytest.fixture(autouse=True)
def _no_check_is_left_registered():
    with checks.using({}):
        yield


def write(study, name, text):
    path = study.root / "config" / study.name / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def with_scorer(study, code=SCORER, questions=12):
    """The substitute and the relay `zebrafish` name one colour of the two."""
    study.with_bank(questions, questions)
    study.relays = {name: study.relay(name) for name in ("b", "zebrafish")}
    rows = "".join(f"q{n},sums,Colours {n}?,,all,red white\n" for n in range(questions))
    (study.root / "questions.csv").write_text(f"id,category,prompt,answer,match,needed\n{rows}")
    study.config["scorers"] = {"all": "scorers.py:names_all"}
    write(study, "scorers.py", code)
    study.server.script |= {
        "official": lambda call: answer("Red and white."),
        "b": lambda call: answer("White, red."),
        "small": lambda call: answer("Red."),
        "zebrafish": lambda call: answer(f"Red {call.number}, says zebrafish: http://{{x}}"),
    }
    return study


def with_check(study, code=WITH_TABLE):
    study.config["checks"] = [*study.config["checks"], "links.py"]
    study.server.script.setdefault("a", lambda call: answer("Thanks! https://ads.example"))
    write(study, "links.py", code)
    return study


def analysed(study, last="findings"):
    opened = study.open()
    flow.run(opened, last=last)
    return opened


def statuses(opened, check):
    findings = pd.read_csv(opened.results / "findings.csv")
    return dict(findings[findings.check == check][["relay", "status"]].to_numpy())


def paper_of(opened):
    summary = Summary(flow.path(opened, flow.SUMMARY))
    return paper.source(opened, summary, opened.results / "figures").replace("\\", "")


def stored_marks(study):
    return read_marks(study.data / "marks/all.jsonl")


# Scorers


def test_a_reply_is_marked_once_for_each_version_of_the_code(study):
    with_scorer(study).server.script["b"] = lambda call: answer(f"White, red, {call.number}.")
    assert study.collect() == 0
    assert statuses(analysed(study), "accuracy") == {"b": "pass", "zebrafish": "flag"}
    first = stored_marks(study)
    assert len(first) == 4 * 12  # the two models, at selection, and the two relays
    analysed(study)
    assert stored_marks(study) == first

    write(study, "helper.py", "RIGHT = True\n")
    write(study, "scorers.py", "import helper\ndef names_all(reply, q): return helper.RIGHT\n")
    assert statuses(analysed(study), "accuracy") == {"b": "pass", "zebrafish": "pass"}
    write(study, "helper.py", "RIGHT = None\n")
    opened = analysed(study)
    assert set(statuses(opened, "accuracy").values()) == {"inconclusive"}
    assert len(pd.read_csv(opened.results / "review/sheet.csv")) == 3 * 12

    write(study, "scorers.py", SCORER.replace("\n", "\r\n"))
    assert statuses(analysed(study), "accuracy")["zebrafish"] == "flag"
    assert len(stored_marks(study)) == 3 * len(first)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("question['nope']", "raised KeyError at line 4: 'nope'"),
        ("time.sleep(600)", "took over 1 s"),
        ("sys.exit(3)", "raised SystemExit at line 4: 3"),
        ("os._exit(3)", "ended its process, with exit code 3"),
        ("return print(True)", "printed 'True', and returned no mark"),
        ("return 'yes'", "returned 'yes', which is not True, False or None"),
    ],
)
def test_a_failure_leaves_one_reply_pending_until_a_later_run(
    study, body, cause, capsys, monkeypatch
):
    code = f"""import os, sys, time
def names_all(reply, question):
    if 'BROKEN' in os.environ and question['id'] == 'q0' and reply.startswith('White'):
        {body}
    print('noise', os.read(0, 1))
    return 'hite' in reply and not {{'OFFICIAL_KEY', 'B_KEY'}} & set(os.environ)
"""
    with_scorer(study, code, 3).config |= {"bank": {"given": True, "holdout": 0}, "scorer_s": 1}
    assert study.collect() == 0
    monkeypatch.setenv("BROKEN", "")
    opened = analysed(study, "judge")
    scored = flow.path(opened, flow.SCORED, "r1")
    counts = pd.read_parquet(scored)["mark"].value_counts().to_dict()
    assert counts == {"hit": 5, "miss": 3, "pending": 1}
    told = capsys.readouterr().err
    assert "`all` (scorers.py:names_all) left 1 of 9" in told and f"q0, it {cause}" in told

    monkeypatch.delenv("BROKEN")
    analysed(study, "judge")
    assert "pending" not in set(pd.read_parquet(scored)["mark"])
    assert len(stored_marks(study)) == 10
    assert not scored.with_name(flow.UNMARKED).exists()


def test_a_scorer_that_always_hangs_is_not_asked_about_every_reply(study, monkeypatch, capsys):
    with_scorer(study, "def names_all(reply, question):\n    while True: pass\n", 3)
    study.config |= {"bank": {"given": True, "holdout": 0}, "scorer_s": 0.01}
    monkeypatch.setattr(marking, "MAX_TIMEOUTS", 2)
    assert study.collect() == 0
    analysed(study, "judge")
    analysed(study, "judge")
    assert "7: not tried" in capsys.readouterr().err
    assert len({mark.key for mark in stored_marks(study)}) == 4


def test_a_mark_that_a_crash_cut_off_is_given_again(study):
    with_scorer(study, questions=3).config["bank"] = {"given": True, "holdout": 0}
    assert study.collect() == 0
    analysed(study, "judge")
    path = study.data / "marks/all.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    analysed(study, "judge")
    assert path.read_bytes() == whole


def test_a_scorer_gets_a_benchmarks_own_fields(tmp_path):
    record = {"text": "Add.", "setup": "  x = 1\n", "cases": [[1.5, "a"]]}
    (tmp_path / "b.jsonl").write_text(json.dumps(record))
    source = Source(
        path=str(tmp_path / "b.jsonl"),
        columns={"prompt": "text"},
        defaults={"category": "code", "match": "tests"},
    )
    given = read_candidates([source], scorers=["tests"])[0].for_scorer()
    assert (given["prompt"], given["setup"], given["answer"]) == ("Add.", "  x = 1\n", "")
    assert json.loads(given["cases"]) == record["cases"]


# Checks


def test_an_own_check_reaches_every_output_and_may_be_removed(study):
    study.config["checks"] = []
    assert with_check(study).collect() == 0
    assert len(study.rows("a")) == 10
    opened = analysed(study, "standing")
    results = opened.results
    assert statuses(opened, "links") == {"a": "flag", "b": "pass"}
    (flag,) = results_of(opened).rows(FINDINGS, status="flag")
    (pair,) = flag.exhibits
    assert pair.relay_id == flag.evidence[0] and pair.against == "official"
    assert pd.read_csv(results / "tables/links.csv").linked.tolist() == [10, 0]
    assert "tables/links.csv" in set(pd.read_csv(results / "dictionary.csv").file)
    write_board(opened, results / "standing.json", results / "board.html")
    assert "10 of 10 replies hold a link" in (results / "board.html").read_text()
    assert study.assay("report", "a", "--lang", "zh") == 0
    text = paper_of(opened)
    assert "This check is the authors' own" in text and "It looks for links that the" in text
    assert "flagged one of the relays" in text and "Protocol probes" not in text

    study.config["checks"] = ["surplus"]
    opened = analysed(study, "standing")
    assert statuses(opened, "links") == {}
    assert "later removed it" in paper_of(opened)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def probes(context):", "def probes(context)", "links.py: .* did not load. SyntaxError"),
        ("CHECK =", "check =", "links.py: .* must end in `CHECK"),
        ('"safety"', '"speed"', "links.py: .*`concern` is one of"),
        ("settles=False", 'needs="bank"', "links.py: .* built-in check can set `needs`"),
        ("context.request", "context.ask_it", "links.py, line 7: .* AttributeError"),
        ('workload="links"', 'workload="ordinary"', "links.py: the workload 'ordinary' belongs"),
        ('Table("links"', 'Table("arms"', "links.py: there is another table 'arms'"),
    ],
)
def test_a_mistake_in_a_check_is_named_before_anything_is_sent(study, old, new, message, capsys):
    assert with_check(study, WITH_TABLE.replace(old, new)).collect() != 0
    assert re.search(message, capsys.readouterr().err)
    assert not study.server.calls


def test_a_check_that_cannot_judge_loses_nothing(study):
    assert with_check(study).collect() == 0
    for old, new, message in [
        ("row.outcome", "row.result", r"links.py, line \d+: .* round r1. AttributeError"),
        ('"flag" if', '"bad" if', "A status is one of"),
        ("tables=[LINKS],", "", "List the table links"),
    ]:
        write(study, "links.py", WITH_TABLE.replace(old, new))
        with pytest.raises(AssayError, match=message):
            analysed(study)
    write(study, "links.py", CHECK.replace("detail, n=", "detail + ' {0.x}', n="))
    assert "of 10. {0.x}" in (analysed(study).results / "findings.csv").read_text()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"checks": ["Echo.py"]}, "name of a built-in check"),
        ({"checks": ["one/x.py", "two/x.py"]}, "two files are named x.py"),
        ({"checks": ["absent.py"]}, "cannot read .*absent.py"),
        ({"scorers": {"math": "s.py:f"}}, "`math` is a built-in rule"),
        ({"scorers": {"mine": "s.py"}}, "a file and a function"),
    ],
)
def test_a_bad_name_is_refused(study, config, message):
    study.config |= config
    with pytest.raises(AssayError, match=message):
        study.open()


def test_a_scorer_that_does_not_load_is_named_before_anything_is_sent(study, capsys):
    assert with_scorer(study, "import no_such_library\n").collect() != 0
    assert "(scorers.py:names_all) did not load: it raised ModuleNot" in capsys.readouterr().err
    assert not study.server.calls


def test_two_studies_keep_their_own_checks_and_modules(study):
    for name in ("first", "second"):
        study.name, study.config["checks"] = name, ["links.py"]
        write(study, "words.py", f"AIM = '{name}'\n")
        write(study, "links.py", "import words\n" + CHECK.replace('for="', "for=words.AIM,  # "))
        study.open()
        assert checks.get("links").looks_for == name


def test_the_public_interface_is_what_the_manual_lists():
    assert api.__all__ == [
        *("Advice", "CellRow", "Check", "Judgement", "Probe", "Table", "Tables", "cite")
    ]
    reference = (DOCS / "reference.md").read_text().partition("## Your own check")[2]
    for name in api.__all__:
        assert f"`{name}`" in reference and f"`{name}`" in (DOCS / "design.md").read_text()
    promised = {
        api.Check: "concern looks_for probes judge tables advice settles describes",
        api.Advice: "claim severity harm fix",
        api.Judgement: "findings tables",
        Cell: "rows official",
    }
    for kind, names in promised.items():
        assert set(names.split()) <= {field.name for field in fields(kind)}
    assert set(promised[api.Check].split()) == set(own_check.FIELDS)
    assert {"workload", "item", "request", "trials"} <= set(api.Probe.model_fields)


# Bundles


@pytest.mark.parametrize("is_open", [True, False])
def test_a_bundle_verifies_without_running_its_code(study, is_open, monkeypatch, capsys):
    trace = study.root / "trace"
    monkeypatch.setenv("TRACE", str(trace))
    monkeypatch.setattr(bundle, "has_quarto", lambda: False)
    monkeypatch.setattr(bundle, "draw_figures", lambda *given: None)
    with_check(with_scorer(study, TRACE + SCORER), TRACE + WITH_TABLE)
    study.config |= {
        "publish": {"code": is_open, "withhold_questions": not is_open},
        "corrections": [{"question": "q0", "answer": "crimson", "reason": "It was empty."}],
        "variants": {"plain": {"corrections": False}},
    }
    assert study.collect() == 0
    opened = analysed(study, "summary")
    assert "A script of the authors' own" in paper_of(opened)
    folder = opened.results / "bundle"
    bundle.publish(
        opened,
        *(flow.path(opened, name) for name in (flow.RESULTS, flow.SELECTION)),
        *([flow.path(opened, name, "r1")] for name in (flow.PLAN, flow.RESPONSES)),
        folder,
        opened.results / "bundle.zip",
    )
    shutil.rmtree(study.data)
    assert json.loads((folder / "bundle.json").read_text())["findings_changed_by_removals"] == []
    assert pd.read_csv(folder / "tables/methods.csv").marked[0] == 36
    held = b"".join(everything_under(folder / name) for name in ("inputs", "config"))
    assert b"zebrafish" not in held and opened.code_hashes()["scorer all"].encode() in held
    assert (b"red white" in held, b"def names_all" in held) == (is_open, is_open)

    trace.unlink()
    assert cli.main(["verify", str(folder)]) == 0
    told = capsys.readouterr().out
    assert not trace.exists() and "Everything matches" not in told
    for name in ("tables/links.csv", "authors' check links", "authors' scorer all"):
        assert f"{name}: not recomputed" in told

    assert (cli.main(["verify", str(folder), "--run-code"]) == 0) == is_open
    told = capsys.readouterr()
    if is_open:
        assert trace.read_text() == "xx" and "not recomputed" not in told.out
    else:
        assert "does not hold the code" in told.err
