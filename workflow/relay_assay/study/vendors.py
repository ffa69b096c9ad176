"""What we know of the official APIs. The facts are in `vendors.yaml`."""

import re
from datetime import date
from functools import cache
from pathlib import Path

from relay_assay.study.yamlfile import read_yaml
from relay_assay.wire.types import Frozen, Protocol


class Refusal(Frozen):
    parameter: str
    models: str
    protocol: Protocol | None = None


class Vendor(Frozen):
    models: str
    urls: dict[Protocol, str]
    key_env: str
    prices: str
    ids: dict[Protocol, str] = {}
    count: list[Protocol] = []
    legacy_cap: bool = False
    refuses: list[Refusal] = []
    aliases: str | None = None
    own_prompt: int = 0
    cache_tokens: int | None = None
    cache_repeats: int | None = None

    def refused(self, parameter: str, model: str, protocol: Protocol) -> bool:
        return any(
            rule.parameter == parameter
            and rule.protocol in (None, protocol)
            and re.search(rule.models, model, re.IGNORECASE)
            for rule in self.refuses
        )


class Host(Frozen):
    """A service that resells a vendor's models."""

    url: str
    words: str
    ids: str | None = None
    keys: list[str] = []


class _File(Frozen):
    as_of: date
    vendors: dict[str, Vendor]
    hosts: dict[str, Host]
    programs: dict[str, str]


@cache
def known() -> _File:
    return read_yaml(Path(__file__).with_suffix(".yaml"), _File)


def vendors() -> dict[str, Vendor]:
    return known().vendors


def vendor_of(model: str) -> str | None:
    """The vendor whose model this name is."""
    return next(
        (name for name, v in vendors().items() if re.search(v.models, model, re.IGNORECASE)), None
    )
