"""Sentences that are kept apart from their values, so that they can be translated."""

from typing import Any, NamedTuple


class Message(NamedTuple):
    template: str
    values: dict[str, Any]

    def __str__(self) -> str:
        return self.template.format(**self.values)


def say(template: str, **values: str | float) -> Message:
    """The template is a literal; a test finds each one and looks for its translation."""
    return Message(template, values)
