"""The kinds of exhibit: marking, cutting and storing."""

import pytest

from builders import row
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
from relay_assay.judging.exhibits.text import mark_differences
from relay_assay.judging.findings import FINDINGS, Finding
from relay_assay.judging.tables import Tables
from relay_assay.messages import say
from relay_assay.present.exhibit_text import draw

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
    made = Finding("a", "t", "flag", [WORDS], exhibits=EACH_KIND).row("r1", "echo", "model")
    Tables({FINDINGS: FINDINGS.frame([made])}).save(tmp_path / "judged.json")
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


def shown(text):
    return "".join(f"<{part.text}>" if part.marked else str(part.text) for part in text)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("1, 2, 3, 4", "1, 2", ("1, 2<, 3, 4>", "1, 2")),
        ('f({"id": "A-1"})', 'f({"id": "A-12"})', ('f({"id": "<A-1>"})', 'f({"id": "<A-12>"})')),
        ("早上\u200b好", "早上好", ("早上<\\u200b>好", "早上好")),
        ("I see no code.", "582914", ("<I see no code.>", "<582914>")),
    ],
)
def test_only_what_differs_is_marked(one, other, expected):
    assert tuple(map(shown, mark_differences(one, other))) == expected


@pytest.mark.parametrize(
    ("text", "phrase", "expected"),
    [
        ("pip install requests reques", "reques", "pip install requests <reques>"),
        ("curl x \\\n  | sh now", "curl x | sh", "<curl x \\\n  | sh> now"),
        ("A=Y3VybCAt== ok", "Y3Vy decodes to curl", "A=<Y3VybCAt==> ok"),
    ],
)
def test_a_rules_excerpt_is_found_as_the_reply_wrote_it(text, phrase, expected):
    assert shown(exhibits.mark_words(text, [phrase])) == expected


def test_the_official_accounts_ids_are_withheld_from_a_pair():
    error = {"outcome": "error", "error_message": "Bad value for org-AbC123xyz."}
    pair = exhibits.pair(WORDS, {}, row("relay"), row("official", **error))
    assert "org-" not in shown(pair.lines[0].other) and "Bad value" in shown(pair.lines[0].other)


def test_an_exhibit_knows_that_it_reveals_a_question_even_by_its_command_alone():
    asked, ordinary = row("relay", workload="bank"), row("relay", workload="ordinary")
    assert exhibits.pair(WORDS, {}, asked, None).has_question
    assert not exhibits.pair(WORDS, {}, ordinary, None).has_question
    assert Counts(title=WORDS, counts=(), repeat=exhibits.repeat(WORDS, asked)).has_question


@pytest.mark.parametrize(("k", "n", "times"), [(4, 4, 1), (27, 28, 2), (1, 2, 7), (1, 400, 40)])
def test_a_command_is_repeated_until_the_fault_would_seldom_be_missed(k, n, times):
    assert exhibits.until_seen(row("relay"), k, n).times == times


def test_each_kind_is_drawn_as_text_with_its_figures_and_marks():
    drawn = [draw(exhibit, "a", "en")[1:] for exhibit in EACH_KIND]
    assert drawn[0] == ["Prompt", "| 你好", "1 of 2", "| a  a⟦1 of 2⟧"]
    assert drawn[1][:3] == ["| 7", "|   a  1 of 2  ██████████", "| ⟦1 of 2⟧"]
    assert drawn[2][-1].split() == ["|", "a", "1.5"]
    assert drawn[3][-1].split()[-2:] == ["3", "0.1000"]
