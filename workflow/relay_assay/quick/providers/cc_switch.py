"""The providers in cc-switch's database, or in the config.json of its older releases.

For each provider, it stores another client's settings.
"""

import json
import re
import sqlite3
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from relay_assay.errors import AssayError
from relay_assay.messages import say
from relay_assay.quick.providers.claude_code import from_claude_code
from relay_assay.quick.providers.codex import LOGIN_KEY, OWN_PROVIDER, active_settings, from_codex
from relay_assay.quick.providers.provider import Provider
from relay_assay.quick.providers.settings import section, text_of, texts_of

SQLITE_HEADER = b"SQLite format 3\0"
# The key that cc-switch writes into a client's settings, beside the address of its local proxy.
PROXY_KEY = "PROXY_MANAGED"
LOCK_WAIT_S = 2.0
_APPS = ("claude", "codex", "gemini")
# cc-switch's names for the protocol that a provider really speaks.
_API_FORMATS = {
    "anthropic": "messages",
    "openai_chat": "chat",
    "openai_responses": "responses",
    "gemini_native": "gemini",
}

type Row = Mapping[str, Any]


def database_rows(path: Path, head: bytes) -> list[Row]:
    # Even a reader leaves -wal and -shm files beside a closed database in WAL mode.
    # Byte 18 of the file is 2 in that mode. Opening it as immutable avoids those files.
    closed = head[18:19] == b"\2" and not Path(f"{path.resolve()}-wal").exists()
    address = f"{path.resolve().as_uri()}?mode=ro"
    if closed:
        address += "&immutable=1"
    try:
        with closing(sqlite3.connect(address, LOCK_WAIT_S, uri=True)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute("SELECT * FROM providers")]
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            cause = "is locked by another program; quit cc-switch, or give a copy of the file"
        elif code == "SQLITE_ERROR":
            cause = "has no table of providers, so it is not cc-switch's database"
        else:
            cause = f"is damaged, or cannot be opened ({code or 'bad text'})"
        raise AssayError(f"{path} {cause}") from None


def config_rows(config: Mapping[str, Any]) -> list[Row]:
    """The rows that the database would have. There are none if it is not cc-switch's config."""
    by_app = [(app, section(config, app, "providers")) for app in _APPS]
    # Its first releases knew only Claude Code.
    by_app.append(("claude", section(config, "providers")))
    return [
        {
            "app_type": app,
            "name": text_of(section(listed, id), "name") or id,
            "settings_config": json.dumps(section(listed, id, "settingsConfig")),
            "meta": json.dumps(section(listed, id, "meta")),
        }
        for app, listed in by_app
        for id in listed
    ]


def from_cc_switch(path: Path, rows: Iterable[Row], model: str) -> Iterator[Provider]:
    for number, row in enumerate(rows, 1):
        if row.get("app_type") not in _APPS:
            continue
        try:
            provider = _from_row(row, model)
        except (ValueError, RecursionError):
            provider = Provider(text_of(row, "name"), problem=say("Its settings cannot be read."))
        non_secret = {**provider.non_secret, "name": provider.name}
        yield replace(provider, place=f"{path.name} #{number}", non_secret=non_secret)


def _from_row(row: Row, model: str) -> Provider:
    name = text_of(row, "name")
    settings = section(json.loads(text_of(row, "settings_config")))
    meta = section(json.loads(text_of(row, "meta") or "{}"))
    protocol = _API_FORMATS.get(text_of(meta, "apiFormat") or text_of(settings, "api_format"))
    if row["app_type"] == "claude":
        provider = from_claude_code(name, settings, model)
    elif row["app_type"] == "codex":
        provider = replace(_from_codex_row(settings, model, protocol), name=name)
    else:
        env = section(settings, "env")
        provider = Provider(
            name,
            text_of(env, "GOOGLE_GEMINI_BASE_URL"),
            key=text_of(env, "GEMINI_API_KEY", "GOOGLE_API_KEY"),
            cells={"protocol": "gemini"},
            non_secret=texts_of(env, "GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL"),
        ).selling(model, usual=[text_of(env, "GEMINI_MODEL")])
    if protocol:
        # Gemini's own header carries the key, whichever of Claude Code's variables holds it.
        cells = {} if protocol == "gemini" else provider.cells
        provider = replace(provider, cells={**cells, "protocol": protocol})
    multiple = re.fullmatch(r"\d{1,4}(\.\d+)?", text_of(meta, "costMultiplier"))
    # A multiple of 0 would let the provider spend outside the cap.
    return replace(provider, price_multiple=(float(multiple[0]) or None) if multiple else None)


def _from_codex_row(settings: Mapping[str, Any], model: str, protocol: str | None) -> Provider:
    """cc-switch keeps a config.toml and an auth.json for each entry."""
    config = tomllib.loads(text_of(settings, "config"))
    login = section(settings, "auth")
    listed = section(config, "model_providers")
    id = text_of(active_settings(config), "model_provider")
    is_chosen = id != OWN_PROVIDER or config.keys() & {
        "model_provider",
        "profile",
        "openai_base_url",
    }
    if not is_chosen and len(listed) == 1:
        (id,) = listed
    entry = section(listed, id)
    # cc-switch saves the entry's own key as its login, so these two settings must not turn that
    # off. The environment variable of the same name may hold the user's own OpenAI key.
    entry.pop("requires_openai_auth", None)
    if text_of(entry, "env_key") == LOGIN_KEY and text_of(login, LOGIN_KEY):
        del entry["env_key"]
    models = section(settings, "modelCatalog").get("models")
    catalog = [text_of(section(m), "model") for m in models] if isinstance(models, list) else []
    return from_codex(config, login, model, protocol, catalog).get(id, Provider(""))
