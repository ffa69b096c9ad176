"""The small install has what the quick commands need, and says when another needs more."""

import json
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path
from random import Random

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from helpers.fixtures import server
from relay_assay.libraries import LEFT_OUT
from relay_assay.scaffold import write_example
from validation.months import DAY, START, Month

__all__ = ["server"]
ROOT = Path(__file__).parents[2]
FULL, SMALL = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "small")
)
PRICES = ("--input-price", 10, "--output-price", 50)
# A module that is None cannot be imported, or found.
SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
sys.modules.update({name: None for name in sys.argv[2].split() if name not in sys.modules})
from relay_assay.cli import main
sys.exit(main(sys.argv[3:]))
"""


def brought_by(requirements, extras=()):
    for wanted in map(Requirement, requirements):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in ("", *extras)):
            yield canonicalize_name(wanted.name)
            yield from brought_by(requires(wanted.name) or [], wanted.extras)


@pytest.fixture(scope="module")
def assay():
    """The command, in a process that can import only what the small install brings."""
    brought = {"relay-assay", *brought_by(SMALL["dependencies"])}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if brought.isdisjoint(map(canonicalize_name, owners))
    ]
    assert set(LEFT_OUT) <= set(absent)

    def run(*words):
        command = [sys.executable, "-c", SCRIPT, ROOT / "workflow", " ".join(absent), *words]
        return subprocess.run([*map(str, command)], capture_output=True, text=True)

    return run


def providers(lab, relays):
    rows = (f"p{n},{lab}/{relay},sk-secret-{n}" for n, relay in enumerate(relays))
    Path("t.csv").write_text("\n".join(["name,url,key", *rows]))
    return "t.csv", "--model", "big", *PRICES, "--output", "out", "--max-usd", 99


def test_the_two_projects_differ_only_in_the_libraries_left_out():
    left_out = set(map(canonicalize_name, LEFT_OUT))
    kept = [line for line in FULL["dependencies"] if Requirement(line).name not in left_out]
    assert len(FULL["dependencies"]) - len(kept) == len(LEFT_OUT)
    assert FULL | {"dependencies": kept} == SMALL | {"readme": "README.md"}


def test_both_wheels_hold_the_same_files(tmp_path):
    def files(project):
        folder = tmp_path / project.name
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
        subprocess.run(build, cwd=project, capture_output=True, check=True)
        with zipfile.ZipFile(*folder.glob("*.whl")) as wheel:
            return {name for name in wheel.namelist() if ".dist-info/" not in name}

    assert files(ROOT / "small") == files(ROOT)


def test_it_checks_and_reports(assay, flags):
    more = ("--substitute", "small", "--max-usd", 5, "--output", "out", "--json")
    done = assay(*flags("swapped", *more))
    assert json.loads(done.stdout)["concerns"]["model"] == "flag", done.stderr
    for words in (["report"], ["reference", "--output", "big.json"]):
        done = assay(*words, "check", "--directory", "out")
        assert done.returncode == 0, done.stderr


def test_it_compares_and_monitors_and_draws_the_board(assay, lab, server):
    words = providers(lab, ["padded", "honest", "tooled"])
    done = assay("compare", *words, "--checks", "surplus", "content", "--json")
    result = json.loads(done.stdout)
    assert result["verdict"] == "inconsistent", done.stderr
    assert result["relays"][-1]["relay"] == "p0" and Path(result["board"]).exists()

    Path(result["board"]).unlink()
    hook = server.url("hook").replace("http", "json", 1)
    Path("t.csv").write_text(Path("t.csv").read_text().replace("p2,", "renamed,"))
    done = assay("round", "check", "--directory", "out", "--max-usd", 9, "--notify", hook)
    assert done.returncode == 2 and Path(result["board"]).exists(), done.stderr
    assert "p2 was left out" in server.calls[0].body["message"]


def assert_asks_for(library, done):
    (line,) = done.stderr.splitlines()
    assert done.returncode == 3
    assert f"needs {library}," in line and "without #subdirectory=small" in line


@pytest.mark.parametrize(
    ("words", "library"), [("lab", "uvicorn"), ("mcp", "mcp"), ("init new", "snakemake")]
)
def test_other_commands_say_what_to_install(assay, words, library):
    assert_asks_for(library, assay(*words.split()))
    assert not list(Path().iterdir())


def test_a_market_model_is_refused_before_first_contact(assay, lab):
    official = ("--official", f"{lab}/official", "--official-key-env", "OFFICIAL_KEY")
    words = providers(lab, ["honest"] * 10)
    assert_asks_for("statsmodels", assay("compare", *words, *official, "--checks", "accuracy"))
    assert not Path("out").exists()


def test_a_study_with_a_lab_is_refused_before_its_pilot(assay):
    write_example(Path())
    assert_asks_for("starlette", assay("bank", "mine", "--max-usd", 1))
    assert not list(Path("data").rglob("*.jsonl*"))


def test_the_recorder_needs_no_library_that_is_left_out(assay):
    done = assay("envelope", "--output", "mine.json", "--port", 70_000)
    assert done.returncode == 3 and "port 70000 cannot be used" in done.stderr


def test_it_audits_logs_and_draws_the_page(assay):
    month = Month("Codex", "light", onset=START + 15 * DAY).simulate(Random(1))
    done = assay("audit", month.write(Path("logs")), *PRICES, "--json")
    result = json.loads(done.stdout)
    assert [finding["kind"] for finding in result["findings"]] == ["cache_drop"], done.stderr
    assert 'class="begins"' in Path(result["page"]).read_text()
