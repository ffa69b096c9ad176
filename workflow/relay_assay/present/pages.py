"""Self-contained HTML pages from Jinja templates. Every value is translated and then escaped.

A template writes its own sentences with `say(...)`, as the Python code does.
"""

from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from relay_assay.messages import Message, say
from relay_assay.present import exhibit_words
from relay_assay.present.language import Language, phrases, sentences, with_check_names
from relay_assay.spreadsheets.writing import visible


def _as_text(language: Language, value: object) -> object:
    """A list is of messages, which make a paragraph. Invisible characters are shown as escapes."""
    if hasattr(value, "__html__") or value is None:
        return value
    if isinstance(value, Message):
        value = [value]
    if isinstance(value, list):
        value = sentences((with_check_names(message, language) for message in value), language)
    return visible(str(value))


@cache
def _environment(language: Language) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=partial(_as_text, language),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"say": say, "language": language, "words": exhibit_words}
    environment.filters["phrases"] = partial(phrases, language=language)
    environment.filters["text"] = partial(_as_text, language)
    return environment


def page(template: str, language: Language, **values: object) -> bytes:
    # A relay's bytes that were not valid UTF-8 are lone surrogates here, which cannot be encoded.
    return _environment(language).get_template(template).render(values).encode(errors="replace")
