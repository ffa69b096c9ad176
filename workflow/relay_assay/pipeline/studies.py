"""Opening a study, and what the Snakefile needs to know of it. No heavy import belongs here."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relay_assay import checks
from relay_assay.collect.journal import Journal, write_durably
from relay_assay.collect.plan import digest
from relay_assay.errors import AssayError
from relay_assay.lab import config as lab_config
from relay_assay.questions.candidates import Candidate, accepted_answers, read_candidates
from relay_assay.study.endpoints import Endpoint, lab_name
from relay_assay.study.study import Study, load_study

# Keys that shape what is collected. The rest only shape the analysis and its presentation.
_COLLECTED = {
    *("seed", "models", "targets", "bank", "trials", "control"),
    *("checks", "dilution", "context_tokens", "limits"),
}


def open_study(root: Path, name: str) -> Study:
    study = load_study(root, name, checks.NAMES)
    for lab in _lab_names(study):
        read_lab(study).is_simulated(lab)
    return study


def _urls(study: Study) -> list[str]:
    config = study.config
    targets = {name: t for name, t in config.targets.items() if t.has_official_arm}
    used = {model for name, target in targets.items() for model in (name, *target.substitutes)}
    return [row.base_url for row in study.relays] + [config.models[m].base_url or "" for m in used]


def _lab_names(study: Study) -> set[str]:
    return {name for url in _urls(study) if (name := lab_name(url))}


_labs: dict[bytes, lab_config.LabConfig] = {}


def read_lab(study: Study) -> lab_config.LabConfig:
    path = study.config_dir / "lab.yaml"
    if not path.exists():
        raise AssayError(f"the study uses a lab:// endpoint, so it needs {path}")
    content = path.read_bytes()
    if content not in _labs:
        _labs[content] = lab_config.load(path)
    return _labs[content]


def _is_simulated(study: Study, url: str) -> bool:
    name = lab_name(url)
    return name is not None and read_lab(study).is_simulated(name)


def marked(study: Study, endpoint: Endpoint) -> Endpoint:
    return endpoint.model_copy(update={"simulated": _is_simulated(study, endpoint.base_url)})


def fingerprint(study: Study) -> str | None:
    """For a wholly simulated study, a digest of all that shapes its collection."""
    if not all(_is_simulated(study, url) for url in _urls(study)):
        return None
    return digest(
        [
            study.config.model_dump(mode="json", include=_COLLECTED),
            [entry.model_dump() for entry in study.config.rounds if entry.checks or entry.relays],
            [row.model_dump() for row in study.relays],
            read_lab(study).model_dump(mode="json"),
            [path.read_bytes().hex() for path in study.candidate_files if path.exists()],
        ]
    )


def _marker(study: Study) -> Path:
    return study.data / "simulated.txt"


def _collected_folders(study: Study) -> list[Path]:
    return [study.data / name for name in ("journal", "pilot", "bank", "panel")]


def is_outdated_simulation(study: Study) -> bool:
    marker = _marker(study)
    return marker.exists() and marker.read_text().strip() != fingerprint(study)


def discard_outdated_simulation(study: Study) -> None:
    """The marker is written only beside an empty data folder, so no paid reply can be under it."""
    if is_outdated_simulation(study):
        for folder in filter(Path.exists, _collected_folders(study)):
            shutil.rmtree(folder)
        _marker(study).unlink()
    current = fingerprint(study)
    if current and not any(folder.exists() for folder in _collected_folders(study)):
        write_durably(_marker(study), f"{current}\n".encode())


def receipt_path(study: Study, round: str) -> Path:
    return study.results / "rounds" / round / "receipt.txt"


def drop_stale_receipts(study: Study) -> None:
    """Check every seal. A receipt for anything but the sealed round as it is now is removed."""
    outdated = is_outdated_simulation(study)
    if outdated:
        (study.results / "bank.csv").unlink(missing_ok=True)
    for entry in study.rounds:
        checksum = None if outdated else Journal(study.journals, entry.name).checksum()
        receipt = receipt_path(study, entry.name)
        if receipt.exists() and receipt.read_text().strip() != checksum:
            receipt.unlink()


def candidates_of(study: Study) -> list[Candidate]:
    return read_candidates(study.candidate_files)


@contextmanager
def running_lab(study: Study, round: str, port: int = 0) -> Iterator[str]:
    """The simulated models are given the answer key, as real ones know their answers."""
    from relay_assay.lab.server import serve
    from relay_assay.questions.choices import choice_candidates

    questions = candidates_of(study) + choice_candidates(study.config.dilution.wording_seed)
    keyed = [(q, answers) for q in questions if (answers := accepted_answers(q.answer))]
    with serve(
        read_lab(study),
        seed=study.config.seed,
        round=round,
        answers={q.prompt: answers[0] for q, answers in keyed if q.match != "choice"},
        options={q.prompt: answers for q, answers in keyed if q.match == "choice"},
        port=port,
    ) as url:
        yield url
