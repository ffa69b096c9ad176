"""A relay's listed price and its true cost, both as multiples of the official price.

True cost is what one request with a given mix of tokens would take from the account. It is the
product of four factors: the listed price, the token surplus, lost caching, and the deduction.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from math import prod
from typing import Annotated, NamedTuple

import pandas as pd

from relay_assay.analyse.arms import ARMS, ArmRow, price_ratios
from relay_assay.analyse.standing.history import MONTH, OFFERS, History, RelayName
from relay_assay.checks import cache
from relay_assay.checks.balance import DEDUCTIONS
from relay_assay.judging.findings import CONCLUSIVE, FINDINGS
from relay_assay.judging.tables import SHARE, Row, Table, where
from relay_assay.study.prices import Prices
from relay_assay.study.token_mix import TokenMix
from relay_assay.wire.types import Usage

# A price index under this is marked as low.
LOW_INDEX = 0.5
TIMES_OFFICIAL = "times the official price"
_OFFER = ["relay", "target"]

PriceIndex = Annotated[
    float | None,
    "Its listed price over the official price, as a geometric mean over its targets.",
    TIMES_OFFICIAL,
]
LowPrice = Annotated[bool, f"Whether the price index is under {LOW_INDEX}."]
Surplus = Annotated[float | None, "How much extra input tokens add to the reported usage.", SHARE]
Deduction = Annotated[
    float | None, "How much more was deducted from the account than the reported usage.", SHARE
]
TrueCost = Annotated[
    float | None,
    "`mix_price`, raised by `mix_surplus`, `lost_cache` and `deduction`; empty if surplus was not"
    " measured.",
    TIMES_OFFICIAL,
]
MixPrice = Annotated[float | None, "Its listed price for the token mix.", TIMES_OFFICIAL]
MixSurplus = Annotated[float | None, "How much extra input tokens add for the token mix.", SHARE]
LostCache = Annotated[
    float | None, "How much missed cache reads add; empty if the cache was not measured.", SHARE
]
CachePrices = Annotated[
    float | None,
    "How much its listed cache prices add, against the official discount. `mix_price` includes it.",
    SHARE,
]


class CostRow(Row):
    """Each relay's costs. They are written as part of `standings`."""

    relay: RelayName
    price_index: PriceIndex
    low_price: LowPrice
    surplus: Surplus
    deduction: Deduction
    true_cost: TrueCost
    mix_price: MixPrice
    mix_surplus: MixSurplus
    lost_cache: LostCache
    cache_prices: CachePrices


class MixRow(Row):
    """The request for which true cost is worked out."""

    input: Annotated[float, "Input that does not touch the cache.", "tokens"]
    cache_read: Annotated[float, "Input that a working cache would give.", "tokens"]
    cache_write: Annotated[float, "Input that is written to the cache.", "tokens"]
    output: Annotated[float, "Output.", "tokens"]


TOKEN_MIX = Table("token_mix", MixRow)


class Measured(NamedTuple):
    """What some rounds show of one relay and target. None is not measured."""

    # The reported usage, divided by the usage at the official API's token counts.
    surplus_ratio: float | None = None
    # These three are means of the columns of `arms`.
    surplus_fixed: float | None = None
    surplus_rate: float | None = None
    cache_kept: float | None = None
    writes_cache: bool = False

    def updated(self, later: "Measured") -> "Measured":
        known = {name: value for name, value in later._asdict().items() if value is not None}
        return self._replace(**known | {"writes_cache": self.writes_cache or later.writes_cache})


class Bill(NamedTuple):
    """What was deducted for one target, compared with the usage that was reported."""

    # The share of the token surplus that was reported, but not charged.
    surplus_waived: float
    # What was deducted, divided by the usage without that part.
    ratio: float


class Factors(NamedTuple):
    """Their product is the true cost. One that is None was not measured, and counts as 1."""

    price: float | None
    surplus: float | None
    lost_cache: float | None
    deduction: float | None
    # This is a part of `price`, and not a further factor.
    cache_prices: float | None

    @property
    def true_cost(self) -> float | None:
        if self.price is None or self.surplus is None:
            return None
        factors = self.price, self.surplus, self.lost_cache, self.deduction
        return prod(factor for factor in factors if factor is not None)


