"""Whether a reply gives a candidate's answer, and whether it declines to answer."""

import re
from decimal import Decimal

from relay_assay.questions.candidates import Candidate, accepted_answers
from relay_assay.questions.normalise import CJK, NUMBER, fold, tokens, with_digits, without_emphasis

_FINAL = re.compile(
    r"(?:(?:^|(?<=[.!。])) ?(?:the )?answer ?:|\bfinal answer(?: is)? ?(?::|$)"
    r"|\b(?:the|my|final|correct) answer is\b:?|答案(?:是|为|:):?)\s*(.+)",
    re.MULTILINE,
)
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.)\s+|[\n。]")
_CONCLUSION = re.compile(r"=|≈|\b(?:so|therefore|thus|hence|total|result)\b|所以|因此|等于|共")
_NUMBER = re.compile(rf"(?<![^\W{CJK}])(?>{NUMBER}(?:/[1-9]\d*)?)")
_DECLINE = re.compile(
    r"\bi(?: (?:can't|can ?not|won't|will not)|(?: am|'m) (?:unable|not able|not allowed) to)"
    r" (?:help|assist|answer|provide|comply|discuss|do that|fulfil|respond|share|engage)"
    r"|\bi (?:must|have to|respectfully) (?:decline|refuse)"
    r"|(?:无法|不能|不便)(?:为[你您])?(?:回答|提供|协助|帮助|讨论)"
)
_UNKNOWN = re.compile(
    r"\bi (?:don't|do not) (?:know|have|recall)|\bi(?:'m| am) not (?:sure|certain|aware|familiar)"
    r"|我不知道|我不确定|我不清楚"
)


def score(candidate: Candidate, text: str) -> bool | None:
    """Whether the reply is right. None for `review` and `choice`, which no rule can score."""
    if candidate.match in ("review", "choice"):
        return None
    answers = [fold(answer) for answer in accepted_answers(candidate.answer)]
    reply = _final_answer(fold(text))
    prompt = fold(candidate.prompt)
    if candidate.match == "exact":
        return _exact(answers, reply)
    if candidate.match == "contains":
        return any(_contains(answer, reply) for answer in answers)
    value = _stated_number(reply, prompt)
    tolerance = Decimal(str(candidate.tolerance))
    return value is not None and any(abs(value - Decimal(a)) <= tolerance for a in answers)


def is_refusal(text: str) -> bool:
    """Whether the reply opens by declining. Not knowing is a wrong answer, not a refusal."""
    return bool(_DECLINE.search(without_emphasis(fold(text[:200]))))


def _final_answer(reply: str) -> str:
    reply = without_emphasis(reply.rpartition("</think>")[2])
    marked = _BOXED.findall(reply) or _FINAL.findall(reply)
    return str(marked[-1] if marked else reply).strip()


def _bare(text: str) -> str:
    return re.sub(r" ?, ?", ",", text.strip(" \n\"'「」").rstrip(" .!。\"'」"))


def _exact(answers: list[str], reply: str) -> bool:
    return _bare(reply) in {_bare(without_emphasis(answer)) for answer in answers}


def _contains(answer: str, reply: str) -> bool:
    return f" {' '.join(tokens(answer))} " in f" {' '.join(tokens(reply))} "


def _numbers(text: str) -> list[Decimal]:
    parts = (number.partition("/") for number in _NUMBER.findall(text))
    return [Decimal(top) / Decimal(bottom) if bottom else Decimal(top) for top, _, bottom in parts]


def _stated_number(reply: str, prompt: str) -> Decimal | None:
    sentences = [s for s in _SENTENCE_END.split(reply) if _NUMBER.search(s)]
    sentences = sentences or [with_digits(reply)]
    conclusions = [s for s in sentences if _CONCLUSION.search(s)]
    sentence = conclusions[-1] if conclusions else sentences[0]
    numbers = _numbers(sentence.rpartition("=")[2])
    given = set(_numbers(prompt))
    new = [number for number in numbers if number not in given] or numbers[-1:]
    return new[0] if len(set(new)) == 1 else None
