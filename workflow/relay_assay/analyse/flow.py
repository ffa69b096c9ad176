"""The steps that cost nothing, in order, each with the files that it reads and writes.

The workflow makes a Snakemake rule of each step. `run` and `renew` take the same steps without
Snakemake. Whoever takes a step leaves a stamp of all that it depended on, so each can go on from
the other's files. The Snakefile imports this module, so it must not import anything slow.
"""

import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from relay_assay.analyse.registration import snapshot
from relay_assay.collect.journal import Journal
from relay_assay.collect.plan import digest
from relay_assay.study.study import Study

# Paths are under results/STUDY/. One that ends in a slash is a folder.
RECEIPT = "rounds/{round}/receipt.txt"
RESPONSES = "rounds/{round}/responses.parquet"
PLAN = "rounds/{round}/plan.json"
SCORED = "rounds/{round}/scored.parquet"
JUDGED = "rounds/{round}/judged.json"
SELECTION = "rounds/selection.parquet"
RESULTS = "results.json"
VARIED = "variants/{variant}/results.json"
SUMMARY = "summary.json"
STANDING = "standing.json"
# No step writes this: collection does, when it leaves a round open.
PROVISIONAL = "provisional/findings.csv"
# A step that runs scorers leaves this beside its outputs if one failed. It says why.
UNMARKED = "unmarked.txt"
STAMPS = ".stamps"
# No step's result depends on these folders of the package.
_NOT_ANALYSIS = ("home", "template", "commands", "quick", "present", "publish")
# Nor does the reading of a journal depend on these.
_NOT_PARSING = (*_NOT_ANALYSIS, "analyse", "campaign", "checks", "judging", "lab", "stats")


def resolve(function: str) -> Callable[..., None]:
    """Import a function by its dotted name inside this package."""
    module, _, name = function.rpartition(".")
    imported: Callable[..., None] = getattr(import_module(f"relay_assay.{module}"), name)
    return imported


