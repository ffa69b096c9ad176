"""From the options of `assay compare` and the user's provider files to a check request for each.

It buys nothing, and sends no key.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from relay_assay.collect.keys import provide_key, read_keys
from relay_assay.collect.plan import digest
from relay_assay.errors import AssayError
from relay_assay.messages import Message, say
from relay_assay.quick.choose_kind import kind_for_options, require_text
from relay_assay.quick.comparison_plan import ComparisonPlan, as_comparison
from relay_assay.quick.from_options import request_from_options, with_listed_prices
from relay_assay.quick.official import official_model
from relay_assay.quick.options import CheckOptions
from relay_assay.quick.prices import PRICE_COLUMNS, price_cells
from relay_assay.quick.providers import Provider, read_providers
from relay_assay.quick.providers.choosing import choose
from relay_assay.quick.request import CheckRequest
from relay_assay.quick.text_request import hinted_first
from relay_assay.quick.validation import NoPrices
from relay_assay.study.endpoints import (
    Unusable,
    host_of,
    is_loopback,
    lab_name,
    official_prices,
    vendor_for,
)
from relay_assay.study.relays import CONTROL, OFFICIAL, Relay
from relay_assay.study.routes import check_routes

# A shorter key could appear in an address by chance.
SHORTEST_RECOGNISABLE_KEY = 8


def comparison_from_providers(
    files: Sequence[Path], options: CheckOptions, only: Sequence[str] = ()
) -> ComparisonPlan:
    listed = read_providers(files, options.model)
    vendor_logins = [provider.name for provider in listed if _is_vendor_login(provider)]
    providers = _distinct([provider for provider in listed if not _is_vendor_login(provider)])
    if not providers:
        raise AssayError("auth.json lists no provider; give Codex's config.toml as well")

    chosen, notes = choose(providers, options.model, only)
    if not chosen:
        raise AssayError("\n  ".join(["no provider can be checked.", *map(str, notes)]))
    if vendor_logins and not only:
        names = ", ".join(vendor_logins)
        notes.insert(0, say("Left out, as they have no address: {names}.", names=names))

    # A key's owner is sought among all the providers, whichever of them are compared.
    template = _template(options, chosen, {_key(provider) for provider in providers} - {""})
    template = replace(template, notes=[*template.notes, *notes])

    requests = []
    skipped = {}
    for provider in chosen:
        problem = provider.problem or _key_problem(provider, providers)
        result = problem or _request_for(provider, template, options)
        if isinstance(result, Message):
            skipped[provider.name] = result
        else:
            requests.append(result)

    prices_assumed = any(request.unpriced for request in requests)
    plan = ComparisonPlan([as_comparison(request, prices_assumed) for request in requests], skipped)
    # A --header would be sent to every provider, so this refuses it unless they share a host.
    combined = plan.combined()
    check_routes(combined.config, combined.relays)
    return plan


def _is_vendor_login(provider: Provider) -> bool:
    return not (provider.url or provider.problem)


def _key(provider: Provider) -> str:
    return provider.key or os.environ.get(provider.key_env, "").strip()


def _own_prices(provider: Provider) -> dict[str, float]:
    prices = {column: provider.cells.get(column) for column in PRICE_COLUMNS}
    return {column: price for column, price in prices.items() if price is not None}


def _distinct(providers: Sequence[Provider]) -> list[Provider]:
    """Drops duplicates, which would count twice in a majority, and gives each a unique name."""
    kept: dict[tuple[str, ...], Provider] = {}
    taken = {OFFICIAL, CONTROL}
    for provider in providers:
        identity = _identity(provider)
        if identity not in kept:
            name = _unique_name(provider.name, taken)
            taken.add(name.casefold())
            kept[identity] = replace(provider, name=name, listed_as=provider.name)
    return list(kept.values())


def _identity(provider: Provider) -> tuple[str, ...]:
    key = _key(provider)
    protocol = provider.cells.get("protocol") or ""
    # Entries with no key cannot be known to be the same account, unless they have the same name.
    sold = provider.other_model or "".join(provider.ids[:1])
    return provider.url.rstrip("/"), key, sold, protocol if key else provider.name


def _unique_name(wanted: str, taken: set[str]) -> str:
    """A name that is safe in relays.csv, where some first characters mean a comment or formula."""
    words = "".join(char if char.isprintable() else " " for char in wanted).split()
    stem = " ".join(words).lstrip("#＃/=+-@ ")[:70].strip() or "unnamed"
    name = stem
    number = 1
    while name.casefold() in taken:
        number += 1
        name = f"{stem} ({number})"
    return name


def _template(options: CheckOptions, providers: Sequence[Provider], keys: set[str]) -> CheckRequest:
    """What the options decide for every provider.

    Its relay is a placeholder that is never called. It only holds the default prices.
    """
    require_text(kind_for_options(options))
    options = replace(options, url="https://provider.invalid", key_env="ASSAY_PROVIDER_KEY")
    options = _with_fallback_prices(options, providers)
    try:
        template = request_from_options(options)
    except NoPrices:
        if (priced := _with_other_prices(options, providers)) is None:
            raise
        options, template = priced, request_from_options(priced)

    # Many people keep a relay's key in the vendor's variable. It must not be sent to the vendor.
    vendor = vendor_for(template.model)
    if vendor and os.environ.get(vendor.key_env, "").strip() in keys:
        return request_from_options(replace(options, key_env=vendor.key_env))
    return template


def _with_fallback_prices(options: CheckOptions, providers: Sequence[Provider]) -> CheckOptions:
    """If every provider has its own prices, the user need not give any.

    The highest are then used as the official prices, if those are not known.
    """
    own = [_own_prices(provider) for provider in providers if not provider.problem]
    by_token = [prices for prices in own if {"input_price", "output_price"} <= prices.keys()]
    given = options.input_price is not None or options.output_price is not None
    if given or not by_token or not all(own):
        return options
    highest = max(by_token, key=lambda prices: (prices["output_price"], prices["input_price"]))
    return replace(
        options, input_price=highest["input_price"], output_price=highest["output_price"]
    )


def _with_other_prices(options: CheckOptions, providers: Sequence[Provider]) -> CheckOptions | None:
    """The providers' multipliers will do for the balance check, and a public list for the quote."""
    official = official_model(options).prices
    if official and any(provider.price_multiple for provider in providers):
        return replace(options, input_price=official.input, output_price=official.output)
    for provider in (p for p in providers if not (p.problem or _key_problem(p, providers))):
        with suppress(AssayError):
            asked = replace(options, url=provider.url, model=provider.ids[0], header=())
            if priced := with_listed_prices(asked):
                return replace(priced, url=options.url, model=options.model, header=options.header)
    return None


