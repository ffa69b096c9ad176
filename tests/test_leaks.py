import html
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay_assay.leaks import find_keys, find_terms

# Made up here, and in pieces so that no secret scanner takes it for a real one.
KEY = "sk-" + "t3stK9" * 5

DISGUISES = {
    "plain": str,
    "upper": str.upper,
    "full width": lambda s: "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in s),
    "zero width": "\u200b".join,
    "soft hyphens": "\xad".join,
    "entities": lambda s: "".join(f"&#x{ord(c):x};" for c in s),
    "entities twice": lambda s: html.escape("".join(f"&#{ord(c)};" for c in s)),
    "percent": lambda s: "".join(f"%{byte:02X}" for byte in s.encode()),
    "json": lambda s: "".join(f"\\u{ord(c):04x}" for c in s),
    "json in json in a url": lambda s: quote(json.dumps(json.dumps(f"line\n{s}"))),
    "tags": lambda s: f"<b>{s[:2]}</b><!-- -->{s[2:]}",
    "escaped tags": lambda s: html.escape(f"{s[:2]}<i class='x'>{s[2:]}</i>"),
    "markdown": lambda s: f"**{s[:2]}**`{s[2:]}`",
    "attribute": lambda s: f'<img alt="{s}">',
    "table cell": lambda s: f"<td>x</td><td>{s}</td>",
    "file name": lambda s: f"shots/2026_{s}_a.png",
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_disguised_terms_and_keys_are_found(disguise):
    terms = ["R07", "Acme Cloud", "api.other.example", "云雾中转"]
    for term in terms:
        assert find_terms(f"see {disguise(term)} today", terms) == [term]
    assert find_keys(f"see {disguise(KEY)} today") == ["sk-t3st…"]


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("acme-cloud", "Acme Cloud"),
        ("myACMECLOUDbackup", "Acme Cloud"),
        ("Acme\n  Cloud", "Acme Cloud"),
        ("A c m e", "Acme"),
        ("比R07便宜", "R07"),
        ("用云 雾的", "云雾"),
        ("Cafe\u0301", "café"),
        ("the\u200bAcme", "Acme"),
        (r"C:\notes", "notes"),
        (json.dumps("𠮷野"), "𠮷野"),
        ("in c++ only", "C++"),
        ("&lt;b&gt;x&lt;/b&gt;", "<b>x</b>"),
    ],
)
def test_other_spellings_are_found(text, term):
    assert find_terms(text, [term]) == [term]


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("chatcmpl-9xR07kq R070 4r07", "R07"),
        ("a market for dark arks", "ark"),
        ("supplier-10", "supplier-1"),
        ("110.0.0.12", "10.0.0.1"),
        ("vitamin c", "C++"),
        ("anything", " "),
    ],
)
def test_a_short_name_inside_a_word_or_id_is_no_hit(text, term):
    assert find_terms(text, [term]) == []


@pytest.mark.parametrize(
    "text",
    [
        "AIza" + "Sy0-x" * 7,
        "xai-" + "Ab1" * 10,
        "0f" * 16 + "." + "Zz09" * 4,
        "Authorization: Bearer " + "ab12" * 6,
        '{"x-api-key": "' + "ab12" * 6 + '"}',
        "https://x.example/v1?key=" + "ab12" * 6,
        "Incorrect key: sk-ab12****9z",
        "eyJ" + "a1" * 8 + ".eyJ" + "b2" * 8 + ".sig",
    ],
)
def test_kinds_of_key(text):
    (found,) = find_keys(text)
    assert len(found) == 8


def test_ids_hashes_and_prose_are_no_keys():
    text = (
        "chatcmpl-9xR07kqAb12Cd34Ef56Gh78 msg_011CAb12Cd34Ef56Gh78Ij90 task-2026-12-01-review "
        f"{'ab12' * 16} sk-learn-is-a-library api_key: [redacted] key_env: OPENAI_API_KEY "
        "the bearer of 1234567890123456 123e4567-e89b-12d3-a456-426614174000"
    )
    assert find_keys(text) == []


@given(st.text(min_size=1, max_size=20), st.text(max_size=30))
def test_a_term_on_its_own_line_is_found_in_any_text(term, text):
    assert find_terms(f"{text}\nq{term}z\n{text}", [f"q{term}z"])
