"""Messages in English or Chinese. The files in zh/ map each English template to its translation."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

Language = Literal["en", "zh"]


@cache
def chinese() -> dict[str, str]:
    files = sorted(Path(__file__).with_name("zh").glob("*.yaml"))
    return {en: zh for file in files for en, zh in yaml.safe_load(file.read_bytes()).items()}


def translate(message: Sequence[Any], language: Language) -> str:
    """`message` is a `Message`, or one read back from JSON."""
    template, values = message
    return str(chinese()[template] if language == "zh" else template).format(**values)


def sentences(messages: Iterable[Sequence[Any]], language: Language) -> str:
    return ("" if language == "zh" else " ").join(translate(m, language) for m in messages)
