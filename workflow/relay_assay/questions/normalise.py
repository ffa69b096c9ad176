"""Text as scoring compares it: without markup, accents, case or number formats."""

import re
import unicodedata

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A hyphen after a letter or a digit is no minus sign.
NUMBER = rf"(?:(?<![^\W{CJK}])(?<![)\-])-)?(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:e[+-]?\d{{1,3}}\b)?"

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_SPELLED = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[ -]({'|'.join(_SMALL.split()[1:10])})"
    rf"|({'|'.join(_VALUES)}))\b(?! (?:hundred|thousand|million|billion))"
)
_PLAIN = str.maketrans(
    dict(zip("øłđðıħ‘’ʻʼ“”−–‐‑⁄", "olddih''''\"\"----/", strict=True))
    | {"æ": "ae", "œ": "oe", "þ": "th", "—": " — ", "\u200b": ""}
)
_TOKEN = re.compile(rf"[{CJK}]|{NUMBER}|(?:(?![{CJK}])[^\W\d_])+(?:\+\+|#)?")


def fold(text: str) -> str:
    """Drop case, Latin accents, TeX wrappers and thousands marks. Emphasis stays."""
    text = re.sub(r"(?<=\d)，(?=\d)", ", ", text)
    text = unicodedata.normalize("NFKD", text.casefold())
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", text)).translate(_PLAIN)
    text = re.sub(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    text = re.sub(r"\\[()\[\]!]|\$", "", re.sub(r"\{,\}|\\,", ",", text))
    text = re.sub(r"[^\S\n]+", " ", text)
    return re.sub(
        r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?!,?\d)",
        lambda number: re.sub("[, ]", "", number[0]),
        text,
    )


def without_emphasis(text: str) -> str:
    """An asterisk between two digits is a product, and an underscore inside a word a letter."""
    text = re.sub(r"(?m)^ ?(?:```\w*$|#+ |> |[-•] (?=\D))", "", text)
    return re.sub(r"`|(?<!\d)\*|\*(?!\d)|(?<!\w)_{1,3}|_{1,3}(?!\w)", "", text)


def with_digits(text: str) -> str:
    """Write English numbers below a hundred as digits."""
    text = _SPELLED.sub(lambda m: str(sum(_VALUES[word] for word in m.groups() if word)), text)
    return re.sub(r"(?<![\d)] )(?:\bminus |\bnegative |负)(?=\d)", "-", text)


def tokens(text: str) -> list[str]:
    """Words, whole numbers with their sign, and single Chinese characters of folded text."""
    found = _TOKEN.findall(with_digits(text))
    return [re.sub(r"\.0+$", "", token) for token in found]
