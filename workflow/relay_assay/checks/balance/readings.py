"""How far a relay's account dropped during a round, from the balance before and after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from relay_assay.collect.journal import Record
from relay_assay.collect.plan import Arm
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.messages import Message, say
from relay_assay.study.typed_balances import TypedBalance
from relay_assay.wire.balances import balance_url

# Exchange rates move, so a converted drop may be out by this share.
EXCHANGE_RATE_ERROR = 0.02
TOPPED_UP = say("The account was topped up during the round.")


class UnknownDrop(Exception):
    """The drop cannot be told, or says nothing of this round's requests."""

    def __init__(self, reason: Message) -> None:
        self.reason = reason


class Readings(NamedTuple):
    """One figure of an account, before and after, in the account's own currency."""

    figure: Literal["spent", "remaining"]
    before: float
    after: float
    # When each was read. Empty if the user typed them in.
    times: tuple[str, str] = ("", "")
    currency: str = "USD"
    exchange_rate: float = 1.0


@dataclass(frozen=True)
class Drop:
    usd: float
    # How far rounding and conversion could move it.
    uncertainty: float = 0.0
    # Nothing named the currency, so dollars were assumed.
    dollars_assumed: bool = False
    # The dollars that one unit of its currency was taken for.
    exchange_rate: float = 1.0
    # How far the remaining sum fell, where `usd` is from the sum that the key has spent.
    wallet_usd: float = 0.0
    # What it was worked out from, for each account.
    readings: tuple[Readings, ...] = ()


def typed_drop(typed: TypedBalance, cells: Sequence[Cell], data: RoundData) -> Drop:
    for cell in cells:
        _check_unshared(cell.arm, {cell.arm.key for cell in cells}, data)
    currency = typed.currency or cells[0].arm.endpoint.currency
    drop = in_dollars(typed.before - typed.after, typed.resolution, currency, data)
    return _with_readings(drop, Readings("remaining", typed.before, typed.after), currency)


def _with_readings(drop: Drop, readings: Readings, currency: str | None) -> Drop:
    unit = (currency or "USD").upper()
    return replace(
        drop, readings=(readings._replace(currency=unit, exchange_rate=drop.exchange_rate),)
    )


def in_dollars(amount: float, resolution: float, currency: str | None, data: RoundData) -> Drop:
    unit = (currency or "USD").upper()
    rate = {"USD": 1.0, **data.currencies}.get(unit)
    if rate is None:
        raise UnknownDrop(
            say("The balance is in {unit}: give its rate under currencies.", unit=unit)
        )
    if amount < 0:
        raise UnknownDrop(TOPPED_UP)
    uncertainty = resolution + (rate != 1) * amount * EXCHANGE_RATE_ERROR
    return Drop(amount * rate, uncertainty * rate, not currency, rate)


def endpoint_drop(cells: Sequence[Cell], runs: set[int], data: RoundData) -> Drop:
    drops = {}
    for arm in {cell.arm.account: cell.arm for cell in cells}.values():
        before, after = (_reading(arm, when, runs, data) for when in ("before", "after"))
        _check_unshared(arm, {cell.arm.key for cell in cells}, data)
        # Two keys that draw on one account show the same readings, and count once.
        drops[str((_figures(before), _figures(after)))] = _drop_of_readings(
            before, after, arm, data
        )
    parts = drops.values()
    return Drop(
        sum(drop.usd for drop in parts),
        sum(drop.uncertainty for drop in parts),
        any(drop.dollars_assumed for drop in parts),
        max(drop.exchange_rate for drop in parts),
        max(drop.wallet_usd for drop in parts),
        tuple(readings for drop in parts for readings in drop.readings),
    )


def drop_between(before: Record, after: Record, arm: Arm, data: RoundData) -> Drop:
    """From two `balance` records, between which only this arm was to spend."""
    _check_unshared(arm, {arm.key}, data)
    return _drop_of_readings(before, after, arm, data)


def _drop_of_readings(first: Record, second: Record, arm: Arm, data: RoundData) -> Drop:
    before, after = _figures(first), _figures(second)
    spent, remaining = (
        None if None in (before[figure], after[figure]) else after[figure] - before[figure]
        for figure in ("spent", "remaining")
    )
    if spent is not None:
        amount = spent
    elif remaining is not None:
        amount = -remaining
    else:
        raise UnknownDrop(say("The two readings show different figures."))
    # Where both figures are shown, a top-up makes the balance fall by less than was spent.
    if remaining is not None and -remaining < amount - 2 * after["resolution"] - 1e-6:
        raise UnknownDrop(TOPPED_UP)
    currency = arm.endpoint.currency or after["currency"]
    drop = in_dollars(amount, after["resolution"], currency, data)
    drop = replace(drop, wallet_usd=-(remaining or 0.0) * drop.exchange_rate)
    figure: Literal["spent", "remaining"] = "remaining" if spent is None else "spent"
    times = first.get("at", ""), second.get("at", "")
    return _with_readings(drop, Readings(figure, before[figure], after[figure], times), currency)


def _figures(record: Record) -> Record:
    if record["problem"]:
        raise UnknownDrop(say("The balance was not read: {why}", why=record["problem"]))
    reading: Record = record["reading"]
    return reading


def _reading(arm: Arm, when: str, runs: set[int], data: RoundData) -> Record:
    for record in data.readings[arm.account]:
        if record["when"] == when and record["sitting"] in runs:
            _figures(record)  # raises an error if it was not read
            return record
    raise UnknownDrop(say("The collection was interrupted before the balance was read."))


_site = cache(balance_url)


def _check_unshared(arm: Arm, counted: set[str], data: RoundData) -> None:
    """The drop is this relay's only if no arm but those counted could spend from its account."""
    own, reader = arm.endpoint, arm.endpoint.balance or "one-api"

    def readings_of(of: Arm) -> list[object]:
        return [record["reading"] for record in data.readings[of.account]]

    for other in data.neighbours(arm):
        same_key = other.endpoint.key_env == own.key_env
        if _site(reader, other.endpoint.base_url) == _site(reader, own.base_url):
            # Another key at this site has its own account only if its readings show that.
            shared = (
                same_key
                or not (readings_of(other) and readings_of(arm))
                or readings_of(other) == readings_of(arm)
            )
        else:
            shared = same_key and own.key_env is not None
        if shared and other.key not in counted:
            raise UnknownDrop(say("Another arm of this round may spend from the same account."))