def cost_rows(history: History) -> Iterator[CostRow]:
    offers = where(history.offers, role="relay")
    month = history.frame(ARMS, MONTH)
    measured, bills = _measured(history, month, _OFFER), _bills(history, month, _OFFER)
    surplus = surplus_shares(history)
    indexes, factors = defaultdict(list), defaultdict(list)
    for offer, ratio in zip(OFFERS.rows(offers), price_ratios(offers), strict=True):
        key = offer.relay, offer.target
        found, bill = measured.get(key, Measured()), bills.get(key)
        indexes[offer.relay].append(None if pd.isna(ratio) else ratio)
        factors[offer.relay].append(_factors(offer, found, bill, history.mix))

    for relay in sorted(factors):
        index = _mean(indexes[relay])
        mean = Factors(*map(_mean, zip(*factors[relay], strict=True)))
        yield CostRow(
            relay=relay,
            price_index=index,
            low_price=index is not None and round(index, 9) < LOW_INDEX,
            surplus=surplus.get(relay),
            deduction=_added(mean.deduction),
            true_cost=mean.true_cost,
            mix_price=mean.price,
            mix_surplus=_added(mean.surplus),
            lost_cache=_added(mean.lost_cache),
            cache_prices=_added(mean.cache_prices),
        )


def by_period(history: History) -> Iterator[tuple[str, str, int, float]]:
    """Each relay, target and period, with its true cost at the period's last prices.

    Only like is compared with like. What a period did not measure keeps its last value, and the
    series begins when all that its last period knows has been measured.
    """
    arms = where(history.frame(ARMS), role="relay")
    arms, by = arms.assign(period=arms["round"].map(history.periods)), [*_OFFER, "period"]
    measured, bills = _measured(history, arms, by), _bills(history, arms, by)
    series = defaultdict(list)
    for offer in ARMS.rows(arms.query("delivered > 0").drop_duplicates(by, keep="last")):
        series[offer.relay, offer.target].append(offer)

    for offers in series.values():
        found, bill, points = Measured(), None, []
        for offer in offers:
            key = offer.relay, offer.target, history.periods[offer.round]
            found, bill = found.updated(measured.get(key, Measured())), bills.get(key, bill)
            cost = _factors(offer, found, bill, history.mix).true_cost
            points.append(((*found, bill).count(None), key, cost))
        for unmeasured, key, cost in points:
            if unmeasured == points[-1][0] and cost is not None:
                yield *key, cost


