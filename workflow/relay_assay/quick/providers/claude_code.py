"""The provider in Claude Code's settings.json."""

import re
from collections.abc import Mapping
from typing import Any

from relay_assay.quick.providers.provider import Provider, host_or_empty
from relay_assay.quick.providers.settings import section, text_of, texts_of
from relay_assay.study.vendors import maker_of

_TIER_VARIABLES = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("OPUS", "SONNET", "HAIKU")]


def from_claude_code(name: str, settings: Mapping[str, Any], model: str) -> Provider:
    env = section(settings, "env")
    url = text_of(env, "ANTHROPIC_BASE_URL")
    token = text_of(env, "ANTHROPIC_AUTH_TOKEN")
    # ANTHROPIC_DEFAULT_OPUS_MODEL is the provider's id for whichever model has "opus" in its own.
    id_variables = [
        f"ANTHROPIC_DEFAULT_{word.upper()}_MODEL" for word in re.findall("[a-z]+", model)
    ]
    # Another tier's id shows whose models are sold, but an unknown one is no alias of this model.
    tiers = filter(maker_of, texts_of(env, *_TIER_VARIABLES).values())
    lines = (line.partition(":") for line in text_of(env, "ANTHROPIC_CUSTOM_HEADERS").splitlines())
    headers = {header.strip(): value.strip() for header, _, value in lines if value.strip()}
    return Provider(
        name or host_or_empty(url),
        url,
        key=token or text_of(env, "ANTHROPIC_API_KEY"),
        headers=headers,
        non_secret=texts_of(
            env, "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", *_TIER_VARIABLES, *id_variables
        )
        | {"ANTHROPIC_CUSTOM_HEADERS": " ".join(headers)},
        cells={"protocol": "messages", "key_header": "authorization" if token else None},
    ).selling(model, text_of(env, *id_variables), [text_of(env, "ANTHROPIC_MODEL"), *tiers])
