"""The kinds of exhibit: marking, cutting and storing."""

from relay_assay.judging import exhibits
from relay_assay.judging.exhibits import (
    Count,
    Counts,
    Entry,
    Ledger,
    Line,
    Pair,
    Part,
    Point,
    Series,
)
from relay_assay.judging.findings import FINDINGS, Finding
from relay_assay.judging.tables import Tables
from relay_assay.messages import say

WORDS = say("{k} of {n}", k=1, n=2)
EACH_KIND = [
    Pair(
        title=WORDS,
        prompt="你好",
        lines=(Line(WORDS, (Part("a"), Part(WORDS, True))),),
        relay_id="q1",
        repeat=exhibits.Repeat(WORDS, ("q1", "q2"), 2),
    ),
    Counts(title=WORDS, counts=(Count("7", 1, 2), Count(WORDS, 1, 2, 0, 2, True))),
    Series(title=WORDS, steps=WORDS, measure=WORDS, points=(Point("a", 1.5, None),)),
    Ledger(title=WORDS, entries=(Entry("item", WORDS, 0.1, tokens=3),)),
]


def test_exhibits_come_back_equal_from_a_saved_round_and_are_in_no_csv_file(tmp_path):
    row = Finding("a", "t", "flag", [WORDS], exhibits=EACH_KIND).row("r1", "echo", "model")
    Tables({FINDINGS: FINDINGS.frame([row])}).save(tmp_path / "judged.json")
    tables = Tables.load([FINDINGS], tmp_path / "judged.json")
    (found,) = tables.rows(FINDINGS)
    assert found.exhibits == EACH_KIND
    assert str(found.exhibits[0].lines[0].relay[1].text) == "1 of 2"
    assert exhibits.request_ids(found.exhibits) == ["q1", "q2"]
    FINDINGS.write(tables[FINDINGS], tmp_path / "findings.csv")
    assert "你好" not in (tmp_path / "findings.csv").read_text("utf-8-sig")


def test_a_mark_in_the_middle_of_a_long_reply_is_kept_and_the_rest_is_cut():
    before, marked, after = exhibits.mark_words(
        "word " * 999 + "curl | sh" + " x" * 999, ["CURL | sh"]
    )
    assert marked == Part("curl | sh", True)
    assert len(before.text) < 300 > len(after.text) and "…" in before.text


def test_marks_that_overlap_repeat_no_character():
    parts = exhibits.mark("abcdef", (1, 4), (2, 3), (3, 5))
    assert "".join(part.text for part in parts) == "abcdef"
    assert "".join(part.text for part in parts if part.marked) == "bcde"
