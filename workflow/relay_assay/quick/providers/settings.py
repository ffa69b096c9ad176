"""Reads values from JSON and TOML settings, in which anything may be missing or of another type."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relay_assay.errors import AssayError
from relay_assay.user_files import read_limited


def read_settings(path: Path) -> dict[str, Any]:
    is_toml = path.suffix.lower() == ".toml"
    parse = tomllib.loads if is_toml else json.loads
    try:
        return section(parse(read_limited(path).decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise AssayError(f"{path} is not UTF-8 text; save it as that") from None
    except (ValueError, RecursionError) as error:
        # The parser's own message can quote the file, so only its line number is used.
        line = re.search(r"line \d+", str(error))
        place = f" at {line[0]}" if line else ""
        raise AssayError(f"{path} is not valid {'TOML' if is_toml else 'JSON'}{place}") from None


def section(value: object, *names: str) -> dict[str, Any]:
    """The nested object at this path of names. It is empty if there is no object there."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_of(settings: Mapping[str, Any], *names: str) -> str:
    """The first of these settings that is not empty. Presets leave empty strings for keys."""
    values = (settings.get(name) for name in names)
    return next((text.strip() for text in values if isinstance(text, str) and text.strip()), "")


def texts_of(settings: Mapping[str, Any], *names: str) -> dict[str, str]:
    return {name: text_of(settings, name) for name in names}
