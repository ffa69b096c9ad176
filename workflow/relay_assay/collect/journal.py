"""The journal of one collection: append-only JSON Lines, sealed when it is finished.

docs/reference.md describes the records.
"""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import from_json

from relay_assay.errors import AssayError

FORMAT = 1
# Disk space set aside, so that the replies in flight can be stored when the disk fills.
RESERVE_BYTES = 16_000_000

Record = dict[str, Any]
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def read_json(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError:
        # The quicker reader refuses the lone surrogates that stand for broken bytes.
        return json.loads(text)


@contextmanager
def locked(data: Path) -> Iterator[None]:
    """One process at a time writes a study's data. The lock ends with that process."""
    data.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(data / "journal.lock", timeout=0).acquire()
    except Timeout:
        raise AssayError(f"another run is collecting into {data}; wait for it to end") from None
    with held:
        yield


def sync_folder(folder: Path) -> None:
    """A new file name survives a power cut only after its folder is synced to the disk."""
    with suppress(OSError):  # some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, content: bytes) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


@dataclass(frozen=True)
class Journal:
    folder: Path
    name: str

    @property
    def open_path(self) -> Path:
        return self.folder / f"{self.name}.jsonl"

    @property
    def sealed_path(self) -> Path:
        return self.folder / f"{self.name}.jsonl.gz"

    @property
    def checksum_path(self) -> Path:
        return self.folder / f"{self.name}.sha256"

    def checksum(self) -> str | None:
        """The verified checksum if the journal is sealed, else None."""
        sealed, listed = self.sealed_path, self.checksum_path
        restore = "Restore it from version control or a backup; it will not be bought again."
        if not sealed.exists():
            if listed.exists() and not self.open_path.exists():
                raise AssayError(f"the sealed round {sealed} is missing. {restore}")
            return None
        if not listed.exists():
            raise AssayError(f"{listed}, the checksum of a sealed round, is missing. {restore}")
        with sealed.open("rb") as file:
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        if listed.read_bytes().split()[:1] != [actual.encode()]:
            raise AssayError(f"{sealed} was altered: it does not match {listed.name}. {restore}")
        return actual

    def records(self) -> Iterator[Record]:
        sealed = self.checksum() is not None
        path = self.sealed_path if sealed else self.open_path
        if not path.exists():
            return
        with gzip.open(path) if sealed else path.open("rb", buffering=0) as file:
            # gzip's own buffer is small, and each of its lines costs a call in Python.
            for number, line in enumerate(io.BufferedReader(file, 2**20), 1):
                try:
                    record: Record = read_json(line)
                except ValueError:
                    if not line.endswith(b"\n"):
                        return  # a crash left this line incomplete
                    raise AssayError(f"{path}, line {number} is damaged; restore it") from None
                if number == 1 and record.get("format") != FORMAT:
                    raise AssayError(f"{path} has a format that needs a newer relay-assay")
                yield record

    def plans(self) -> Iterator[Record]:
        return (record["plan"] for record in self.records() if record["type"] == "plan")

    def seal(self) -> None:
        """Until the last rename the round is still open, so a crash here loses nothing."""
        draft = self.folder / f".{self.name}.draft"
        with self.open_path.open("rb") as source, draft.open("w+b") as file:
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                shutil.copyfileobj(source, packed)
            file.flush()
            os.fsync(file.fileno())
            file.seek(0)
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        write_durably(self.checksum_path, f"{checksum}  {self.sealed_path.name}\n".encode())
        draft.replace(self.sealed_path)
        sync_folder(self.folder)
        self.open_path.unlink()


def journals_in(folder: Path) -> list[Journal]:
    """Every journal that has left a file here, even if only its checksum."""
    found = (re.fullmatch(r"(.+)\.(jsonl|jsonl\.gz|sha256)", p.name) for p in folder.glob("*"))
    return [Journal(folder, name) for name in sorted({match[1] for match in found if match})]


class Writer:
    """Appends whole lines. A line that does not fit on the disk is removed again."""

    def __init__(self, journal: Journal, reserve: bool = False) -> None:
        self.folder = journal.folder
        journal.folder.mkdir(parents=True, exist_ok=True)
        self._reserve = journal.folder / "space.reserve"
        self._fd = os.open(journal.open_path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644)
        self.size = self._repair_last_line(journal.open_path)
        # Set once a write has failed: nothing more should be sent.
        self.error: OSError | None = None
        try:
            # Random bytes, because a compressing file system would store zeros in no space.
            self._reserve.write_bytes(os.urandom(RESERVE_BYTES if reserve else 0))
        except OSError as error:
            self._reserve.unlink(missing_ok=True)
            self.error = error
        if self.size == 0:
            self.append({"type": "journal", "format": FORMAT})
            sync_folder(journal.folder)

    def _repair_last_line(self, path: Path) -> int:
        content = path.read_bytes()
        whole = content.rfind(b"\n") + 1
        try:
            json.loads(content[whole:])
        except ValueError:
            os.ftruncate(self._fd, whole)
            return whole
        return len(content) + os.write(self._fd, b"\n")  # only the newline was missing

    def append(self, record: Record) -> None:
        line = _ENCODER.encode(record).encode() + b"\n"
        try:
            self._write(line)
        except OSError as error:
            self.error = error
            self._reserve.unlink(missing_ok=True)
            self._write(line)

    def _write(self, line: bytes) -> None:
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[os.write(self._fd, rest) :]
        except OSError:
            os.ftruncate(self._fd, self.size)
            raise
        self.size += len(line)

    def sync(self) -> None:
        os.fsync(self._fd)

    def close(self) -> None:
        self._reserve.unlink(missing_ok=True)
        with suppress(OSError):
            self.sync()
        os.close(self._fd)
