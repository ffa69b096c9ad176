"""Asking a relay for its own books. The requests are free, and go to no other host."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import httpx

from relay_assay.collect.keys import NO_KEY, further_headers, read_keys
from relay_assay.collect.redact import redactor_for
from relay_assay.collect.transport import client_for, exchange
from relay_assay.study.config import Limits
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.price_lists import PriceList, read_price_list
from relay_assay.wire import ledgers
from relay_assay.wire.balances import QUOTA_USD, Unreadable
from relay_assay.wire.ledgers import Charge
from relay_assay.wire.urls import service_root

# A full log is about 1 MB, and a large relay's price list a few.
_LIMITS = Limits(deadline_s=20, max_reply_mb=20)


@dataclass(frozen=True)
class Books:
    """What a relay shows of its accounts. None means that it does not show that part."""

    # As in the `balance` column of relays.csv.
    program: str | None = None
    unit_usd: float = QUOTA_USD
    price_list: PriceList | None = None
    # sub2api has no list of its own, and charges the key this multiple of the official prices.
    multiplier: float | None = None
    charges: list[Charge] | None = None
    # Why there is no log.
    problem: str = ""


class Unreachable(Unreadable):
    """The host did not answer, so its other pages need not be tried."""


@dataclass(frozen=True)
class Site:
    client: httpx.AsyncBaseTransport
    base_url: str
    key: str
    further_headers: Mapping[str, str]

    async def read[T](self, path: str, parse: Callable[[bytes], T], *, public: bool = False) -> T:
        headers = {} if public else {"authorization": f"Bearer {self.key}"}
        url = service_root(self.base_url) + path
        got = await exchange(self.client, url, headers | dict(self.further_headers), None, _LIMITS)
        if got.broke:
            raise Unreachable(got.broke.message)
        if got.status != 200:
            raise Unreadable(f"HTTP {got.status}")
        return parse(got.body)

    async def unit_usd(self) -> float:
        return await self.read(ledgers.STATUS_PATH, ledgers.read_unit, public=True)

    async def log(self, unit_usd: float) -> list[Charge]:
        """This counts against the relay's limit on reads. The public pages do not."""
        return await self.read(ledgers.LOG_PATH, lambda body: ledgers.read_log(body, unit_usd))


def read_books(endpoint: Endpoint) -> Books:
    return with_log(recognise(endpoint), endpoint)


def public_books(endpoint: Endpoint) -> Books:
    """The program, its money unit and its price list. No key is sent."""
    try:
        return _ask(endpoint.model_copy(update={"key_env": None}), _public_books)
    except Unreachable:
        return Books()


async def _public_books(site: Site) -> Books:
    books = Books()
    try:
        books = Books("one-api", await site.unit_usd())
    except Unreachable:
        raise
    except Unreadable:
        pass
    with suppress(Unreadable):
        parse = partial(read_price_list, unit_usd=books.unit_usd)
        listed = await site.read(ledgers.PRICING_PATH, parse, public=True)
        books = replace(books, program="new-api", price_list=listed)
    return books


def recognise(endpoint: Endpoint) -> Books:
    """All but the log."""

    async def read(site: Site) -> Books:
        if (books := await _public_books(site)).program:
            return books
        multiplier = await site.read(ledgers.SUB2API_BILLING_PATH, ledgers.read_multiplier)
        return Books("sub2api", multiplier=multiplier)

    try:
        return _ask(endpoint, read)
    except Unreadable:
        return Books()


def with_log(books: Books, endpoint: Endpoint) -> Books:
    """A new-api that hides its price list looks like one-api, until it shows its log."""
    if books.program not in ("new-api", "one-api"):
        return replace(books, problem="it was not recognised as new-api")
    try:
        charges = _ask(endpoint, lambda site: site.log(books.unit_usd))
    except Unreadable as error:
        return replace(
            books, problem=redactor_for(endpoint, read_keys([endpoint]))(str(error))[:200]
        )
    return replace(books, program="new-api", charges=charges)


def _ask[T](endpoint: Endpoint, read: Callable[[Site], Awaitable[T]]) -> T:
    keys = read_keys([endpoint])
    key, headers = keys.get(endpoint.key_env or "", NO_KEY), further_headers(endpoint, keys)

    async def connected() -> T:
        async with client_for(endpoint.base_url) as client:
            return await read(Site(client, endpoint.base_url, key, headers))

    return asyncio.run(connected())
