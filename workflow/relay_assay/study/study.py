"""A study: its checked config, and where its files are."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from relay_assay.errors import AssayError
from relay_assay.questions.candidates import Candidate, read_candidates
from relay_assay.questions.sources import Source
from relay_assay.study import own_code
from relay_assay.study.config import Index, Round, StudyConfig
from relay_assay.study.endpoints import vendor_for
from relay_assay.study.relays import Relay, read_relays
from relay_assay.study.routes import check_routes
from relay_assay.study.typed_balances import read_typed_balances
from relay_assay.study.yamlfile import read_yaml

_PACKAGE = Path(__file__).resolve().parents[1]
# The workflow, the paper's sources and the shipped candidates: in a wheel, or else in the checkout.
HOME = _PACKAGE / "home" if (_PACKAGE / "home").is_dir() else _PACKAGE.parents[1]

# `assay round` names a round by the time at which it starts.
TIMESTAMP = "%Y%m%dT%H%M%SZ"
_TIMESTAMPED = re.compile(r"(\d{8}T\d{6}Z)(-retest\d)?")
# A bundle need not hold its authors' code, so this file among its inputs has the hashes.
CODE_HASHES = "code.json"


def is_timestamped(round: str) -> bool:
    return bool(_TIMESTAMPED.fullmatch(round))


def retest_name(round: str, number: int) -> str:
    return f"{round}-retest{number}"


def retested_round(round: str) -> str:
    """For a retest, the round that it follows. For any other round, that round."""
    return match[1] if (match := _TIMESTAMPED.fullmatch(round)) else round


def is_retest(round: str) -> bool:
    return retested_round(round) != round


@dataclass(frozen=True)
class Study:
    name: str
    root: Path
    config: StudyConfig
    relays: list[Relay]
    # False for a bundle, unless its reader asks. Only stored marks are then used.
    runs_scorers: bool = True

    @property
    def config_dir(self) -> Path:
        return self.root / "config" / self.name

    @property
    def data(self) -> Path:
        return self.root / "data" / self.name

    @property
    def results(self) -> Path:
        return self.root / "results" / self.name

    @property
    def journals(self) -> Path:
        return self.data / "journal"

    @property
    def candidate_files(self) -> list[Path]:
        """The user's file where there is one, else the shipped file of that name."""
        return [
            HOME / name
            if not (self.root / name).exists() and (HOME / name).exists()
            else self.root / name
            for name in (source.path for source in self.config.candidates)
        ]

    @property
    def candidate_sources(self) -> list[Source]:
        pairs = zip(self.config.candidates, self.candidate_files, strict=True)
        return [source.model_copy(update={"path": str(path)}) for source, path in pairs]

    def read_candidates(self) -> list[Candidate]:
        return read_candidates(self.candidate_sources, self.config.seed, self.config.scorers)

    @property
    def rounds(self) -> list[Round]:
        """The rounds in the config, then those that `assay round` added."""
        listed = {entry.name for entry in self.config.rounds}
        stems = {path.name.split(".")[0] for path in self.journals.glob("*Z*.*")}
        added = sorted(stem for stem in stems - listed if is_timestamped(stem))
        return [*self.config.rounds, *(Round(name=name) for name in added)]

    def round(self, name: str) -> Round:
        for entry in self.rounds:
            if entry.name == name:
                return entry
        raise AssayError(f"study {self.name} has no round '{name}'")

    def checks_of(self, entry: Round) -> list[str]:
        return list(dict.fromkeys(map(own_code.check_name, entry.checks or self.config.checks)))

    @property
    def check_entries(self) -> list[str]:
        """What study.yaml lists under `checks`, for the study or for any round."""
        of_rounds = (check for entry in self.config.rounds for check in entry.checks or [])
        return list(dict.fromkeys([*self.config.checks, *of_rounds]))

    @property
    def check_files(self) -> dict[str, Path]:
        """The researcher's own checks, by name."""
        entries = filter(own_code.is_own_check, self.check_entries)
        return {own_code.check_name(entry): self.config_dir / entry for entry in entries}

    @property
    def scorer_files(self) -> dict[str, Path]:
        return {
            name: self.config_dir / own_code.split_scorer(entry)[0]
            for name, entry in self.config.scorers.items()
        }

    @property
    def code_paths(self) -> dict[str, Path]:
        """The files of the researcher's own code, under `scorer NAME` and `check NAME`."""
        scorers = {f"scorer {name}": path for name, path in self.scorer_files.items()}
        return scorers | {f"check {name}": path for name, path in self.check_files.items()}

    def code_hashes(self) -> dict[str, str]:
        """The hash of each of `code_paths`."""
        if (stored := self.data / CODE_HASHES).exists():
            return dict(json.loads(stored.read_bytes())["sha256"])
        return {name: own_code.code_hash(path) for name, path in self.code_paths.items()}

    def relays_of(self, entry: Round) -> list[Relay]:
        return [row for row in self.relays if entry.relays is None or row.relay in entry.relays]