def _key_problem(provider: Provider, providers: Sequence[Provider]) -> Message | None:
    if provider.key:
        return None
    variable = provider.key_env
    if not variable:
        return say("Its file has no key for it.")
    if not _key(provider):
        # What was given as a variable's name may be the key itself, which must not be shown.
        if re.fullmatch(r"[A-Z\d_]*(KEY|TOKEN)(_[A-Z\d]{1,2})?", variable):
            return say("Its key is missing: set {variable}.", variable=variable)
        return say("Its key is not in the environment.")
    hosts = {
        _host(other.url)
        for other in providers
        if other.key_env == variable and not other.key and "://" in other.url
    }
    if len(hosts) > 1:
        return say("Another host uses the same key variable, so the key's owner is not known.")
    return None


def _host(url: str) -> str:
    try:
        return "loopback" if is_loopback(url) else host_of(url)
    except ValueError:
        return ""


def _variable_for(provider: Provider, secret: str, header: str = "") -> str:
    """Keeps a secret from a file in memory, under a variable name that the study can store.

    The name depends on the address, so a resumed study cannot send the secret to another one.
    """
    word = re.sub(r"[^A-Z0-9]+", "_", provider.name.upper())[:20].strip("_")
    fingerprint = digest([provider.name, provider.url, header])[:6].upper()
    variable = "_".join(filter(None, ["KEY", word, fingerprint]))
    provide_key(variable, secret, provider.url)
    return variable


def _request_for(
    provider: Provider, template: CheckRequest, options: CheckOptions
) -> CheckRequest | Message:
    """The provider's request, or the reason why it cannot be checked."""
    key = _key(provider)
    if lab_name(provider.url) or (len(key) >= SHORTEST_RECOGNISABLE_KEY and key in provider.url):
        return say("Its address must start with https://, and must not contain its key.")

    stated = options.protocol or provider.cells.get("protocol")
    allowed = [protocol for protocol in template.protocols if not stated or protocol == stated]
    if not allowed:
        names = ", ".join(template.protocols)
        return say("Its protocol is not one of {protocols}.", protocols=names)
    protocols = hinted_first(allowed, provider.url)

    cells = _relay_cells(provider, template, options) | {"protocol": protocols[0]}
    try:
        relay = Relay.model_validate(cells)
        request = replace(template, relay=relay, protocols=protocols, fallback_ids=provider.ids[1:])
        given = _given(provider, template, options)
        request = replace(request, given=given, unpriced=given.isdisjoint(PRICE_COLUMNS))
        request = request.with_protocol(protocols[0])
        check_routes(request.config, [relay])
        read_keys([relay.endpoint])
    except ValidationError as error:
        first = error.errors()[0]
        field = next(iter(first["loc"]), "row")
        cause = first["msg"].removeprefix("Value error, ")
        return say("Its {field} cannot be used: {cause}.", field=field, cause=cause)
    except AssayError as error:
        cause = error.in_flags if isinstance(error, Unusable) else str(error)
        return say("It cannot be checked: {cause}.", cause=cause)
    return request


def _given(provider: Provider, template: CheckRequest, options: CheckOptions) -> frozenset[str]:
    """A provider's own prices replace the options', and a multiplier gives all of them."""
    has_base = template.model.input_price is None or options.prices
    multiplied = PRICE_COLUMNS if provider.price_multiple and has_base else ()
    own = _own_prices(provider) or multiplied or options.prices
    return frozenset(own) | (options.given - PRICE_COLUMNS.keys())


def _relay_cells(
    provider: Provider, template: CheckRequest, options: CheckOptions
) -> dict[str, Any]:
    """The provider's row of relays.csv. The options fill in what its file leaves out."""
    cells = {column: value for column, value in provider.cells.items() if value not in (None, "")}
    if not _own_prices(provider):
        cells |= _default_prices(provider, template)
    headers = [cells.get("headers", ""), *options.header]
    for name, value in provider.headers.items():
        headers.append(f"{name}={_variable_for(provider, value, header=name)}")
    return cells | {
        "relay": provider.name,
        "target": template.relay.target,
        "base_url": provider.url,
        "model": provider.ids[0],
        "key_env": _variable_for(provider, provider.key) if provider.key else provider.key_env,
        "headers": " ".join(headers),
        "balance": cells.get("balance") or options.balance,
    }


def _default_prices(provider: Provider, template: CheckRequest) -> dict[str, float]:
    if provider.price_multiple and (official := official_prices(template.model)):
        return {
            column: provider.price_multiple * usd for column, usd in price_cells(official).items()
        }
    return price_cells(template.relay.endpoint.prices)
