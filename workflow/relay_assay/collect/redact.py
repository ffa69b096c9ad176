"""Removing keys from whatever a relay sends back: whole, in part, masked, hashed or encoded.

Replies are evidence, so nothing is removed that an honest reply could hold by itself.
"""

import base64
import hashlib
import html
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import unquote

from relay_assay.study.endpoints import Endpoint
from relay_assay.study.misplaced_keys import ABOUT_KEYS, holds_key
from relay_assay.study.vendors import bare_id, vendor_of

MARK = "[redacted]"
# Shorter keys are placeholders such as "ollama", and removing them would damage answers.
SHORTEST_KEY = 8
# A run of this many characters of a key, or of its hash, is treated as revealing it.
FRAGMENT = 12

# An escape is matched only to be skipped: taking the `n` of `\n` would break a JSON body.
_WORD = re.compile(rf"\\(?:u[0-9a-fA-F]{{4}}|[nrt\\])|([A-Za-z0-9_+/=.~-]{{{SHORTEST_KEY},}})")
_MASK = re.compile(r"\*{2,}|\.{3,}|[xX]{4,}|(?:[…•]|\\u202[26])+")
_ESCAPE = re.compile(r"\\u00([0-7][0-9a-fA-F])|\\(/)")
_MAY_ESCAPE = re.compile(r"[%&\\]")
# How many characters of a key a mask may leave at either end, longest first.
_SHOWN = range(FRAGMENT + 8, 1, -1)
# Words such as a client's title, which may be an answer too, and media types.
_ORDINARY = re.compile(r"[A-Za-z ]+|(application|text)/[a-z+-]+([,;].*)?")

# Each endpoint asks about every other's key.
_looks_like_key = lru_cache(maxsize=None)(holds_key)


def _forms(key: str) -> list[str]:
    raw = key.encode()
    hashes = [hashlib.new(name, raw).hexdigest() for name in ("sha256", "sha512", "sha1", "md5")]
    # Inside a longer base64 text, the key may start at any of three alignments.
    encoded = [base64.b64encode(raw[skip:]).decode() for skip in range(3)]
    return [key, raw.hex(), *hashes, *encoded, base64.b64encode(bytes.fromhex(hashes[0])).decode()]


def _without_numbers(pieces: Iterable[str]) -> set[str]:
    """A run of digits may just as well be an answer, or a number in a JSON body."""
    return {piece for piece in pieces if not piece.isdigit()}


def _names_model(value: str, model: str) -> bool:
    words = re.split(r"[\s,;=]+", value)
    has_own = len(bare_id(model)) >= SHORTEST_KEY and bare_id(model) in value
    return has_own or any(vendor_of(bare_id(word)) for word in words)


def redactor_for(endpoint: Endpoint, keys: Mapping[str, str]) -> "Redactor":
    """For this endpoint's replies. `keys` may also hold other endpoints' keys and header values.

    Only what it was sent can come back in part or disguised. Another's key can still come back
    whole, from a gateway that has that key for its upstream.
    """
    own, whole = (
        [keys.get(endpoint.key_env or "", "")],
        list(filter(_looks_like_key, keys.values())),
    )
    for name, variable in endpoint.headers.items():
        value = keys.get(variable, "")
        if ABOUT_KEYS.search(name) or holds_key(value):
            own.append(value)
        elif not (_ORDINARY.fullmatch(value) or _names_model(value, endpoint.model)):
            whole.append(value)
    return Redactor(own, whole, endpoint.model)


class Redactor:
    def __init__(self, keys: Iterable[str], whole: Iterable[str] = (), model: str = "") -> None:
        """`whole` are removed only as they are. No part of the id `model` is taken for a key."""

        def removable(values: Iterable[str]) -> set[str]:
            return {value for value in values if len(value) >= SHORTEST_KEY and value not in model}

        # Of a header's value such as "Basic ...", the last word may be echoed alone.
        secrets = removable(part for key in keys for part in (key, key.rpartition(" ")[2]))
        self._keys = sorted(secrets | _without_numbers(removable(whole)), key=len, reverse=True)
        # Keys begin in few ways, so most texts need not be searched for each.
        self._starts = {key[:3] for key in self._keys}
        self._reveals_key_cached = lru_cache(maxsize=4096)(self._reveals_key)
        # A reply may put a prefix before the id, or a date after it.
        public = f"-{model}- /{model}".lower()
        forms = [form.lower() for key in secrets for form in _forms(key)]
        fragments = (
            form[i : i + FRAGMENT] for form in forms for i in range(len(form) - FRAGMENT + 1)
        )
        short = (form[:n] for form in forms for n in range(SHORTEST_KEY, FRAGMENT))
        self._fragments = {part for part in _without_numbers(fragments) if part not in public}
        self._short = {part for part in _without_numbers(short) if part not in public}
        # one-api and new-api keep a key without its `sk-`.
        bare = {*secrets, *(key.removeprefix("sk-") for key in secrets)}
        self._heads = {key[:n] for key in bare for n in _SHOWN}
        self._tails = {key[-n:] for key in bare for n in _SHOWN}

    @property
    def has_keys(self) -> bool:
        return bool(self._keys)

    def __call__(self, text: str) -> str:
        if not self._keys:
            return text
        if any(start in text for start in self._starts):
            for key in self._keys:
                text = text.replace(key, MARK)
        return _WORD.sub(self._word, self._unmask(text))

    def hides_key(self, redacted: str) -> bool:
        """Whether redacted text still reveals a key once its escapes are decoded."""
        if not _MAY_ESCAPE.search(redacted):
            return False
        plain = _ESCAPE.sub(lambda m: m[2] or chr(int(m[1], 16)), html.unescape(unquote(redacted)))
        return plain != redacted and self(plain) != plain

    def _word(self, match: re.Match[str]) -> str:
        word = match[1] or ""
        # Short words are cached, because most of them occur in every reply.
        reveals_key = self._reveals_key_cached if len(word) < 100 else self._reveals_key
        return MARK if word and reveals_key(word) else match[0]

    def _reveals_key(self, word: str) -> bool:
        word = word.lower()
        spans = (word[i : i + FRAGMENT] for i in range(len(word) - FRAGMENT + 1))
        return word.rstrip(".") in self._short or not self._fragments.isdisjoint(spans)

    def _unmask(self, text: str) -> str:
        pieces, done = [], 0
        for mask in _MASK.finditer(text):
            start, end = mask.span()
            if start < done:
                continue
            before, after = text[max(done, start - 40) : start], text[end : end + 40]
            head = next((len(part) for n in _SHOWN if (part := before[-n:]) in self._heads), 0)
            tail = next((len(part) for n in _SHOWN if (part := after[:n]) in self._tails), 0)
            # `**42**` is emphasis, even if a key happens to end in 42.
            alone = not after[tail : tail + 1].isalnum() and after[tail : tail + 1] != "*"
            if head >= 6 or (alone and (tail >= 4 or min(head, tail) >= 2)):
                pieces += [text[done : start - head], MARK]
                done = end + tail
        return "".join([*pieces, text[done:]])
