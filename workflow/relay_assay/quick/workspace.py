"""The workspace of a quick check: the folder that holds its study, whether new or resumed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from relay_assay import checks
from relay_assay.campaign.preparing import open_rounds
from relay_assay.campaign.studies import open_study
from relay_assay.checks.dilution.batches import progress
from relay_assay.collect.journal import Journal, write_durably
from relay_assay.collect.responses import read_journal
from relay_assay.errors import AssayError
from relay_assay.judging.cells import RoundData
from relay_assay.quick.options import OPTIONS
from relay_assay.quick.prices import PRICE_COLUMNS
from relay_assay.quick.request import CONFIG_DIR, HEADER, STUDY, CheckRequest, config_text
from relay_assay.scaffold import write_files
from relay_assay.study.config import Round, StudyConfig
from relay_assay.study.relays import COLUMNS, Relay
from relay_assay.study.study import Study

# An empty file, which marks a check whose result the user has not yet seen.
NOT_SHOWN = ".unfinished"


def _folder_name(request: CheckRequest, date: str) -> str:
    if request.other_relays:
        command, subject = "compare", request.relay.target
    else:
        command, subject = "check", request.relay.relay
    return f"{command}-{date}-{re.sub(r'[^\w.-]+', '-', subject)}"


def timestamp() -> str:
    return f"{datetime.now():%Y-%m-%d-%H%M%S}"


def new_folder(wanted: Path) -> Path:
    """Makes this folder, or else one with a number added. Of two runs, only one can make it."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    folder, number = wanted, 1
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        number += 1
        folder = wanted.with_name(f"{wanted.name}-{number}")


def new_workspace(parent: Path, request: CheckRequest) -> Path:
    return new_folder(parent / _folder_name(request, timestamp()))


@contextmanager
def until_shown(folder: Path, request: CheckRequest) -> Iterator[None]:
    """A check is unfinished until its result is shown, even once everything has been bought."""
    if request.kind.resumes_automatically:
        write_files(folder, {NOT_SHOWN: b""})
    yield
    (folder / NOT_SHOWN).unlink(missing_ok=True)


def unfinished_workspace(parent: Path, request: CheckRequest) -> Path | None:
    """The latest folder in which this same check was cut short, if it is to be resumed unasked."""
    if not request.kind.resumes_automatically:
        return None
    for folder in sorted(parent.glob(_folder_name(request, "*") + "*"), reverse=True):
        with suppress(AssayError, OSError):
            study = study_to_resume(request, folder)
            if study and (open_rounds(study) or (folder / NOT_SHOWN).exists()):
                return folder
    return None


def write_study(request: CheckRequest, folder: Path) -> Study:
    write_files(folder, request.files())
    try:
        return open_study(folder, STUDY)
    except AssayError as error:
        # The user gave flags and has never seen this file, so the message does not name it.
        cause = str(error).removeprefix(f"{folder / CONFIG_DIR / 'study.yaml'}: ")
        raise AssayError(cause) from None


@contextmanager
def temporary_study(request: CheckRequest) -> Iterator[Study]:
    """For a quote, which must leave no files behind."""
    with TemporaryDirectory() as folder:
        yield write_study(request, Path(folder))


def study_to_resume(request: CheckRequest, folder: Path) -> Study | None:
    """The folder's study, if it has bought replies that depend on its settings.

    None means that the request may be written to the folder. It is an error if the folder holds
    anything else, or a started study with other settings.
    """
    if not folder.exists() or all(path.name == NOT_SHOWN for path in folder.iterdir()):
        return None
    config = folder / CONFIG_DIR / "study.yaml"
    if not (config.is_file() and config.read_bytes().startswith(HEADER.encode())):
        raise AssayError(f"{folder} holds other files; give --output a new folder")
    if not any((folder / "data" / STUDY / part).exists() for part in ("journal", "panel", "bank")):
        return None
    study = open_study(folder, STUDY)
    if not request.kind.has_started(study):
        return None
    if not _is_same_check(request, study):
        raise AssayError(
            f"{folder} holds a check with other settings; to resume it, repeat its flags,"
            " or else give --output a new folder"
        )
    return study


def _is_same_check(request: CheckRequest, study: Study) -> bool:
    stored = [_user_settings(study.config, relay, request) for relay in study.relays]
    wanted = [_user_settings(request.config, relay, request) for relay in request.relays]
    if stored != wanted or study.relays[0].protocol not in request.protocols:
        return False
    copies = {study.config_dir / name: content for name, content in request.attached.items()}
    return all(path.is_file() and path.read_bytes() == content for path, content in copies.items())


def _user_settings(config: StudyConfig, relay: Relay, request: CheckRequest) -> object:
    """The settings that the options decide.

    The others were looked up, or found by the connection test, and keep their stored values.
    """
    model_keys = {option.flag.model_key for option in OPTIONS.values() if option.flag.model_key}
    not_from_options = {"protocol", "key_header"}
    if request.prices_looked_up:
        not_from_options |= {column for column in COLUMNS if column.endswith("_price")}
    checks = set(config.checks)
    if request.given is not None:
        not_from_options |= {*PRICE_COLUMNS, "balance"} - request.given
        if request.given.isdisjoint({"balance", "checks"}):
            checks.discard("balance")
    if request.fallback_ids:
        not_from_options.add("model")
    return (
        config.model_dump(include={"targets"}),
        checks,
        {name: model.model_dump(include=model_keys) for name, model in config.models.items()},
        set(config.analysis.needs),
        relay.model_dump(exclude=not_from_options),
    )


def with_another_round(study: Study) -> Study | None:
    """The study with one more round of the sequential test, if that could add to its evidence."""
    if open_rounds(study) or not study.config.dilution.sequential:
        return None
    data = RoundData(read_journal(Journal(study.journals, study.rounds[-1].name)))
    tests = [progress(c, c.context.waves, data) for c in data.cells() if c.context.waves]
    if all(test.evidence.flagged for test in tests):
        return None
    panel_checks = [name for name in study.config.checks if checks.get(name).needs == "panel"]
    another = Round(name=f"r{len(study.rounds) + 1}", checks=panel_checks, continues=True)
    config = study.config.model_copy(update={"rounds": [*study.rounds, another]})
    return replace(study, config=config)


def save_config(study: Study) -> None:
    write_durably(study.config_dir / "study.yaml", config_text(study.config))
