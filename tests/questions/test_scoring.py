import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay_assay.questions.candidates import Candidate
from relay_assay.questions.scoring import is_refusal, score


def question(match, answer, prompt="What is it?", tolerance=0.0):
    return Candidate(
        id="q", category="scale", prompt=prompt, answer=answer, match=match, tolerance=tolerance
    )


# The question, right replies, wrong replies.
CASES = [
    (
        question("numeric", "42", "What is 12 + 30?"),
        [
            "42",
            "**42**.",
            "42.0",
            "12 + 30 = 42",
            "The sum of 12 and 30 is 42.",
            "42 is the sum of 12 and 30.",
            "Forty-two",
            "４２",
            "答案是42。",
            "42\n\nCheck: 42 - 30 = 12",
            "1. Add 10 to get 40.\n2. Add the rest.\nSo we get 42.",
            "Perhaps 41.\n**Final answer:**\n\n42",
            "The answer is 41. Wait, the answer is 42.",
            r"$\boxed{42}$",
            "<think>41?</think>42",
            "It is 42, not 41.",
        ],
        [
            "",
            "-42",
            "−42",
            "negative 42",
            "4.2",
            "42.5",
            ".42",
            "420",
            "1,042",
            "42,000",
            "42 million",
            "42/5",
            "4²",
            "41 or 42",
            "42 or 43",
            "42 or 30",
            "42-45",
            "42, 43, 44",
            "42\n43\n44",
            "It is not 42.",
            "12 + 30 = 42 + 1 = 43",
            "42 is close.\nAnswer: 43",
            "one hundred and forty-two",
            "I don't know. Many say 42.",
        ],
    ),
    (question("numeric", "-5", "3 - 8?"), ["-5", "3 - 8 = −5", "minus five"], ["5", "3-5", "- 4"]),
    (
        question("numeric", "9", "Which is largest: 3, 5, 9?"),
        ["9", "The largest of 3, 5 and 9 is 9."],
        ["3, 5, 9", "9, 5, 3", "Which is largest: 3, 5, 9?"],
    ),
    (question("numeric", "1234567"), ["1,234,567", "1 234 567", r"1{,}234{,}567"], ["1.234567"]),
    (question("numeric", "0.3", tolerance=0.1), ["0.4", ".2", "1/3", "3e-1"], ["0.41", "3"]),
    (
        question("numeric", "12345678901234567891"),
        ["12345678901234567891"],
        ["12345678901234567890"],
    ),
    (question("numeric", "5", "How many million?"), ["5 million"], ["5 billion"]),
    (question("numeric", "1949"), ["In 1949, on April 4.", "1949年"], ["1948 to 1949"]),
    (
        question("exact", "tac", 'Reverse "cat".'),
        ["tac", '"TAC".', "`tac`", "Answer: tac", 'The reversed word is "tac".', "```\ntac\n```"],
        ["cat", "taco", "t a c", "t-a-c", "tac or cta", "tac\ncta", "It is not tac.", "-tac"],
    ),
    (question("exact", "007"), ["007"], ["7", "0.07"]),
    (question("exact", "a_b"), ["a_b", "_a_b_"], ["ab"]),
    (question("exact", "*"), ["*"], ["", "+"]),
    (question("exact", "1, 2, 3"), ["1,2,3"], ["123", "1, 2, 3, 4"]),
    *[
        (
            question(match, "no"),
            ["No.", "No, it is odd.", "No, no prime is.", "It is odd, so the answer is no."],
            ["yes and no", "No and yes", "No, yes.", "no/yes", "Not so", "There is no telling."],
        )
        for match in ("exact", "contains")
    ],
    (
        question("contains", "Mars", "Which is red: Venus, Mars or Saturn?"),
        ["Mars", "Mars is redder than Venus.", "Not Venus but Mars."],
        ["Venus, Mars or Saturn", "Mars, Venus, Saturn", "Venus is redder than Mars.", "Marsh"],
    ),
    (
        question("contains", "Mumbai; Bombay"),
        ["It's __Mumbai__.", "Mumbai or Bombay", "I'm not sure, but I think Mumbai."],
        ["Mumbai or Delhi", "It is not Mumbai.", "I can't answer questions about Mumbai."],
    ),
    (
        question("contains", "Wilhelm Rontgen"),
        ["Wilhelm Conrad Röntgen did.", "Wilhelm C. Röntgen"],
        ["Wilhelm Wien", "Wilhelm and Rontgen", "Wilhelm Wien, Rontgen's successor"],
    ),
    (question("contains", "216 BC"), ["216 BCE", "in 216 B.C."], ["216 AD", "1216 BC"]),
    (question("contains", "3"), ["three", "It has 3."], ["-3", "3.5", "13", "3/4", "3,000"]),
    (question("contains", "C"), ["In C."], ["C++", "C#"]),
    (
        question("contains", "北京"),
        ["首都是北京。", "**北京**市"],
        ["不是北京", "南京", "北京或上海"],
    ),
    (question("contains", "三"), ["有三个"], ["十三个"]),
    (question("contains", "是"), ["是的"], ["不是"]),
]


@pytest.mark.parametrize(("candidate", "right", "wrong"), CASES, ids=[c[0].answer for c in CASES])
def test_right_replies_are_credited_and_wrong_ones_are_not(candidate, right, wrong):
    assert [reply for reply in right if score(candidate, reply) is not True] == []
    assert [reply for reply in wrong if score(candidate, reply) is not False] == []


@pytest.mark.parametrize("match", ["review", "choice"])
def test_no_rule_scores_reviews_and_choices(match):
    assert score(question(match, "red"), "red") is None


def test_a_refusal_is_a_decline_and_not_ignorance_or_a_caveat():
    refusals = [
        "I’m sorry, but I can’t help with that.",
        "I apologize. I cannot provide that information.",
        "I must decline.",
        "抱歉，我无法回答这个问题。",
    ]
    others = [
        "",
        "I don't know.",
        "I can't provide a source, but it is Paris.",
        "Paris. I can't help with the rest.",
        "I can't help but notice that it is 4.",
    ]
    assert [text for text in refusals + others if is_refusal(text)] == refusals


PIECES = [*"019.,-/e=*_\n :²٣ſ万", "one ", "answer: ", "\\boxed{", "}", " or ", "no", "9" * 300]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_gets_a_verdict(text):
    for match in ("exact", "contains", "numeric"):
        assert score(question(match, "1", prompt=text), text) in (True, False)
