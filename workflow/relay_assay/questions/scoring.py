"""Whether a reply gives a candidate's answer, and whether it declines to answer.

Both arms are scored by the same rules. A reply that offers several answers gives none.
"""

import re
from functools import lru_cache

from relay_assay.questions import mathematics, multiple_choice, numeric, other_forms, words
from relay_assay.questions.candidates import Candidate, accepted_answers
from relay_assay.questions.normalise import plain
from relay_assay.questions.options import options_in
from relay_assay.questions.replies import bare, final_answer, split_sentences, visible_text
from relay_assay.questions.wrappers import clip, still_thinking

_DECLINE = re.compile(
    r"\bi(?: (?:can't|can ?not|won't|will not)|(?: am|'m) (?:unable|not able|not allowed) to)"
    r"(?: be able to)? (?:help(?! but)|assist|answer|provide|comply|discuss|do that|fulfil"
    r"|respond|share|engage)|\bi (?:must|have to|respectfully) (?:decline|refuse)"
    r"|(?:我|抱歉, ?|^)(?:暂时)?(?:无法|不能|不便)(?:为[你您])?(?:回答|提供|协助|帮|讨论)",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(
    r"\bi (?:don't|do not) (?:know|have|recall)|\bi(?:'m| am) not (?:sure|certain|aware|familiar)"
    r"|我不知道|我不确定|我不清楚",
    re.IGNORECASE,
)
_BUT = re.compile(r"\b(?:but|however)\b|但|不过", re.IGNORECASE)


def score(candidate: Candidate, text: str) -> bool | None:
    """Whether the reply is right. None if the question has no built-in rule."""
    if not candidate.has_rule:
        return None
    if still_thinking(text):
        return False
    if (right := _chooses_right_option(candidate, text)) is not None:
        return right
    reply, prompt = final_answer(text), plain(candidate.prompt)
    answers = accepted_answers(candidate.answer)
    if _gives_up(reply):
        return words.is_exact([plain(answer) for answer in answers], reply)
    if candidate.match == "numeric":
        return numeric.gives_number(answers, candidate.tolerance, reply, prompt)
    if candidate.match == "math":
        return mathematics.gives_expression(candidate.answer, text)
    answers = [plain(answer) or answer for answer in answers]
    if words.is_exact(answers, reply) or bare(clip(text)) in answers:
        return True
    if {answer.casefold() for answer in answers} & words.YES_OR_NO:
        return words.starts_with_answer(answers, reply)
    return candidate.match == "contains" and words.contains(answers, reply, prompt)


def right_in_another_form(candidate: Candidate, text: str) -> bool:
    """Whether a reply that `score` marks wrong plainly gives the right answer all the same.

    An example is "Ben is the oldest." for `Ben` under `exact`. In doubt, this says no.
    """
    reply, prompt = final_answer(text), plain(candidate.prompt)
    if still_thinking(text) or _gives_up(reply):
        return False
    answers = accepted_answers(candidate.answer)
    if candidate.match == "numeric":
        in_digits = other_forms.numbers_in_digits(reply)
        return numeric.gives_number(answers, candidate.tolerance, in_digits, prompt)
    if candidate.match in ("exact", "contains") and _chooses_right_option(candidate, text) is None:
        return other_forms.states_answer([plain(answer) for answer in answers], reply, prompt)
    return False


def _chooses_right_option(candidate: Candidate, text: str) -> bool | None:
    """None if this is no multiple-choice question, or if the rules for words should decide."""
    options = options_in(candidate.prompt) if candidate.match in ("exact", "contains") else None
    if not options:
        return None
    answers = [plain(answer).rstrip(".") for answer in accepted_answers(candidate.answer)]
    keys = [
        key for answer in answers if (key := options.mention_at(answer)) and key.end == len(answer)
    ]
    if not keys:
        return None
    letter = multiple_choice.chosen(options, visible_text(text))
    if letter is None and not any(key.has_letter for key in keys):
        return None
    return letter in {key.letter for key in keys}


@lru_cache(maxsize=10_000)
def is_refusal(text: str) -> bool:
    """Whether the reply declines in plain words. Not knowing is a wrong answer, not a refusal."""
    return _opens_with(_DECLINE, final_answer(text))


def _gives_up(reply: str) -> bool:
    return _opens_with(_DECLINE, reply) or _opens_with(_UNKNOWN, reply)


def _opens_with(phrase: re.Pattern[str], reply: str) -> bool:
    """Whether the phrase is how the reply starts, and is no mere caveat before an answer."""
    opening = split_sentences(reply[:400])
    if len(opening) > 1 and re.search(r"(?i)sorry|apolog|抱歉|对不起", opening[0]):
        opening[0] += " " + opening[1]
    found = phrase.search(opening[0]) if opening else None
    return found is not None and not _BUT.search(opening[0], found.end())