def _mean(ratios: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    if not known:
        return None
    return float(prod(known) ** (1 / len(known)))


def _added(factor: float | None) -> float | None:
    return None if factor is None else round(factor - 1, 12)


# The four factors of one relay and target


def _factors(offer: ArmRow, found: Measured, bill: Bill | None, mix: TokenMix) -> Factors:
    price, lost_cache, cache_prices, surplus = None, None, None, found.surplus_ratio
    relay, official = _listed_prices(offer)
    if relay and official and (official_usd := _usd(official, mix)):
        listed_usd = _usd(relay, mix)
        price = listed_usd / official_usd
        unlisted = replace(offer, cache_read_price=None, cache_write_price=None)
        if (discounted := _listed_prices(unlisted)[0]) and (usd := _usd(discounted, mix)):
            cache_prices = listed_usd / usd
        served = _with_lost_cache(mix, found)
        if listed_usd and found.cache_kept is not None:
            lost_cache = _usd(relay, served) / listed_usd
        # Short prompts cannot tell a fixed surplus from a multiplier. Then the share that was
        # measured stands, which errs high for a fixed one.
        if listed_usd and found.surplus_rate is not None and surplus is not None:
            extra = (found.surplus_fixed or 0.0) / mix.prompt + found.surplus_rate
            surplus = _usd(relay, served, 1 + max(extra, 0.0)) / _usd(relay, served)

    deduction = None
    if bill:
        deduction = bill.ratio * (1 - bill.surplus_waived * (1 - 1 / (surplus or 1.0)))
    return Factors(price, surplus, lost_cache, deduction, cache_prices)


def _listed_prices(offer: ArmRow) -> tuple[Prices | None, Prices | None]:
    """The relay's and the official prices. An unlisted cache price has the official discount."""
    if offer.input_price is None or offer.output_price is None:
        return None, None
    if not offer.official_input_price or offer.official_output_price is None:
        return None, None
    official = Prices(
        input=offer.official_input_price,
        output=offer.official_output_price,
        cache_read=offer.official_cache_read_price,
        cache_write=offer.official_cache_write_price,
    )
    scale = offer.input_price / official.input

    def listed_or_scaled(listed: float | None, official_price: float | None) -> float | None:
        return listed if listed is not None or official_price is None else official_price * scale

    relay = Prices(
        input=offer.input_price,
        output=offer.output_price,
        cache_read=listed_or_scaled(offer.cache_read_price, official.cache_read),
        cache_write=listed_or_scaled(offer.cache_write_price, official.cache_write),
        request=offer.request_price or 0.0,
    )
    return relay, official


def _with_lost_cache(mix: TokenMix, found: Measured) -> TokenMix:
    """Tokens that are not read are written again, or are plain input if the relay writes none."""
    if found.cache_kept is None or found.cache_kept >= 1:
        return mix
    read = mix.cache_read * found.cache_kept
    rest = mix.cache_write + mix.cache_read - read
    written = rest if found.writes_cache else 0.0
    return TokenMix(
        input=mix.input + rest - written, cache_read=read, cache_write=written, output=mix.output
    )


def _usd(prices: Prices, mix: TokenMix, input_factor: float = 1.0) -> float:
    usage = Usage(
        input=round(mix.prompt * input_factor),
        cache_read=round(mix.cache_read * input_factor),
        cache_write=round(mix.cache_write * input_factor),
        output=round(mix.output),
    )
    return prices.cost(usage) or 0.0


# The measurements in some rows of `arms`, for each value of the columns `by`


def surplus_shares(history: History) -> dict[str, float]:
    """By relay, how much extra input tokens added to the usage of the study's own requests."""
    return dict((_surplus_ratios(history.frame(ARMS, MONTH), ["relay"]) - 1).dropna())


def _surplus_ratios(arms: pd.DataFrame, by: list[str]) -> pd.Series:
    is_priced = arms["input_price"].notna() & arms["surplus_usd"].notna()
    sums = arms[[*by, "usage_usd", "surplus_usd"]][is_priced].groupby(by).sum()
    without_surplus = sums["usage_usd"] - sums["surplus_usd"].clip(0)
    return sums["usage_usd"] / without_surplus.where(without_surplus > 0)


def _measured(history: History, arms: pd.DataFrame, by: list[str]) -> dict[Hashable, Measured]:
    cell, means = ["round", *_OFFER], ["surplus_fixed", "surplus_rate", "cache_kept"]
    ratios = _surplus_ratios(arms, by)
    hits = where(history.tables[cache.ASPECTS][[*cell, "aspect", "verdict"]], aspect=cache.HITS)
    arms = arms[["round", *by, *means, "writes_cache"]].merge(hits, how="left", on=cell)
    # An honest cache misses now and then, so a loss counts only in a round that flagged it.
    kept = arms["cache_kept"].where(arms["verdict"].isin(["differs"]))
    groups = arms.assign(cache_kept=kept.mask(arms["verdict"].isin(["same"]), 1.0)).groupby(by)
    found = groups[means].mean()
    found["writes_cache"] = groups["writes_cache"].any()
    found["surplus_ratio"] = ratios
    plain = found.astype(object).where(found.notna(), None)
    return {key: Measured(**row) for key, row in plain.to_dict("index").items()}


def _bills(history: History, arms: pd.DataFrame, by: list[str]) -> dict[Hashable, Bill]:
    """Over the rounds in which `balance` passed or flagged.

    If less was deducted than the usage, the likely reason is a surplus that was not charged.
    """
    statuses = history.tables[FINDINGS][["round", "relay", "check", "status"]]
    findings = where(statuses, check="balance")
    conclusive = findings.loc[findings["status"].isin(CONCLUSIVE), ["round", "relay"]]
    surpluses = arms[["round", *by, "surplus_usd"]]
    bills = history.tables[DEDUCTIONS].merge(conclusive).merge(surpluses)
    sums = bills.groupby(by)[["usage_usd", "surplus_usd", "deducted_usd"]].sum()
    found = {}
    for key, usage, surplus, deducted in sums.itertuples():
        waived_usd = max(min(usage - deducted, surplus), 0.0)
        if usage > waived_usd:
            share = waived_usd / surplus if waived_usd else 0.0
            found[key] = Bill(share, deducted / (usage - waived_usd))
    return found
