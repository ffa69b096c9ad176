"""What we know of the official APIs. The facts are in `vendors.yaml`."""

import re
from datetime import date
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from relay_assay.study.prices import Prices
from relay_assay.study.yamlfile import read_yaml
from relay_assay.wire.types import Frozen, Protocol

# As routers and clouds write a vendor before its model: openai/gpt-6, us.anthropic.claude-opus-5.
_ROUTE = re.compile(r"^(.*/)?((\w+\.)?(anthropic|openai)\.)?")
# Not `max`, which ends the names of models too.
_EFFORT = re.compile(
    r"(.+?)(?:[-_:](?:thinking|reasoning|effort))?[-_:@(\[](none|minimal|low|medium|x?high)[)\]]?",
    re.IGNORECASE,
)


def bare_id(model: str) -> str:
    """The model's id without the prefix that a router or cloud adds."""
    return _ROUTE.sub("", model)


def split_effort(model: str) -> tuple[str, str | None]:
    """`astra-high` and `astra(high)` are how relays sell `astra` at high effort."""
    match = _EFFORT.fullmatch(model)
    return (match[1], match[2].lower()) if match else (model, None)


class Rule(Frozen):
    """A parameter, and the models and protocol for which it is refused, ignored or absent."""

    parameter: str
    models: str = ""
    protocol: Protocol | None = None
    unless_effort: str | None = None

    def covers(self, parameter: str, model: str, protocol: Protocol, effort: str | None) -> bool:
        return (
            self.parameter == parameter
            and self.protocol in (None, protocol)
            and (self.unless_effort is None or self.unless_effort != effort)
            and bool(re.search(self.models, bare_id(model), re.IGNORECASE))
        )


class Region(Frozen):
    host: str
    prices: str | None = None


class Vendor(Frozen):
    models: str
    urls: dict[Protocol, str]
    key_env: str
    prices: str
    ids: dict[Protocol, str] = {}
    count: list[Protocol] = []
    legacy_cap: bool = False
    refuses: list[Rule] = []
    ignores: list[Rule] = []
    regions: list[Region] = []
    listed: dict[str, Prices] = {}
    thinks: str | None = None
    aliases: str | None = None
    own_prompt: int = 0
    cache_tokens: int | None = None
    cache_repeats: int | None = None

    def region(self, host: str) -> Region | None:
        return next((region for region in self.regions if re.fullmatch(region.host, host)), None)

    def runs(self, host: str) -> bool:
        """Whether this host is one of the vendor's own."""
        return bool(self.region(host)) or host in (urlsplit(u).hostname for u in self.urls.values())

    def thinks_at_length(self, model: str) -> bool:
        return bool(self.thinks and re.search(self.thinks, bare_id(model), re.IGNORECASE))


class Host(Frozen):
    """A service that resells a vendor's models."""

    url: str
    words: str
    ids: str | None = None
    keys: list[str] = []
    lacks: list[Rule] = []


class _File(Frozen):
    as_of: date
    vendors: dict[str, Vendor]
    hosts: dict[str, Host]
    programs: dict[str, str]
    other_makers: dict[str, str]


@cache
def known() -> _File:
    """The contents of `vendors.yaml`."""
    return read_yaml(Path(__file__).with_suffix(".yaml"), _File)


def vendors() -> dict[str, Vendor]:
    return known().vendors


def vendor_of(model: str) -> str | None:
    """The vendor whose model this name is."""
    return next(
        (name for name, v in vendors().items() if re.search(v.models, model, re.IGNORECASE)), None
    )


def maker_of(model: str) -> str | None:
    """Whose model an id names, even behind a seller's prefix, and if we know no API of theirs."""
    patterns = {name: vendor.models for name, vendor in vendors().items()} | known().other_makers
    name = bare_id(model)
    tails = (name[word.start() :] for word in re.finditer(r"[^\W_]+", name, re.ASCII))
    found = (
        maker
        for tail in tails
        for maker, pattern in patterns.items()
        if re.match(pattern, tail, re.IGNORECASE)
    )
    return next(found, None)
