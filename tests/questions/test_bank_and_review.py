import csv

import pytest

from relay_assay.errors import AssayError
from relay_assay.questions.bank import select
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.review import Item, kappa, read_labels, write_sheet

# Right answers in three trials: the target's, then three substitutes'.
RIGHT = {
    "barely": (2, 1, 1, 3),
    "target fails": (1, 0, 0, 0),
    "one substitute fails": (3, 0, 2, 2),
    "good": (3, 1, 0, 1),
    "best": (3, 0, 0, 0),
}
CANDIDATES = [Candidate(id=q, category="c", prompt=q, answer="a", match="exact") for q in RIGHT]
SCORES = {model: {q: (RIGHT[q][k], 3) for q in RIGHT} for k, model in enumerate("txyz")}


def test_the_papers_selection_rule():
    bank = select(CANDIDATES, SCORES, "t", ["x", "y", "z"], {"c": 2})
    assert (bank.primary, bank.alternative) == (["best", "good"], ["barely", "good"])
    assert [q.id for q in bank.questions] == ["barely", "good", "best"]


def test_a_single_substitute_must_fail():
    assert select(CANDIDATES, SCORES, "t", ["z"], {"c": 2}).qualified == {"c": 2}


def test_a_missing_reply_is_not_a_substitutes_failure():
    scores = SCORES | {"z": dict.fromkeys(RIGHT, (0, 1))}
    with pytest.raises(AssayError, match="c: 0 qualified, 1 needed"):
        select(CANDIDATES, scores, "t", ["z"], {"c": 1})


def test_a_shortfall_says_how_many_and_what_to_do():
    with pytest.raises(AssayError, match=r"(?s)c: 3 qualified, 4 needed.*t missed 1.*bank.quotas"):
        select(CANDIDATES, SCORES, "t", ["x", "y", "z"], {"c": 4})


def test_kappa():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10
    assert kappa(pairs + [(False, False)] * 15) == pytest.approx(0.4)
    assert kappa([(True, True)] * 5) is None
    assert kappa([]) is None


def fill(sheet, path, labels):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"label": labels.get(row["reply"], "")} for row in rows)
    return rows


def test_sheets_go_out_blind_and_come_back_as_labels(tmp_path):
    items = {text: Item("answer", "Who?", "Li", text) for text in ("李", "Lee", "=1+1", "unread")}
    sheet, folder = tmp_path / "sheet.csv", tmp_path / "labels"
    write_sheet(sheet, [*items.values(), items["Lee"]])
    folder.mkdir()
    rows = fill(sheet, folder / "first.csv", {"李": "Yes", "Lee": "y", "unread": "no"})
    assert list(rows[0]) == ["key", "task", "prompt", "reference", "reply", "label"]
    assert sorted(row["reply"] for row in rows) == ["'=1+1", "Lee", "unread", "李"]

    def verdicts(reviewers=("first", "second")):
        labels = read_labels(folder, dict.fromkeys(reviewers, "model"))
        return [labels.verdict(items[text].key) for text in ("李", "Lee", "unread")]

    assert verdicts(["first"]) == [True, True, False]
    assert verdicts() == [None, None, None]
    fill(sheet, folder / "second.csv", {"李": "是", "Lee": "NO"})
    assert verdicts() == [True, None, None]
    fill(sheet, folder / "second.2.csv", {"unread": "0"})
    fill(sheet, folder / "adjudicated.csv", {"Lee": "no"})
    assert verdicts() == [True, False, False]

    with pytest.raises(AssayError, match="say who made these labels"):
        read_labels(folder, {"first": "human"})
    fill(sheet, folder / "first.csv", {"Lee": "maybe"})
    with pytest.raises(AssayError, match=r"first.csv, row \d: the label should be yes or no"):
        verdicts()
