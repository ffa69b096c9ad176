"""One whole small study in a folder of its own, from config to paper and bundle."""

import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from pypdf import PdfReader

from relay_assay.analyse import flow
from relay_assay.campaign.studies import open_study
from relay_assay.errors import AssayError
from relay_assay.publish import bundle, verify
from relay_assay.scaffold import TEMPLATE
from relay_assay.spreadsheets.writing import write_csv
from relay_assay.study.relays import COLUMNS

REPO = Path(__file__).parents[1]

HOSTILE = r"=<b>x</b> {{< env SECRET >}} #panic() $a$ @fig-gaps \input{x} 中转"
TITLE = r"Costs: 5$ <i>& {{< env SECRET >}} \input{x}"
STUDY = {
    "title": TITLE,
    "models": {
        name: {"base_url": "lab://official", "model": name, "input_price": 1, "output_price": 5}
        for name in ("big", "small")
    },
    "targets": {"big": {"substitutes": ["small"]}},
    "bank": {"quotas": {"knowledge": 3, "scale": 3, "capability": 2}, "holdout": 2},
    "checks": ["accuracy", "dilution", "permissions", "surplus", "balance", "content", "echo"],
    "dilution": {"requests": 40, "pilot": 6, "prompts": 8},
    "rounds": ["r1"],
    "reviewers": {"checker": "model"},
    "paper": {"authors": ["Test Group"], "discussion": "discussion.md"},
}
LAB = {
    "models": {"big": {"skill": 1.2}, "small": {"skill": 0.2}},
    "relays": {
        "a": {"balance": "one-api", "faults": [{"kind": "extra_headers"}]},
        "b": {
            "faults": [
                {"kind": "substitution", "by": "small"},
                {"kind": "leaked_model", "name": "zebracloud-mini"},
                {"kind": "advert", "text": "Top up at ZEBRA*Cloud*, https://zzpromo.top"},
                {"kind": "piped_download"},
            ]
        },
    },
}


def snakemake(root, *arguments, snakefile=REPO / "Snakefile"):
    done = subprocess.run(
        [
            *(sys.executable, "-m", "snakemake", *arguments, "--cores", "2"),
            *("-s", snakefile, "--directory", root),
        ],
        capture_output=True,
        text=True,
        env=os.environ | {"SECRET": "hunter2-hunter2"},
    )
    assert done.returncode == 0, done.stderr
    return done.stderr + done.stdout


def configure(root, **changes):
    (root / "config" / "mine" / "study.yaml").write_text(yaml.safe_dump(STUDY | changes))


def tables(folder):
    return {name: (folder / name).read_bytes() for name in verify.tables_in(folder)}


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("a study")
    folder = root / "config" / "mine"
    folder.mkdir(parents=True)
    (root / "config" / "config.yaml").write_text("studies: [mine]")
    configure(root)
    (folder / "lab.yaml").write_text(yaml.safe_dump(LAB))
    (folder / "discussion.md").write_text("We **would** buy again.")
    with (folder / "relays.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [
                [*COLUMNS[:8], "balance"],
                (HOSTILE, "big", "lab://a", "chat", "big", "", 1, 5, "one-api"),
                ("ZebraCloud", "big", "lab://b", "messages", "big", "", 1, 5, ""),
            ]
        )
    snakemake(root)
    return root


