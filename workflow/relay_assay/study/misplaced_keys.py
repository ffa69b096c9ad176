"""Noticing a key that was typed where something else belongs, before it is shown or stored.

Keys have no common format. They are known by a vendor's prefix, or by a long run of characters
that spells no words. Model ids, however long, are made of words and short numbers.
"""

import re

# The names of settings, headers and variables that have to do with a key.
ABOUT_KEYS = re.compile(r"auth|key|token|secret|credential|password|cookie|^aws$", re.IGNORECASE)
_PREFIXED = re.compile(
    r"(?<![A-Za-z0-9])(?:sk[-_][\w-]{16,}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.)", re.ASCII
)
_SHORT_PREFIXED = re.compile(r"sk[-_](?=[\w-]*\d{3})[\w-]+", re.ASCII)
_HEX = r"(?=\d*[a-f])[0-9a-f]{16,}\b"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What people make up for a gateway of their own, such as `team-secret-2024`.
_HAND_MADE_KEY = re.compile(
    r"(?=.{12})(?=.*\d)(?:.*[-_])?(?:secret|key|token|password)(?:[-_\d].*)?"
)
# A change of case that starts no word or syllable.
_ODD_CASE = re.compile(r"[a-z](?=[A-Z](?![aeiou]|[a-z]{2}))|[A-Z](?=[b-df-hj-np-tv-z](?![a-z]))")
_VARIABLE = re.compile(r"[A-Z][A-Z\d]*(?:_[A-Z\d]{1,20})+")
# A run of letters and digits is random if less than this share of it spells words.
_MIN_WORD_SHARE = 0.6


def _is_word(letters: str) -> bool:
    has_vowels = len(re.findall("[aeiouy]", letters)) >= len(letters) / 5
    return has_vowels and not re.search("[^aeiouy]{5}", letters)


def _is_random(run: str) -> bool:
    if len(run) >= 32:
        return True
    pieces = re.findall(r"[A-Z][a-z]{2,}|[a-z]{4,}|[A-Z]{4,}(?![a-z])", run)
    words = [piece for piece in pieces if _is_word(piece.lower())]
    dates = re.findall(r"20\d{6}", run)
    return sum(map(len, words + dates)) < _MIN_WORD_SHARE * len(run)


def _has_random_mixed_case(word: str, shortest: int) -> bool:
    """The random part of a fine-tuned model's id is too short to count."""
    runs = [
        run for run in re.findall(r"[A-Za-z0-9]{12,}", word) if run.lower() != run != run.upper()
    ]
    # A key that has `-` or `/` in it may have no long run.
    is_jumbled = len(_ODD_CASE.findall(word)) >= 5
    return len(word) >= shortest and (is_jumbled or any(map(_is_random, runs)))


def _starts_with_hash(word: str, prefix: str) -> bool:
    """Only at the start, since some model ids end in the hash of a version."""
    match = re.match(rf"{prefix}(?:({_HEX})|([a-z0-9]{{20,}}))", word.lower())
    return bool(match and (match[1] or _is_random(word[match.start(2) : match.end(2)])))


def is_variable(text: str) -> bool:
    """Whether it is written like the name of an environment variable, such as `MY_KEY`."""
    return bool(_VARIABLE.fullmatch(text))


def holds_key(text: str, *, beside_key: bool = False) -> bool:
    """Whether this cell seems to hold a key.

    `beside_key` says that its row has a key in the right place. Then a shape that may be either a
    key or an id, such as a UUID, is taken for an id.
    """
    if _PREFIXED.search(text):
        return True
    # An address may have the random id of an account in it.
    words = re.findall(r"[^\s=,;'\"]+", re.sub(r"\w+://\S*", "", text))
    return any(_is_key(word, beside_key) for word in words if not is_variable(word))


def _is_key(word: str, beside_key: bool) -> bool:
    if _SHORT_PREFIXED.fullmatch(word) or _has_random_mixed_case(word, 24 if beside_key else 16):
        return True
    if beside_key:
        return _starts_with_hash(word, r"(?:[a-z\d]{1,3}[-_])?")
    prefix, lower = r"(?:[a-z\d]{1,10}[-_]){0,2}", word.lower()
    may_be_key = re.fullmatch(prefix + _UUID, lower) or _HAND_MADE_KEY.fullmatch(lower)
    return bool(may_be_key) or _starts_with_hash(word, prefix)


def without_keys(message: str) -> str:
    """The error message, with each quoted cell that may be a key left out."""
    return re.sub(
        r"'([^'\n]*)'",
        lambda quoted: "'…'" if holds_key(quoted[1].lstrip("#＃/")) else quoted[0],
        message,
    )
