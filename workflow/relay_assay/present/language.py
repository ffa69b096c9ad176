"""Messages in English or Chinese.

The files in zh/ map each English template to its translation. A message that has none is shown in
English. That happens if an older release stored it, or if it comes from a user's own check. For the
messages in this package, a test requires a translation.

terms.yaml has the words, in both languages, for the short names that the tables use.
"""

from collections.abc import Iterable, Sequence, Set
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import yaml

from relay_assay.messages import Message

Language = Literal["en", "zh"]
CHINESE = Path(__file__).with_name("zh")
TERMS = Path(__file__).with_name("terms.yaml")
_CHECK_FIELDS = {"check", "checks"}


@cache
def chinese() -> dict[str, str]:
    """The Chinese template for each English one."""
    translations: dict[str, str] = {}
    for file in sorted(CHINESE.glob("*.yaml")):
        translations |= yaml.safe_load(file.read_bytes())
    return translations


@cache
def terms(language: Language) -> dict[str, dict[str, str]]:
    """For each field of a template that holds names, such as `{aspects}`: the names in words."""
    groups = yaml.safe_load(TERMS.read_bytes())
    column = get_args(Language).index(language)
    return {
        field: {name: words[column] for name, words in group.items()}
        for fields, group in groups.items()
        for field in fields.split()
    }


def _is_translated(template: str, language: Language) -> bool:
    return language == "zh" and template in chinese()


def with_check_names(message: Message, language: Language) -> Message:
    """Put the names of checks among a message's values into words.

    This is for pages. A terminal shows the short names, because the command's flags take them.
    """
    return _in_words(message, language, _CHECK_FIELDS)


def _in_words(message: Message, language: Language, fields: Set[str]) -> Message:
    language = language if _is_translated(message.template, language) else "en"
    comma, brackets = ("、", "{}（{}）") if language == "zh" else (", ", "{} ({})")

    def worded(item: str, known: dict[str, str]) -> str:
        """The item is a name, which may be followed by a detail, as in "timeout 3"."""
        name = max(
            (name for name in known if f"{item} ".startswith(f"{name} ")), key=len, default=""
        )
        if not name:
            return item
        detail = item.removeprefix(name).strip()
        return brackets.format(known[name], detail) if detail else known[name]

    values = dict(message.values)
    for field in values.keys() & fields:
        known = terms(language)[field]
        values[field] = comma.join(worded(item, known) for item in str(values[field]).split(", "))
    return message._replace(values=values)


def translate(message: Sequence[Any], language: Language) -> str:
    """`message` is a `Message`, or the list that one becomes in JSON."""
    template, values = _in_words(
        Message(*message), language, terms(language).keys() - _CHECK_FIELDS
    )
    if _is_translated(template, language):
        template = chinese()[template]
    return template.format(**values)


def sentences(messages: Iterable[Sequence[Any]], language: Language) -> str:
    """The messages as one paragraph. English sentences are followed by a space, Chinese are not."""
    paragraph, separator = "", ""
    for template, values in messages:
        paragraph += separator + translate((template, values), language)
        separator = "" if _is_translated(template, language) else " "
    return paragraph


def phrases(messages: Iterable[Sequence[Any]], language: Language) -> str:
    """The messages as a list in one line. A phrase may hold a comma."""
    separator = "；" if language == "zh" else "; "
    return separator.join(translate(message, language) for message in messages)
