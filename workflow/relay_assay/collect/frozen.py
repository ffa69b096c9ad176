"""Frozen files, such as banks. Each is written once, with a format version and a checksum."""

import json
from pathlib import Path

from pydantic import BaseModel

from relay_assay.collect.journal import write_durably
from relay_assay.collect.plan import digest
from relay_assay.errors import AssayError
from relay_assay.questions.bank import Bank, FrozenPanel
from relay_assay.study.study import Study
from relay_assay.user_files import STORED_BYTES, read_limited

FORMAT = 1


def freeze(path: Path, value: BaseModel) -> None:
    content = value.model_dump(mode="json")
    document = {"format": FORMAT, "sha256": digest(content), "content": content}
    write_durably(path, json.dumps(document, ensure_ascii=False, indent=1).encode() + b"\n")


def thaw[T: BaseModel](path: Path, model: type[T]) -> T:
    try:
        document = json.loads(read_limited(path, STORED_BYTES))
        version, content, checksum = document["format"], document["content"], document["sha256"]
    except OSError as error:
        raise AssayError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise AssayError(f"{path} is damaged, or is not a file that relay-assay wrote") from None
    if version != FORMAT:
        raise AssayError(f"{path} has a format that needs a newer relay-assay")
    if digest(content) != checksum:
        raise AssayError(f"{path} was altered after it was frozen; restore it")
    try:
        return model.model_validate(content)
    except ValueError:
        raise AssayError(f"{path} is not a {model.__name__.lower()} file") from None


def bank_path(study: Study, target: str) -> Path:
    return study.data / "bank" / f"{target}.json"


def panel_path(study: Study, target: str) -> Path:
    return study.data / "panel" / f"{target}.json"


def frozen_bank(study: Study, target: str) -> Bank | None:
    path = bank_path(study, target)
    return thaw(path, Bank) if path.exists() else None


def frozen_panel(study: Study, target: str) -> FrozenPanel | None:
    path = panel_path(study, target)
    return thaw(path, FrozenPanel) if path.exists() else None