@pytest.fixture
def root(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_findings(finished):
    findings = read(finished / "results" / "mine" / "findings.csv")
    assert list(findings[0]) == [
        "round",
        "relay",
        "target",
        "check",
        "status",
        "effect",
        "low",
        "high",
        "n",
        "detail",
        "evidence",
        "concern",
    ]
    flags = {(f["relay"], f["check"]) for f in findings if f["status"] == "flag"}
    assert {("ZebraCloud", "accuracy"), ("ZebraCloud", "dilution")} <= flags
    assert {f["relay"] for f in findings} == {f"'{HOSTILE}", "ZebraCloud", "control"}
    ids = pq.read_table(finished / "results" / "mine" / "responses.parquet")["request_id"]
    assert {i for f in findings for i in f["evidence"].split()} <= set(ids.to_pylist())


def test_the_paper_keeps_names_as_text(finished):
    results = finished / "results" / "mine"
    page = (results / "paper.html").read_text(encoding="utf-8")
    pages = [p.extract_text() for p in PdfReader(results / "paper.pdf").pages]
    assert "Simulated data" in pages[0]
    assert "Test Group" in pages[0]
    for text in (page, " ".join(pages)):
        assert "hunter2" not in text
        assert "#panic()" in text
        assert not re.search(r"\?@(fig|tbl)", text)  # an unresolved reference
    assert "<b>x</b>" not in page
    assert "<i>&" not in page
    with zipfile.ZipFile(results / "latex.zip") as archive:
        tex = archive.read("paper.tex").decode()
    assert r"\input{x}" not in tex and r"\textbackslash input" in tex and "hunter2" not in tex
    assert "We <strong>would</strong> buy again" in page
    assert 'src="http' not in page
    assert 'src="figures' not in page
    alts = [re.search(r' alt="([^"]*)"', image) for image in re.findall(r"<img [^>]*>", page)]
    assert alts and all(alt and len(alt[1].split()) > 1 for alt in alts)


def test_a_second_run_does_nothing_and_a_variant_judges_no_round_again(finished, root):
    assert "Nothing to be done" in snakemake(finished)
    configure(root, variants={"alone": {"exclude": ["ZebraCloud"], "test": "stratified"}})
    log = snakemake(root, "results/mine/variants/alone/findings.csv", "results/mine/findings.csv")
    # The findings' step runs too, since it lists the new variant as a deviation from the plan.
    assert set(re.findall(r"^(?:local)?rule (\w+):", log, re.MULTILINE)) == {"variant", "findings"}
    varied = read(root / "results" / "mine" / "variants" / "alone" / "findings.csv")
    assert {f["relay"] for f in varied} == {f"'{HOSTILE}", "control"}


def test_any_cells_hit_rate_is_one_groupby(finished):
    results = finished / "results" / "mine"
    scored = pd.read_parquet(results / "scored.parquet")
    rates = scored[scored.primary].groupby(["round", "relay", "target"]).hit.mean()
    (cell,) = (row for row in read(results / "tables/accuracy.csv") if row["relay"] == "ZebraCloud")
    assert rates["r1", "ZebraCloud", "big"] == int(cell["hits"]) / int(cell["n"])
    assert set(scored[scored.stage == "prevalidation"].target) == {"big", "small"}


def test_every_written_column_is_in_the_dictionary(finished):
    results, listed = finished / "results" / "mine", {}
    for row in read(results / "dictionary.csv"):
        listed.setdefault(row["file"], []).append(row["column"])
    for path in (
        p for f in ("tables", "summary", "standing", "planted") for p in (results / f).iterdir()
    ):
        if not path.name.startswith("."):
            columns = list(pd.read_csv(path, nrows=0))
            assert columns == listed[path.relative_to(results).as_posix()]
    assert pq.read_schema(results / "scored.parquet").names == listed["scored.parquet"]


def planned(root):
    log = snakemake(root, "--dry-run")
    return set(re.findall(r"^(?:local)?rule (\w+):", log, re.MULTILINE))


def test_a_dry_run_changes_nothing_and_sees_what_is_stale(finished):
    def files():
        found = (p for part in ("results", "data") for p in (finished / part).rglob("*"))
        return {path: path.stat().st_mtime_ns for path in found}

    before = files()
    try:
        configure(finished, assumed_prices=True)
        assert planned(finished) == {"standing", "board", "paper", "default"}
        configure(finished, seed=2)
        assert {"bank", "collect", "parse", "paper"} <= planned(finished)
    finally:
        configure(finished)
    assert planned(finished) == set() and files() == before


def test_a_change_to_the_vendors_facts_rebuilds_the_findings(root, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(REPO / "workflow", tmp_path / "repo" / "workflow", ignore=ignored)
    shutil.copytree(REPO / "data/candidates", tmp_path / "repo/data/candidates")
    with (copy / "relay_assay/study/vendors.yaml").open("a") as file:
        file.write("# A new fact.\n")
    log = snakemake(root, "results/mine/findings.csv", "--dry-run", snakefile=copy / "Snakefile")
    assert "rule judge:" in log and "rule collect:" not in log


def test_each_step_declares_the_settings_that_it_reads(root):
    configure(root, variants={"strict": {"q": 0.01}})
    study, seen = open_study(root, "mine"), set()

    class Watched:
        def __getattr__(self, key):
            seen.add("variants" if key == "variant" else key)
            return getattr(study.config, key)

    for name, step in flow.STEPS.items():
        seen.clear()
        value = {"round": "r1", "variant": "strict", None: ""}[step.wildcard]
        step.call(study if step.stamp else replace(study, config=Watched()), value)
        # The rule of a step that marks replies watches `scorers` together with their code.
        assert seen - {"rounds"} <= {*step.settings, *(["scorers"] if step.marks else [])}, name


def test_the_same_seed_gives_the_same_findings(root):
    before = (root / "results" / "mine" / "findings.csv").read_bytes()
    for folder in ("results", "data"):
        shutil.rmtree(root / folder)
    snakemake(root, "results/mine/findings.csv")
    assert (root / "results" / "mine" / "findings.csv").read_bytes() == before


def analyse(root):
    study = open_study(root, "mine")
    flow.run(study)
    return study


def test_deleted_results_come_back_identical(root):
    results = root / "results" / "mine"
    before = tables(results)
    shutil.rmtree(results)
    analyse(root)
    assert tables(results) == {k: v for k, v in before.items() if k.parts[0] != "variants"}


def label_everything(root):
    sheet = read(root / "results" / "mine" / "review" / "sheet.csv")
    assert sheet
    labels = [(row["key"], "yes") for row in sheet]
    write_csv(root / "data" / "mine" / "labels" / "checker.csv", ("key", "label"), labels)


def everything_in(folder):
    tables = (pq.read_table(path).to_pylist() for path in folder.rglob("*.parquet"))
    texts = [json.dumps(rows, ensure_ascii=False) for rows in tables]
    for path in folder.rglob("*.*"):
        if path.suffix not in (".png", ".pdf", ".parquet", ".zip") and "software" not in path.parts:
            texts.append(path.read_text(encoding="utf-8"))
    return "\n".join(texts)


def test_a_bundle_gives_no_relay_away_and_checks_itself(root, tmp_path):
    label_everything(root)
    # The shipped example of an author's rule, with a citation.
    own = root / "config" / "mine"
    shutil.copytree(TEMPLATE / "mine" / "rules", own / "rules")
    (own / "more.md").write_text((TEMPLATE / "mine" / "hardest.md").read_text() + "\nSee @ours.")
    (own / "my.bib").write_text("@misc{ours, title={{Earlier Notes}}, author={{Lab}}, year={2026}}")
    sections = [{"file": "more.md", "after": "accuracy"}]
    paper = STUDY["paper"] | {"rules": "rules", "sections": sections, "bibliography": "my.bib"}
    configure(root, paper=paper, publish={"licence": "CC-BY-4.0"}, variants={"v": {"q": 0.01}})
    assert "has a gap" not in snakemake(root, "publish")
    folder = root / "results" / "mine" / "bundle"
    text = everything_in(folder)
    text += " ".join(page.extract_text() for page in PdfReader(folder / "paper.pdf").pages)
    private = pq.read_table(root / "results" / "mine" / "responses.parquet").to_pylist()
    for secret in ("zebra", "zzpromo", "#panic", "lab://a", private[0]["response_id"].lower()):
        assert secret not in text.lower()
    assert "model-labelled" in text
    aliases = {r["relay"]: r["alias"] for r in read(root / "data/mine/private/aliases.csv")}
    assert sorted(aliases.values()) == ["R01", "R02"]
    flags = {
        f["check"]
        for f in read(folder / "findings.csv")
        if f["relay"] == aliases["ZebraCloud"] and f["status"] == "flag"
    }
    assert {"accuracy", "dilution", "content", "echo"} <= flags
    assert json.loads((folder / "bundle.json").read_bytes())["findings_changed_by_removals"] == []
    citation = yaml.safe_load((folder / "CITATION.cff").read_bytes())
    assert (citation["title"], citation["license"]) == (TITLE, "CC-BY-4.0")
    assert "CC-BY-4.0" in (folder / "LICENSE").read_text()

    # The rule ran anew on the public data, and the paper refers to what it made.
    assert {"R01", "R02"} < read(folder / "extra" / "hardest.csv")[0].keys()
    page = (folder / "paper.html").read_text(encoding="utf-8")
    for part in ('href="#fig-hardest"', 'href="#tbl-hardest"', "Earlier Notes", "Middleman"):
        assert part in page
    assert (folder / "config/rules/Snakefile").exists() and (folder / "source/_quarto.yml").exists()
    with zipfile.ZipFile(folder / "latex.zip") as archive:
        needed = re.findall(r"includegraphics.*?\]\{(.*?)\}", archive.read("paper.tex").decode())
        assert {*archive.namelist()} == {"paper.tex", "references.bib", "authors.bib", *needed}
        assert "extra/hardest.pdf" in needed and all(name.endswith(".pdf") for name in needed)
    found = {r["fault"]: r["outcome"] for r in read(folder / "planted" / "planted_faults.csv")}
    assert (found["substitution"], found["advert"]) == ("found", "unsought")
    described = {row["file"] for row in read(folder / "dictionary.csv")}
    for path in (
        p.relative_to(folder) for kind in ("csv", "parquet") for p in folder.rglob(f"*.{kind}")
    ):
        if path.parts[0] not in ("software", "source", "dictionary.csv", "data-dictionary.csv"):
            assert path.as_posix() in described

    # As a reader would: from the archive alone, with the code that it holds.
    zipfile.ZipFile(root / "results" / "mine" / "bundle.zip").extractall(tmp_path / "reader")
    copy = tmp_path / "reader" / "mine"
    done = subprocess.run(
        [sys.executable, "-m", "relay_assay", "verify", "."],
        cwd=copy,
        env=os.environ | {"PYTHONPATH": "software"},
        capture_output=True,
        text=True,
    )
    # The variant was added after the round.
    last_line = "The tables match the data, but the study deviates from its plan (1 above)."
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, last_line), done

    # A forger who also mends the checksums.
    table, sums = copy / "findings.csv", copy / "SHA256SUMS"
    old = hashlib.sha256(table.read_bytes()).hexdigest()
    table.write_bytes(table.read_bytes().replace(b",flag,", b",pass,", 1))
    sums.write_text(sums.read_text().replace(old, hashlib.sha256(table.read_bytes()).hexdigest()))
    assert [each.name for each in verify.verify(copy) if each.difference] == ["findings.csv"]


@pytest.fixture
def without_paper(monkeypatch):
    monkeypatch.setattr(bundle, "has_quarto", lambda: False)
    monkeypatch.setattr(bundle, "draw_figures", lambda study, summary, figures: figures.mkdir())


def publish(root):
    study = open_study(root, "mine")
    reads = {"results": flow.RESULTS, "selection": flow.SELECTION}
    bundle.publish(
        study,
        **{name: flow.path(study, pattern) for name, pattern in reads.items()},
        plans=[flow.path(study, flow.PLAN, "r1")],
        responses=[flow.path(study, flow.RESPONSES, "r1")],
        folder=study.results / "bundle",
        archive=study.results / "bundle.zip",
    )


def test_withheld_questions_leave_the_findings_as_they_were(root, without_paper):
    configure(root, publish={"withhold_questions": True})
    publish(root)
    results = root / "results" / "mine"
    text = everything_in(results / "bundle")
    for question in read(results / "bank.csv"):
        assert json.dumps(question["prompt"], ensure_ascii=False)[1:40] not in text
    private, public = (
        sorted((r["hits"], r["n"], r["p"]) for r in read(folder / "tables" / "accuracy.csv"))
        for folder in (results, results / "bundle")
    )
    assert public == private
    record = json.loads((results / "bundle" / "bundle.json").read_bytes())
    assert record["findings_changed_by_removals"] == []


@pytest.mark.parametrize(
    "slip",
    [
        "Z&#101;bra\u200bCloud was worst.",
        "sk-" + "a1B2" * 8,
        "![](data:image/svg+xml;base64,WmVicmE=)",
    ],
)
def test_publishing_refuses_on_a_hit(root, without_paper, slip):
    (root / "config" / "mine" / "discussion.md").write_text(slip, encoding="utf-8")
    with pytest.raises(AssayError, match=r"config/discussion.md holds"):
        publish(root)
    assert not list((root / "results" / "mine").glob("bundle*"))
