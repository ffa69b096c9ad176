"""All text that a user can see in Chinese has a translation, and every translation is used."""

import ast
import re
from collections import Counter
from functools import cache
from importlib import import_module
from pathlib import Path
from string import Formatter
from typing import get_args

import jinja2
import pytest
import yaml

import relay_assay
from relay_assay import checks
from relay_assay.checks.protocol import STREAM_FAULTS
from relay_assay.judging.findings import by_chance
from relay_assay.messages import Message, say
from relay_assay.present.language import CHINESE, chinese, sentences, terms, translate
from relay_assay.present.reports.document import Sentences, translated
from relay_assay.questions.content import RULES
from relay_assay.wire import CODECS
from relay_assay.wire.types import FailureKind, TextProtocol

PACKAGE = Path(relay_assay.__file__).parent
# The first argument of each of these is the name of an aspect.
ASPECT_FUNCTIONS = {"Aspect", "compare", "note"}
ASPECT_METHODS = {"aspect", "held_to", "note"}


@cache
def nodes():
    """Every call and string in the package's source, with the path of its file."""
    return [
        (path, node)
        for path in sorted(PACKAGE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call | ast.Constant)
    ]


def first_arguments(functions, methods=()):
    for path, node in nodes():
        match node:
            case ast.Call(ast.Name(id=name), [argument, *_]) if name in functions:
                yield path, argument
            case ast.Call(ast.Attribute(attr=name), [argument, *_]) if name in methods:
                yield path, argument


@cache
def templates():
    """A template that is not a literal raises an error, because it could not be looked for."""
    pages = (jinja2.Environment().parse(p.read_text("utf-8")) for p in PACKAGE.rglob("*.html"))
    calls = (call for page in pages for call in page.find_all(jinja2.nodes.Call))
    said = {call.args[0].value for call in calls if getattr(call.node, "name", "") == "say"}
    return said | {ast.literal_eval(argument) for _, argument in first_arguments({"say"})}


def fields(template):
    return sorted((name, spec) for _, name, spec, _ in Formatter().parse(template) if name)


def test_every_sentence_has_a_translation():
    assert templates() - chinese().keys() == set()


def test_every_translation_is_used():
    assert chinese().keys() - templates() == set()


def test_a_translation_has_the_fields_of_its_sentence():
    assert [en for en, zh in chinese().items() if fields(en) != fields(zh)] == []


def test_no_sentence_is_translated_twice():
    files = (yaml.compose(file.read_bytes()) for file in CHINESE.glob("*.yaml"))
    times = Counter(key.value for file in files for key, _ in file.value)
    assert [template for template, n in times.items() if n > 1] == []


def test_messages_are_made_only_by_say_or_read_from_a_file():
    files = {path.name for path, _ in first_arguments({"Message"})}
    readers = {"tables.py", "language.py", "ranking.py", "own_check.py", "own_methods.py"}
    assert files == {"messages.py", *readers}


@pytest.mark.parametrize(
    ("field", "names"),
    [
        ("check", checks.every()),
        ("kinds", [*get_args(FailureKind), "unconfirmed"]),
        ("rules", [*RULES, "too-long"]),
        ("codes", [code.replace("_", " ") for code in STREAM_FAULTS]),
    ],
)
def test_the_terms_are_exactly_the_names_in_use(field, names):
    assert terms("zh")[field].keys() == set(names)


def test_every_group_of_terms_is_for_a_field_that_a_sentence_has():
    in_use = {name for template in templates() for name, _ in fields(template)}
    assert terms("zh").keys() - in_use == set()


def test_every_aspect_that_the_source_names_has_a_term():
    """The names that are computed at run time are tested with the probes, in the lab."""
    names = {f"illegal_{name}" for p in get_args(TextProtocol) for name in CODECS[p].illegal}
    for path, argument in first_arguments(ASPECT_FUNCTIONS, ASPECT_METHODS):
        if {"checks", "judging", "video"}.isdisjoint(path.relative_to(PACKAGE).parts):
            continue
        if isinstance(argument, ast.Constant):
            names.add(argument.value)
        elif isinstance(argument, ast.Name) and argument.id.isupper():
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            names.add(getattr(import_module(module), argument.id))
    assert len(names) > 30
    assert names - terms("zh")["aspect"].keys() == set()


def test_every_term_for_an_aspect_is_named_in_the_source():
    constants = (node.value for _, node in nodes() if isinstance(node, ast.Constant))
    strings = {value for value in constants if isinstance(value, str)}
    affixes = r"^illegal_|_absent$|_added$"
    named = terms("zh")["aspect"]
    assert [name for name in named if strings.isdisjoint([name, re.sub(affixes, "", name)])] == []


# As an older release could have stored it, or a user's own check could say it.
UNKNOWN = Message("An older {check} sentence.", {"check": "echo"})
KNOWN = say("Open flags: {checks}.", checks="echo, my_check")


def test_a_sentence_with_no_translation_is_shown_in_english():
    assert translate(UNKNOWN, "zh") == "An older echo sentence."
    assert translate(list(UNKNOWN), "zh") == "An older echo sentence."
    known = translate(KNOWN, "zh")
    assert "Open flags" not in known
    assert sentences([KNOWN, UNKNOWN, UNKNOWN, KNOWN], "zh") == (
        f"{known}An older echo sentence. An older echo sentence. {known}"
    )


def test_a_report_names_a_check_in_the_language_of_its_sentence():
    text = translated(Sentences([KNOWN, UNKNOWN]), "zh")
    assert "模型标识、my_check" in text
    assert text.endswith("An older model label sentence.")


def test_a_term_may_have_spaces_and_be_followed_by_a_detail():
    assert "任务编号（480p）" in translated(
        say("No difference in: {aspects}.", aspects="job id 480p"), "zh"
    )


def test_short_names_are_put_into_words_in_both_languages():
    failures = say("Failures by kind: {kinds}.", kinds="rate_limit 3, server 1, novel 2")
    assert translate(failures, "en").endswith(": rate limited (3), server error (1), novel 2.")
    assert translate(failures, "zh").endswith("：限流（3）、服务器错误（1）、novel 2。")
    words = [word for group in terms("en").values() for word in group.values()]
    assert [word for word in words if "_" in word] == []


@pytest.mark.parametrize(
    ("p", "tests"), [(0.2, 5), (0.031, 30), (0.001, 1000), (0.00101, 900), (0, 1_000_000)]
)
def test_the_odds_of_chance_are_never_overstated(p, tests):
    assert by_chance(p).values == {"n": tests}


def test_values_are_never_read_as_templates():
    message = say("Rules matched: {rules}.", rules="{0.__class__}")
    assert sentences([message], "en") == "Rules matched: {0.__class__}."
    assert sentences([message], "zh") == "命中的规则：{0.__class__}。"
