"""The providers in Codex's config.toml, and which of them may get the key in its auth.json."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from relay_assay.messages import Message, say
from relay_assay.quick.aliases import is_same
from relay_assay.quick.providers.provider import Provider, host_or_empty
from relay_assay.quick.providers.settings import section, text_of, texts_of
from relay_assay.study.misplaced_keys import ABOUT_KEYS, holds_key
from relay_assay.wire.urls import without_added_version

# These settings of a Codex provider have such a name, but do not supply a key.
_NOT_A_KEY_SOURCE = {"requires_openai_auth", "env_key_instructions", "preferred_auth_method"}
OWN_PROVIDER = "openai"
# Codex does not let a table redefine these providers, so its login is not for that table's address.
_BUILT_IN = (OWN_PROVIDER, "ollama", "lmstudio")
_ENDPOINTS = {"responses": "responses", "chat": "chat/completions"}
LOGIN_KEY = "OPENAI_API_KEY"


def from_codex(
    config: Mapping[str, Any],
    login: Mapping[str, Any],
    model: str,
    protocol: str | None = None,
    catalog: Sequence[str] = (),
) -> dict[str, Provider]:
    """The providers by their ids. `login` is the content of auth.json.

    cc-switch may know the `protocol` that they really speak, and a `catalog` of their models.
    """
    profiles = section(config, "profiles")
    every_profile = [active_settings(config), *(section(profiles, name) for name in profiles)]
    found = {}
    for id, entry in _entries(config).items():
        spoken = protocol or text_of(entry, "wire_api") or "responses"
        url = _address(text_of(entry, "base_url"), spoken)
        variable = text_of(entry, "env_key")
        if url and (query := section(entry, "query_params")):
            url += f"?{urlencode(query)}"
        key = text_of(entry, "experimental_bearer_token")
        problem = None
        if url and not (key or variable):
            problem = _why_login_key_is_withheld(id, entry, config, login)
            key = "" if problem else text_of(login, LOGIN_KEY)
            if not (problem or login):
                problem = say(
                    "Its file has no key for it. Name Codex's auth.json too, if that has one."
                )
        using_it = [profile for profile in every_profile if profile.get("model_provider") == id]
        usual = text_of(using_it[0], "model") if using_it else ""
        fixed = section(entry, "http_headers")
        named = section(entry, "env_http_headers")
        headers = {name: text_of(fixed, name) for name in fixed}
        headers |= {name: os.environ.get(text_of(named, name), "") for name in named}
        name = text_of(entry, "name") or id
        found[id] = Provider(
            name,
            url,
            key="" if os.environ.get(variable) else key,
            key_env=variable,
            headers={name: value for name, value in headers.items() if value},
            cells={"protocol": spoken},
            problem=problem,
            non_secret=texts_of(entry, "base_url", "env_key", "wire_api")
            | {"name": name, "model": usual, "http_headers": " ".join(headers)},
        ).selling(model, usual=[usual, *(id for id in catalog if is_same(id, model))])
    return found


def _entries(config: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The tables of providers, and one for Codex's own if it is given another address."""
    listed = section(config, "model_providers")
    entries = {id: section(listed, id) for id in listed}
    if url := _own_address(config):
        entries[OWN_PROVIDER] = {"name": host_or_empty(url), "base_url": url}
    return entries


def _own_address(config: Mapping[str, Any]) -> str:
    return text_of(active_settings(config), "openai_base_url")


def _address(base_url: str, protocol: str) -> str:
    """Codex adds no `/v1` to a path. Nor does the collector, if the address names the endpoint."""
    if protocol in _ENDPOINTS:
        with suppress(ValueError):  # it is reported with the provider's other values
            return without_added_version(base_url, _ENDPOINTS[protocol])
    return base_url


def active_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Codex's settings, overridden by those of the chosen profile."""
    profile = section(config, "profiles", text_of(config, "profile"))
    return {"model_provider": OWN_PROVIDER, **config, **profile}


def _why_login_key_is_withheld(
    id: str, entry: Mapping[str, Any], config: Mapping[str, Any], login: Mapping[str, Any]
) -> Message | None:
    """The login may hold the user's own OpenAI key, so it is not sent if there is any doubt."""
    if _has_own_key_source(entry, config):
        return say(
            "Its key comes from a command, a header or another source that is not read."
            " Give it `env_key`."
        )
    is_ignored = id in _BUILT_IN and not (id == OWN_PROVIDER and _own_address(config))
    if id != active_settings(config)["model_provider"] or is_ignored:
        return say("Codex is not set to use it, so the key of Codex's login is not sent to it.")
    mode = text_of(login, "auth_mode") or ("chatgpt" if login.get("tokens") else "apikey")
    if entry.get("requires_openai_auth") is False or mode.lower() != "apikey":
        return say("Codex's login is not meant for it. Give it `env_key`.")
    return None


def _has_own_key_source(entry: Mapping[str, Any], config: Mapping[str, Any]) -> bool:
    """Whether a Codex provider says where its key comes from, even if no key is there.

    This goes by the names of its settings, so that it also holds for a source that Codex adds.
    """
    # A number, such as a limit on tokens, supplies no key.
    given = {name for name, value in entry.items() if value != "" and type(value) is not int}
    names = given - _NOT_A_KEY_SOURCE
    for table in ("http_headers", "env_http_headers", "query_params"):
        names |= section(entry, table).keys()
    fixed = section(entry, "http_headers")
    return (
        any(map(ABOUT_KEYS.search, names))
        or any(holds_key(text_of(fixed, name)) for name in fixed)
        or bool(text_of(config, "experimental_bearer_token"))
    )
