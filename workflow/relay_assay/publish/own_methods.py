"""The researcher's own scorers and checks in a bundle.

A bundle holds what they gave for its public replies, and the hash of their code. So it can be
verified without running that code, which it holds only if the authors allow.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from relay_assay import checks
from relay_assay.analyse.marking import (
    labels_of,
    marks_path,
    scorer_trials,
    version_of,
    with_each_correction,
)
from relay_assay.collect.plan import digest
from relay_assay.collect.responses import Collected
from relay_assay.errors import AssayError
from relay_assay.judging.cells import RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Finding, Judgement
from relay_assay.messages import Message
from relay_assay.questions.marks import StoredMark, append_marks, mark_key
from relay_assay.study import own_code
from relay_assay.study.config import StudyConfig
from relay_assay.study.corrections import Correction
from relay_assay.study.study import CODE_HASHES, Study
from relay_assay.study.yamlfile import read_yaml

FORMAT = 1


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": FORMAT} | content, ensure_ascii=False, indent=1)
    path.write_text(f"{text}\n", encoding="utf-8")


# The code


def write_code(study: Study, config: dict[str, Any], bundle: Path) -> None:
    """Write the hashes and, if allowed, the code. `config` gets the code's paths in the bundle."""

    def public(folder: str, path: Path) -> str:
        for file in own_code.code_files(path) if study.config.publish.code else ():
            copy = bundle / "config" / folder / file.relative_to(path.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return f"{folder}/{path.name}"

    # A path may hold a user's name.
    for name, path in study.scorer_files.items():
        function = version_of(study, name).function
        config["scorers"][name] = f"{public(f'scorers/{name}', path)}:{function}"
    paths = {name: public(f"checks/{name}", path) for name, path in study.check_files.items()}
    for section in (config, *config["rounds"]):
        if "checks" in section:
            section["checks"] = [paths.get(own_code.check_name(e), e) for e in section["checks"]]
    if hashes := study.code_hashes():
        _write_json(bundle / "inputs" / CODE_HASHES, {"sha256": hashes})


# The scorers' marks


def write_marks(
    study: Study,
    rounds: Sequence[tuple[Collected, Collected]],
    public_corrections: Sequence[dict[str, Any]],
    folder: Path,
) -> None:
    """`rounds` holds each round with its public form. A public reply gets its original's mark."""
    given = labels_of(study).by_scorers
    corrections = list(map(Correction.model_validate, public_corrections))
    marks: dict[str, dict[str, set[bool | None]]] = defaultdict(lambda: defaultdict(set))
    for private, public in rounds if given else ():
        for original, scrubbed in zip(
            with_each_correction(private, study.config.corrections),
            with_each_correction(public, corrections),
            strict=True,
        ):
            keys = {
                (row.target, row.request_id): mark_key(question, row.text)
                for question, row in scorer_trials(original)
            }
            for question, row in scorer_trials(scrubbed):
                if (key := keys[row.target, row.request_id]) in given:
                    marks[question.match][mark_key(question, row.text)].add(given[key])
    for scorer, by_key in marks.items():
        version = version_of(study, scorer)
        # Two replies that differ only in a name become one. If their marks differ, it has none.
        stored = (
            StoredMark(key, *version, found.pop() if len(found) == 1 else None)
            for key, found in sorted(by_key.items())
        )
        append_marks(folder / f"{scorer}.jsonl", stored)


# The checks' findings


def _case(data: RoundData) -> str:
    """Tells apart the times that a round is judged: for each variant, and each corrected price."""
    plan = data.collected.plan
    prices = [arm.endpoint.prices.model_dump(exclude_defaults=True) for arm in plan.arms]
    analysis = data.analysis.model_dump(mode="json", exclude_defaults=True)
    return f"{plan.name} {digest([analysis, prices])[:16]}"


@contextmanager
def recording_checks(study: Study, folder: Path) -> Iterator[None]:
    """Save in `folder` all that the study's own checks find meanwhile."""
    own = {name: checks.get(name) for name in study.check_files}
    found: dict[str, dict[str, Any]] = {name: {} for name in own}

    def recording(name: str) -> Check:
        def judge(data: RoundData) -> Judgement:
            judgement = own[name].judge(data)
            found[name][_case(data)] = [
                finding._replace(exhibits=())._asdict() for finding in judgement.findings
            ]
            return judgement

        return replace(own[name], judge=judge)

    with checks.using({name: recording(name) for name in own}):
        yield
    for name, check in own.items():
        stored = {
            "concern": check.concern,
            "looks_for": check.looks_for,
            "settles": check.settles,
            "describes": check.describes,
            "advice": vars(check.advice),
            "tables": [table.name for table in check.tables],
            "findings": found[name],
        }
        _write_json(folder / f"{name}.json", stored)


def _stored_check(path: Path) -> tuple[Check, list[str]]:
    """A check that repeats the stored findings, and the names of the tables that it cannot make."""
    stored = json.loads(path.read_bytes())
    if stored["format"] != FORMAT:
        raise AssayError("the bundle has a format that needs a newer relay-assay")

    def judge(data: RoundData) -> Judgement:
        findings = []
        for fields in stored["findings"].get(_case(data), []):
            sentences = {k: [Message(*m) for m in fields[k]] for k in ("detail", "circumstances")}
            findings.append(Finding(**fields | sentences))
        return Judgement(findings)

    advice: dict[str, Any] = {
        name: Message(*value) if isinstance(value, list) else value
        for name, value in stored["advice"].items()
    }
    check = Check(
        concern=stored["concern"],
        looks_for=stored["looks_for"],
        settles=stored["settles"],
        describes=stored["describes"],
        advice=Advice(**advice),
        probes=lambda context: [],
        judge=judge,
    )
    return check, stored["tables"]


# Verifying


@dataclass
class TakenAsGiven:
    """What `assay verify` took from the bundle, and did not compute again."""

    results: list[str] = field(default_factory=list)
    # The names of the tables of checks that were not run.
    tables: set[str] = field(default_factory=set)


@contextmanager
def stored_methods(bundle: Path, run_code: bool) -> Iterator[TakenAsGiven]:
    """Meanwhile, each own check of the bundle repeats its stored findings, and runs no code."""
    config = read_yaml(bundle / "config" / "study.yaml", StudyConfig)
    taken, stored = TakenAsGiven(), {}
    marked = {path.stem for path in bundle.glob("inputs/marks/*.jsonl")}
    for scorer in sorted(marked - _scorers_to_run(config, run_code)):
        taken.results.append(f"the marks of the authors' scorer {scorer}")
    for path in sorted(bundle.glob("inputs/checks/*.json")) if not run_code else ():
        if path.stem not in checks.built_in():
            stored[path.stem], tables = _stored_check(path)
            taken.results.append(f"the findings of the authors' check {path.stem}")
            taken.tables.update(tables)
    with checks.using(stored):
        yield taken


def _scorers_to_run(config: StudyConfig, run_code: bool) -> set[str]:
    """A scorer cannot mark the placeholders of withheld questions."""
    return set(config.scorers) if run_code and not config.publish.withhold_questions else set()


def with_code(public: Study) -> Study:
    """The bundle's study, set to run the authors' code in place of their stored results."""
    for name, path in public.code_paths.items():
        if not path.is_file():
            raise AssayError(f"the bundle does not hold the code of the {name}")
        if own_code.code_hash(path) != public.code_hashes().get(name):
            raise AssayError(f"the code of the {name} has another hash than the bundle states")
    checks.use({n: path for n, path in public.check_files.items() if n not in checks.built_in()})
    for scorer in (scorers := _scorers_to_run(public.config, run_code=True)):
        marks_path(public, scorer).unlink(missing_ok=True)
    return replace(public, runs_scorers=bool(scorers))
