"""A study's use of the lab: which endpoints are simulated, and when simulated data is outdated.

The Snakefile imports this module, so it must not import anything slow.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relay_assay.collect.journal import journals_in, write_durably
from relay_assay.collect.plan import digest
from relay_assay.errors import AssayError
from relay_assay.lab import config as lab_config
from relay_assay.questions.candidates import accepted_answers
from relay_assay.study.endpoints import Endpoint, lab_name
from relay_assay.study.relays import Relay
from relay_assay.study.study import Study
from relay_assay.user_files import STORED_BYTES, read_limited

# Keys that shape what is collected. The rest only shape the analysis and its presentation.
_COLLECTION_KEYS = {
    "seed",
    "models",
    "targets",
    "bank",
    "trials",
    "control",
    "checks",
    "dilution",
    "context_tokens",
    "limits",
}


def _urls(study: Study) -> list[str]:
    config = study.config
    targets = {name: t for name, t in config.targets.items() if t.has_official_arm}
    used = {model for name, target in targets.items() for model in (name, *target.substitutes)}
    return [row.base_url for row in study.relays] + [config.models[m].base_url or "" for m in used]


def lab_names(study: Study) -> set[str]:
    return {name for url in _urls(study) if (name := lab_name(url))}


_labs_by_content: dict[bytes, lab_config.LabConfig] = {}


def read_lab(study: Study) -> lab_config.LabConfig:
    path = study.config_dir / "lab.yaml"
    if not path.exists():
        raise AssayError(f"the study uses a lab:// endpoint, so it needs {path}")
    content = read_limited(path)
    if content not in _labs_by_content:
        _labs_by_content[content] = lab_config.load(path)
    return _labs_by_content[content]


def is_simulated_url(study: Study, url: str) -> bool:
    name = lab_name(url)
    return name is not None and read_lab(study).is_simulated(name)


def marked(study: Study, endpoint: Endpoint) -> Endpoint:
    """The endpoint with its `simulated` field set."""
    return endpoint.model_copy(update={"simulated": is_simulated_url(study, endpoint.base_url)})


def is_down(study: Study, endpoint: Endpoint, round: str) -> bool:
    name = lab_name(endpoint.base_url)
    return name is not None and read_lab(study).is_down(name, round, endpoint.model)


def as_listed(study: Study, row: Relay, round: str) -> Relay:
    """The relay's row with the prices of this round, where the lab changes them."""
    relay = read_lab(study).relays.get(name) if (name := lab_name(row.base_url)) else None
    if relay is None:
        return row
    factor = relay.price_factor(round, relay.door.sells_as.get(row.model, row.model))
    prices = {name: price for name, price in row if name.endswith("_price")}
    # The lab has no price for a request.
    del prices["request_price"]
    return row.model_copy(update={name: price and price * factor for name, price in prices.items()})


def fingerprint(study: Study) -> str | None:
    """A digest of all that affects collection, or None if the study is not wholly simulated."""
    if not all(is_simulated_url(study, url) for url in _urls(study)):
        return None
    references = [study.root / t.reference for t in study.config.targets.values() if t.reference]
    originals = [study.root / t.original for t in study.config.targets.values() if t.original]
    files = [*study.candidate_files, *references, *originals]
    config = study.config.model_dump(mode="json", include=_COLLECTION_KEYS)
    # Left out unless they are used, so that a study from an earlier release keeps its digest.
    if not config["bank"]["given"]:
        del config["bank"]["given"]
    if not all(source.is_plain for source in study.config.candidates):
        config["candidates"] = [source.model_dump() for source in study.config.candidates]
    return digest(
        [
            config,
            [row.model_dump() for row in study.relays],
            read_lab(study).model_dump(mode="json"),
            [read_limited(path, STORED_BYTES).hex() for path in files if path.is_file()],
        ]
    )


def _marker(study: Study) -> Path:
    """The file that holds the digests with which the simulated data was collected."""
    return study.data / "simulated.txt"


def _collected_folders(study: Study) -> list[Path]:
    return [
        study.data / name for name in ("journal", "pilot", "bank", "panel", "reference", "files")
    ]


def _current_digests(study: Study) -> dict[str, str | None]:
    """Each round has its own digest, so that adding a round does not outdate the others."""
    rounds = {f"round/{entry.name}": digest(entry.model_dump()) for entry in study.config.rounds}
    return {"study": fingerprint(study), **rounds}


def _stored_digests(study: Study) -> dict[str, str]:
    digests = {"study": ""}
    for line in _marker(study).read_text(encoding="utf-8").splitlines():
        name, _, value = line.partition(" ")
        digests[name] = value
    return digests


def is_outdated_simulation(study: Study) -> bool:
    if not _marker(study).exists():
        return False
    today = _current_digests(study)
    return any(today.get(name, value) != value for name, value in _stored_digests(study).items())


class _StudyWithoutData(Study):
    @property
    def data(self) -> Path:
        return super().data / "nothing"


def as_collection_finds_it(study: Study) -> Study:
    """For commands that only read: treat outdated simulated data as if it were deleted."""
    return _StudyWithoutData(**vars(study)) if is_outdated_simulation(study) else study


def discard_outdated_simulation(study: Study) -> None:
    """Delete simulated data whose config has changed, and record the current digests.

    The marker file is first written only when there is no data. As a second safeguard, nothing is
    deleted if any journal holds a real reply.
    """
    marker, folders = _marker(study), _collected_folders(study)
    if is_outdated_simulation(study):
        for journal in (journal for folder in folders for journal in journals_in(folder)):
            arms = (arm for plan in journal.plans() for arm in plan["arms"])
            if not all(arm["endpoint"]["simulated"] for arm in arms):
                raise AssayError(
                    f"{marker} calls this study simulated, but {journal.name} holds real replies."
                    f" Nothing was discarded. Delete {marker.name} to go on with them."
                )
        for folder in filter(Path.exists, [*folders, study.results]):
            shutil.rmtree(folder)
        marker.unlink()
    digests = _current_digests(study)
    if digests["study"] and (marker.exists() or not any(map(Path.exists, folders))):
        digests = (_stored_digests(study) if marker.exists() else {}) | digests
        write_durably(
            marker, "".join(f"{name} {value}\n" for name, value in digests.items()).encode()
        )


@contextmanager
def running_lab(study: Study, round: str, port: int = 0) -> Iterator[str]:
    """The simulated models are given the answer key, as real ones know their answers."""
    from relay_assay.lab.server import serve
    from relay_assay.questions.choices import choice_candidates

    seed = study.config.dilution.wording_seed
    questions = study.read_candidates() + choice_candidates(seed)
    keyed = [(q, answers) for q in questions if (answers := accepted_answers(q.answer))]
    with serve(
        read_lab(study),
        seed=study.config.seed,
        round=round,
        answers={q.prompt: answers[0] for q, answers in keyed if q.match != "choice"},
        options={q.prompt: accepted_answers(q.answer) for q in questions if q.match == "choice"},
        port=port,
    ) as url:
        yield url
