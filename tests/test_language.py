import ast
from pathlib import Path
from string import Formatter

import relay_assay
from relay_assay.messages import say
from relay_assay.present.language import chinese, sentences


def templates():
    for path in Path(relay_assay.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "say":
                yield ast.literal_eval(node.args[0])


def fields(template):
    return sorted((name, spec) for _, name, spec, _ in Formatter().parse(template) if name)


def test_every_message_has_a_translation_with_the_same_fields():
    assert set(templates()) - chinese().keys() == set()
    assert [en for en, zh in chinese().items() if fields(en) != fields(zh)] == []


def test_values_are_never_read_as_templates():
    message = say("Rules matched: {rules}.", rules="{0.__class__}")
    assert sentences([message], "en") == "Rules matched: {0.__class__}."
    assert sentences([message], "zh") == "命中的规则：{0.__class__}。"
