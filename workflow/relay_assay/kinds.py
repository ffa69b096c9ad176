"""The kinds of model. The core is written for text, and a package can add another kind.

Such a package declares a `Kind` in its `__init__.py`: its protocols, its checks, and the parts of
the core that it replaces. The core never imports the package, but asks for a part by name:

    worker = endpoint.kind.part("worker", Worker)

A part is imported only then, so the Snakefile and `assay --help` can read this module at no cost.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from typing import Literal, cast

PACKAGES = ("relay_assay.video",)

# Each part has the same type as the default that is named beside it.
Part = Literal[
    "parse",  # wire.parsing.parse_text
    "base_url",  # study.relays.text_base_url
    "check_prices",  # study.relays.check_text_prices
    "official_endpoint",  # study.endpoints.official_endpoint
    "check_target",  # study.routes.check_text_target
    "worker",  # collect.worker.Worker
    "reply_cost",  # collect.responses.text_reply_cost
    "plan_target",  # campaign.planning.plan_text_target
    "quote_lines",  # campaign.quoting.text_quote_lines
    "quick_check",  # quick.text.TEXT
    "add_commands",  # cli.no_commands
]


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    name: str
    package: str = ""
    protocols: tuple[str, ...] = ()
    # Modules of the package's `checks` folder. They judge this kind's targets, and no other does.
    checks: tuple[str, ...] = ()
    # Where in the package each part is, as "module:name".
    parts: Mapping[Part, str] = field(default_factory=dict)
    # Why a study with such a target cannot be published as a bundle, if it cannot.
    why_no_bundle: str | None = None

    def part[T](self, name: Part, default: T) -> T:
        if name not in self.parts:
            return default
        return cast(T, _load(f"{self.package}.{self.parts[name]}"))


# Only text has question banks, panels, cells of replies and prices for input tokens.
TEXT = Kind(name="text")

_load = cache(resolve_name)


@cache
def added() -> tuple[Kind, ...]:
    """Every kind but text."""
    return tuple(import_module(package).KIND for package in PACKAGES)


@cache
def of(protocol: object) -> Kind:
    for kind in added():
        if protocol in kind.protocols:
            return kind
    return TEXT