def user_table(folder: Path, stem: str) -> Path:
    """`stem.csv`, or `stem.xlsx` where the user keeps that instead."""
    csv, xlsx = folder / f"{stem}.csv", folder / f"{stem}.xlsx"
    if csv.exists() and xlsx.exists():
        raise AssayError(f"{folder} holds both {csv.name} and {xlsx.name}; keep one")
    return xlsx if xlsx.exists() else csv


def study_names(root: Path) -> list[str]:
    return read_yaml(root / "config" / "config.yaml", Index).studies


def load_study(root: Path, name: str, known_checks: Collection[str]) -> Study:
    folder = root / "config" / name
    if not folder.is_dir():
        raise AssayError(
            f"there is no {folder}. Check the study's name, and run this in the folder that"
            " holds config/, or give that folder as --directory."
        )
    config = read_yaml(folder / "study.yaml", StudyConfig)
    study = Study(name, root, config, read_relays(user_table(folder, "relays"), config.targets))
    try:
        _check_names(study, known_checks)
        check_routes(config, study.relays)
    except AssayError as error:
        raise AssayError(f"{folder / 'study.yaml'}: {error}") from None
    # The balance before a round cannot be read later, so a mistake in it is reported early.
    if (balances := user_table(study.data, "balances")).exists():
        read_typed_balances(balances)
    return study


def _check_own_check(study: Study, entry: str, built_in: Collection[str]) -> None:
    name = own_code.check_name(entry)
    if name.casefold() in built_in:
        raise AssayError(f"checks: {entry} has the name of a built-in check, so rename the file")
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise AssayError(
            f"checks: {entry} gives the check its name, so use letters, digits, '_' and '-'"
        )
    if study.check_files[name] != study.config_dir / entry:
        raise AssayError(f"checks: two files are named {name}.py, so rename one")


def _check_names(study: Study, known_checks: Collection[str]) -> None:
    config = study.config
    for check in study.check_entries:
        if own_code.is_own_check(check):
            _check_own_check(study, check, known_checks)
        elif check not in known_checks:
            raise AssayError(
                f"checks: '{check}' is not one of {', '.join(known_checks)}, nor a .py file"
            )
    for check in config.monitor.every.keys() - {*known_checks, *study.check_files}:
        raise AssayError(f"monitor.every: '{check}' is not one of {', '.join(known_checks)}")
    study.code_hashes()  # raises an error if a file is missing
    rounds = {entry.name for entry in study.rounds}
    for number, correction in enumerate(config.corrections, 1):
        if unknown := set(correction.round) - rounds:
            raise AssayError(
                f"correction {number} matches nothing in '{min(unknown)}': no such round"
            )
    for change in config.price_changes:
        if change.after not in rounds:
            raise AssayError(f"price_changes: there is no round '{change.after}'")
    for name in config.models:
        try:
            vendor_for(config.models[name])
        except AssayError as error:
            raise AssayError(f"models.{name}: {error}") from None
    for row in study.relays:
        if row.currency and row.currency.upper() not in {"USD", *map(str.upper, config.currencies)}:
            raise AssayError(f"currencies: give the USD value of one {row.currency}")