@dataclass(frozen=True)
class Step:
    # Its arguments are the study, the wildcard if there is one, and the files by their names below.
    function: str
    reads: Mapping[str, str]
    writes: Mapping[str, str]
    # The keys of study.yaml that it reads, and patterns of its files outside results/.
    settings: tuple[str, ...] = ()
    user_files: tuple[str, ...] = ()
    # Files whose presence shows that the evidence which this step reads has been collected.
    after: list[str] = field(default_factory=list)
    # For a step that reads more than can be listed: a text that changes when any of that does.
    stamp: Callable[[Study], str] | None = None
    # True if it runs the researcher's scorers. It then runs again for as long as one fails.
    marks: bool = False
    # The folders of the package that can change without changing its result.
    unused_code: tuple[str, ...] = _NOT_ANALYSIS

    @property
    def wildcard(self) -> str | None:
        """`round` or `variant` if the step runs once for each of those; None if it runs once."""
        return _wildcard(next(iter(self.writes.values())))

    def files(
        self, study: Study, patterns: Mapping[str, str], value: str, rounds: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The paths that these patterns give when the step's wildcard has this value.

        A pattern with any other wildcard gives a list, with a path for each of its values.
        """
        paths: dict[str, Path | list[Path]] = {}
        for name, pattern in patterns.items():
            wildcard = _wildcard(pattern)
            if wildcard in (None, self.wildcard):
                paths[name] = path(study, pattern, value)
            else:
                paths[name] = [path(study, pattern, v) for v in _values(study, wildcard, rounds)]
        return paths

    def call(self, study: Study, value: str = "", rounds: Sequence[str] = ()) -> None:
        written = self.files(study, self.writes, value)
        for file in written.values():
            file.parent.mkdir(parents=True, exist_ok=True)
        wildcard = {self.wildcard: value} if self.wildcard else {}
        read = self.files(study, self.reads, value, rounds)
        resolve(self.function)(study, **wildcard, **read, **written)


def path(study: Study, pattern: str, value: str | None = None) -> Path:
    return study.results / pattern.format(round=value, variant=value)


def _wildcard(pattern: str) -> str | None:
    return next((name for name in ("round", "variant") if f"{{{name}}}" in pattern), None)


def _values(study: Study, wildcard: str | None, rounds: Sequence[str]) -> Sequence[str]:
    """Without `rounds`, a step reads all of the study's."""
    if wildcard == "round":
        return rounds or [entry.name for entry in study.rounds]
    return list(study.config.variants) if wildcard else [""]


_LABELS = "data/{study}/labels/[!~.]*"
_JUDGE_SETTINGS = ("analysis", "corrections", "currencies", "reviewers")
_LABELS_AND_BALANCES = (_LABELS, "data/{study}/balances.*")

STEPS = {
    "parse": Step(
        "collect.parsed.parse",
        reads={},
        writes={"responses": RESPONSES, "plan": PLAN},
        user_files=("data/{study}/journal/{round}.sha256",),
        after=[RECEIPT],
        unused_code=_NOT_PARSING,
    ),
    "selection": Step(
        "analyse.selection.score",
        reads={},
        writes={"selection": SELECTION},
        settings=("candidates", "corrections", "reviewers", "seed", "targets"),
        user_files=(
            _LABELS,
            "data/{study}/bank/*.json",
            "data/{study}/pilot/prevalidation*.sha256",
            "data/{study}/pilot/holdout*.sha256",
        ),
        after=["bank.csv"],
        marks=True,
    ),
    "judge": Step(
        "analyse.rounds.judge_round",
        reads={"responses": RESPONSES, "plan": PLAN, "selection": SELECTION},
        writes={"judged": JUDGED, "scored": SCORED},
        settings=_JUDGE_SETTINGS,
        user_files=_LABELS_AND_BALANCES,
        marks=True,
    ),
    "replies": Step(
        "analyse.results.join_replies",
        reads={"parsed": RESPONSES, "marked": SCORED, "selection": SELECTION},
        writes={"responses": "responses.parquet", "scored": "scored.parquet"},
    ),
    "findings": Step(
        "analyse.results.combine",
        reads={"judged": JUDGED, "parsed": RESPONSES},
        writes={
            "results": RESULTS,
            "findings": "findings.csv",
            "tables": "tables/",
            "sheet": "review/sheet.csv",
            "disputed": "review/disputed.csv",
        },
        settings=("analysis", "corrections", "reviewers"),
        user_files=(_LABELS,),
        stamp=snapshot.stamp,
    ),
    "variant": Step(
        "analyse.results.vary",
        reads={"responses": RESPONSES, "plans": PLAN, "judged": JUDGED, "selection": SELECTION},
        writes={
            "results": VARIED,
            "findings": "variants/{variant}/findings.csv",
            "tables": "variants/{variant}/tables/",
        },
        settings=(*_JUDGE_SETTINGS, "variants"),
        user_files=_LABELS_AND_BALANCES,
    ),
    "power": Step(
        "analyse.power.simulate",
        reads={"results": RESULTS, "scored": "scored.parquet", "plans": PLAN},
        writes={"power": "power.csv", "saved": "power.json"},
        settings=("analysis", "corrections"),
    ),
    "planted": Step(
        "analyse.planted.score",
        reads={"results": RESULTS, "plans": PLAN},
        writes={"saved": "planted.json", "tables": "planted/"},
        user_files=("config/{study}/lab.yaml",),
    ),
    "summary": Step(
        "analyse.summary.summarise",
        reads={
            "results": RESULTS,
            "varied": VARIED,
            "power": "power.json",
            "scored": "scored.parquet",
            "responses": "responses.parquet",
            "truth": "planted.json",
        },
        writes={"summary": SUMMARY, "tables": "summary/", "dictionary": "dictionary.csv"},
        settings=("analysis", "variants"),
    ),
    "standing": Step(
        "analyse.standing.rank",
        reads={"judged": JUDGED},
        writes={"standing": STANDING, "tables": "standing/"},
        settings=("assumed_prices", "monitor", "token_mix"),
        user_files=("config/{study}/notes.*", "config/{study}/relays.*"),
    ),
}


_WRITER = {pattern: name for name, step in STEPS.items() for pattern in step.writes.values()}


@cache
def code_digest(excluded: tuple[str, ...]) -> str:
    """Of the package's modules and data, but for those in these folders."""
    package = Path(__file__).parents[1]
    parts = (part for part in package.iterdir() if part.name not in excluded)
    found = (file for part in parts for file in (part.rglob("*.*") if part.is_dir() else [part]))
    files = sorted(file for file in found if file.suffix != ".pyc")
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _stamp_path(study: Study, name: str, value: str) -> Path:
    return study.results / STAMPS / f"{name}-{value}"


def _stored_stamp(study: Study, name: str, value: str) -> str:
    file = _stamp_path(study, name, value)
    return file.read_text("ascii", errors="replace") if file.exists() else ""


def _stamp(study: Study, name: str, value: str, rounds: Sequence[str]) -> str:
    """A digest of all that the step depends on. Another step's files count by that step's stamp."""
    step = STEPS[name]
    settings: dict[str, Any] = dict.fromkeys(step.settings, True)
    if step.wildcard == "variant":
        settings["variants"] = {value}
    patterns = (pattern.format(study=study.name, round=value) for pattern in step.user_files)
    files = sorted(file for pattern in patterns for file in study.root.glob(pattern))
    earlier = []
    for writer in _writers(name):
        wildcard = STEPS[writer].wildcard
        values = [value] if wildcard == step.wildcard else _values(study, wildcard, rounds)
        earlier += [_stored_stamp(study, writer, each) for each in values]
    return digest(
        [
            code_digest(step.unused_code),
            study.config.model_dump_json(include=settings),
            {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in files if f.is_file()},
            step.stamp and step.stamp(study),
            step.marks and [study.config.scorers, study.code_hashes()],
            earlier,
        ]
    )


def _writers(name: str) -> list[str]:
    """The steps whose files this one reads."""
    return list(dict.fromkeys(_WRITER[pattern] for pattern in STEPS[name].reads.values()))


def is_current(study: Study, name: str, value: str = "", rounds: Sequence[str] = ()) -> bool:
    """Whether the step would write what it last wrote, if the steps before it are current."""
    step = STEPS[name]
    if not all(file.exists() for file in step.files(study, step.writes, value).values()):
        return False
    return _stored_stamp(study, name, value) == _stamp(study, name, value, rounds)


def take(study: Study, name: str, value: str = "", rounds: Sequence[str] = ()) -> None:
    """Take one step, for this round or variant if it has a wildcard."""
    step, stamp = STEPS[name], _stamp(study, name, value, rounds)
    file = _stamp_path(study, name, value)
    # A step that is cut short leaves no stamp, so its files are not trusted.
    file.unlink(missing_ok=True)
    step.call(study, value, rounds)
    output = path(study, next(iter(step.writes.values())), value)
    if step.marks and output.with_name(UNMARKED).exists():
        stamp = secrets.token_hex(8)  # it matches nothing, so the scorer is tried again
    file.parent.mkdir(exist_ok=True)
    file.write_text(stamp)


def run(study: Study, first: str = "parse", last: str = "standing") -> None:
    """Take the steps from `first` to `last`, including both."""
    names = list(STEPS)
    for name in names[names.index(first) : names.index(last) + 1]:
        for value in _values(study, STEPS[name].wildcard, ()):
            take(study, name, value)


def sealed_rounds(study: Study) -> list[str]:
    journals = (Journal(study.journals, entry.name) for entry in study.rounds)
    return [journal.name for journal in journals if journal.sealed_path.exists()]


def renew(study: Study, last: str = "standing") -> None:
    """Take only the steps that `last` needs and that are not current, for the sealed rounds."""
    needed = {last}
    for name in reversed(STEPS):
        needed.update(_writers(name) if name in needed else ())
    rounds = sealed_rounds(study)
    for name in (name for name in STEPS if name in needed):
        for value in _values(study, STEPS[name].wildcard, rounds):
            if not is_current(study, name, value, rounds):
                take(study, name, value, rounds)
