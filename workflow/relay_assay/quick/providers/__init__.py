"""Reads providers from the files in which users already keep them. Each format has a module.

A file is never written, and is read only if the user named it. No message quotes a file, since any
value in it may be a key.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relay_assay.errors import AssayError
from relay_assay.quick.providers.cc_switch import (
    SQLITE_HEADER,
    config_rows,
    database_rows,
    from_cc_switch,
)
from relay_assay.quick.providers.claude_code import from_claude_code
from relay_assay.quick.providers.codex import from_codex
from relay_assay.quick.providers.misplaced import known_keys, without_misplaced_key
from relay_assay.quick.providers.provider import Provider
from relay_assay.quick.providers.settings import read_settings
from relay_assay.quick.providers.table import from_table

__all__ = ["Provider", "read_providers"]

# cc-switch renames its config.json when it moves to a database, and keeps a backup of it.
_JSON_SUFFIXES = (".json", ".json.migrated", ".json.bak")


def read_providers(paths: Sequence[Path], model: str) -> list[Provider]:
    """A provider with neither an address nor a problem is a login at the vendor itself."""
    logins = {path.parent.resolve(): path for path in paths if path.name == "auth.json"}
    providers: list[Provider] = []
    for path in (path for path in paths if path not in logins.values()):
        with path.open("rb") as file:
            head = file.read(20)
        if not head:
            raise AssayError(f"{path} is empty")
        if head.startswith(SQLITE_HEADER):
            found = list(from_cc_switch(path, database_rows(path, head), model))
        elif path.name.lower().endswith(_JSON_SUFFIXES):
            settings = read_settings(path)
            found = list(from_cc_switch(path, config_rows(settings), model)) or [
                replace(from_claude_code("", settings, model), place=path.name)
            ]
        elif path.suffix.lower() == ".toml":
            # Codex reads only config.toml, so its login is not meant for any other file's provider.
            login = logins.get(path.parent.resolve()) if path.name == "config.toml" else None
            login_settings = read_settings(login) if login else {}
            listed = from_codex(read_settings(path), login_settings, model)
            found = [
                replace(provider, place=f"{path.name} #{number}")
                for number, provider in enumerate(listed.values(), 1)
            ]
        else:
            found = from_table(path, model)
        if not any(provider.url or provider.problem for provider in found):
            raise AssayError(f"{path} lists no provider of {model} that has an address")
        providers += found
    secrets = known_keys(providers, model)
    return [without_misplaced_key(provider, model, secrets) for provider in providers]
