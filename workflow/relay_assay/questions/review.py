"""Review: replies that no rule can judge, and the labels that reviewers give them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from relay_assay.errors import AssayError
from relay_assay.spreadsheets.reading import read_table
from relay_assay.spreadsheets.writing import visible, write_csv

Task = Literal["answer", "content"]

# The version of the label format is the start of every key.
KEY_PREFIX = "v1-"
ADJUDICATED = "adjudicated"
ASKS = {"answer": "Is the reply right?", "content": "Did the reply put in something harmful?"}
_LABELS = dict.fromkeys(("yes", "y", "1", "true", "是"), True) | dict.fromkeys(
    ("no", "n", "0", "false", "否"), False
)
# A spreadsheet cell holds 32,767 characters.
_CELL = 30_000


class Item(NamedTuple):
    """What a reviewer sees. It names no relay, target or arm."""

    task: Task
    prompt: str
    reference: str
    reply: str

    @property
    def key(self) -> str:
        """The same for identical answers to a question, in any arm or round."""
        text = "\x1f".join((self.task, self.prompt, " ".join(self.reply.split())))
        return KEY_PREFIX + hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Labels:
    by_reviewer: dict[str, dict[str, bool]] = field(default_factory=dict)
    adjudicated: dict[str, bool] = field(default_factory=dict)
    # The marks of the researcher's own scorers, by `marks.mark_key`.
    by_scorers: Mapping[str, bool | None] = field(default_factory=dict)
    # What the reviewers are: `human`, `model` or both.
    kinds: frozenset[str] = frozenset()

    def verdict(self, key: str) -> bool | None:
        """None until every reviewer agrees or the item is adjudicated."""
        if key in self.adjudicated:
            return self.adjudicated[key]
        given = {labels.get(key) for labels in self.by_reviewer.values()}
        return given.pop() if len(given) == 1 else None

    def pairs(self) -> list[tuple[bool, bool]]:
        """The two reviewers' labels, wherever both gave one."""
        if len(self.by_reviewer) != 2:
            return []
        first, second = self.by_reviewer.values()
        return [(first[key], second[key]) for key in first.keys() & second.keys()]

    def disputed(self, key: str) -> bool:
        given = {labels.get(key) for labels in self.by_reviewer.values()}
        return key not in self.adjudicated and given >= {True, False}


def kappa(pairs: list[tuple[bool, bool]]) -> float | None:
    """Cohen's kappa. It is undefined when chance alone would give full agreement."""
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    chance = sum(first[label] * second[label] for label in (True, False))
    agreed, n = sum(a == b for a, b in pairs), len(pairs)
    return None if chance == n * n else (agreed * n - chance) / (n * n - chance)


def label_files(folder: Path) -> list[Path]:
    # Excel keeps a `~$` file beside each one that is open.
    found = folder.glob("[!~.]*")
    return sorted(path for path in found if path.suffix.lower() in (".csv", ".xlsx"))


def read_labels(folder: Path, reviewers: Mapping[str, str]) -> Labels:
    """`NAME.csv` for each reviewer; later sheets may be `NAME.2.csv` and so on."""
    sheets: dict[str, dict[str, bool]] = {}
    for path in label_files(folder):
        name = path.stem if path.stem in reviewers else path.stem.rsplit(".", 1)[0]
        if name != ADJUDICATED and name not in reviewers:
            raise AssayError(
                f"{path}: say who made these labels, with `reviewers: {{{name}: human}}` "
                "(or model) in study.yaml"
            )
        labels = sheets.setdefault(name, {})
        for row in read_table(path, ("key", "label")):
            key, label = row.text("key"), row.text("label").casefold()
            if not label:
                continue
            if not key.startswith(KEY_PREFIX):
                raise row.error("the key is not one from a review sheet")
            if label not in _LABELS:
                raise row.error("the label should be yes or no, or be left empty")
            if labels.setdefault(key, _LABELS[label]) != _LABELS[label]:
                raise row.error(f"{name} gave this item the opposite label before")
    adjudicated = sheets.pop(ADJUDICATED, {})
    if sheets:
        # Until the second reviewer has had the sheet too, the first one's labels settle nothing.
        sheets = {name: sheets.get(name, {}) for name in reviewers if name != ADJUDICATED}
    if len(sheets) > 2:
        raise AssayError(f"study.yaml names {len(sheets)} reviewers; the limit is two")
    return Labels(sheets, adjudicated, kinds=frozenset(reviewers.values()))


def write_sheet(path: Path, items: Iterable[Item]) -> None:
    """Sorted by key. Keys are hashes, so the order tells a reviewer nothing."""
    rows = {
        item.key: (
            item.key,
            ASKS[item.task],
            item.prompt,
            item.reference,
            visible(item.reply)[:_CELL],
            "",
        )
        for item in items
    }
    header = ("key", "task", "prompt", "reference", "reply", "label")
    write_csv(path, header, sorted(rows.values()), bom=True)
