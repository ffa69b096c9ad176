"""Listed prices, in USD per million tokens or per request, and what a reply costs at them."""

from datetime import UTC, datetime
from typing import Any

from relay_assay.wire.types import Clip, Frozen, Reply, Usage

# Both vendors that sell a longer cache lifetime charge 2x the input price for it, against 1.25x.
LONG_WRITE_FACTOR = 1.6


class LongPrompt(Frozen):
    """If a prompt has more than `above` tokens, these factors apply to the whole request."""

    above: int
    input_factor: float
    output_factor: float


class Prices(Frozen):
    input: float
    output: float
    # None is "not listed": such tokens are priced as plain input.
    cache_read: float | None = None
    cache_write: float | None = None
    long_prompt: LongPrompt | None = None
    # USD for each request that is served, on top of its tokens.
    request: float = 0.0
    # USD for a second of video, by tier.
    per_second: dict[str, float] = {}

    @property
    def by_token(self) -> bool:
        return bool(self.input or self.output or self.cache_read or self.cache_write)

    def times(self, factor: float) -> "Prices":
        """With every price for text multiplied."""
        own = self.model_dump(include={"input", "output", "cache_read", "cache_write", "request"})
        # Rounding removes the noise of floating point, since users see these figures.
        scaled = {name: round(usd * factor, 10) for name, usd in own.items() if usd is not None}
        return self.model_copy(update=scaled)

    def with_cache_prices_like(self, other: "Prices") -> "Prices":
        """A cache price that is not listed gets the same ratio to the input price as in `other`."""
        scaled = other.times(self.input / other.input) if other.input else self
        missing = (name for name in ("cache_read", "cache_write") if getattr(self, name) is None)
        return self.model_copy(update={name: getattr(scaled, name) for name in missing})

    def cost_of(self, reply: Reply) -> float | None:
        """The reply's cost, or None if that depends on usage that is unknown or incomplete."""
        if not self.by_token:
            served = reply.failure is None or reply.raw_text or reply.usage.output
            return self.request if served or not self.request else None
        return None if "usage_partial" in reply.notes else self.cost(reply.usage)

    def clip_cost(
        self, clip: Clip, tokens: int | None = None, seconds: float | None = None
    ) -> float:
        """The cost of the clip as it was ordered, or of the usage where that is given."""
        per_million = self.output * clip.token_price_factor
        by_token = (clip.tokens if tokens is None else tokens) * per_million / 1e6
        by_second = (clip.seconds if seconds is None else seconds) * self.per_second.get(
            clip.tier, 0
        )
        return self.request + by_token + by_second

    def cost(self, usage: Usage) -> float | None:
        if not self.by_token:
            return self.request
        if usage.input is None or usage.output is None:
            return None
        read, write = usage.cache_read or 0, usage.cache_write or 0
        inputs = max(usage.input - read - write, 0) * self.input
        inputs += read * (self.input if self.cache_read is None else self.cache_read)
        if self.cache_write is None:
            inputs += write * self.input
        else:
            long = min(usage.cache_write_long or 0, write)
            inputs += (write - long + long * LONG_WRITE_FACTOR) * self.cache_write
        outputs = usage.output * self.output
        if self.long_prompt and usage.input > self.long_prompt.above:
            inputs *= self.long_prompt.input_factor
            outputs *= self.long_prompt.output_factor
        return (inputs + outputs) / 1e6 + self.request


def look_up(model: str, provider: str | None) -> Prices | None:
    """The vendor's list price today, from the data that genai-prices ships.

    If the price changes with the hour, this is the highest, so that the cap holds at any time.
    """
    import genai_prices  # slow to import, and most studies state their prices

    try:
        entry = genai_prices.calc_price(
            genai_prices.Usage(input_tokens=1), model, provider_id=provider
        ).model
    except LookupError:
        return None
    today = datetime.now(UTC)
    hourly = (_from_genai_prices(entry.get_prices(today.replace(hour=hour))) for hour in range(24))
    return max(filter(None, hourly), key=lambda prices: prices.output, default=None)


def _from_genai_prices(listed: object) -> Prices | None:
    """In genai-prices, a price is either a number, or an object with a `base` and `tiers`."""

    def base_price(name: str) -> float | None:
        price = getattr(listed, f"{name}_mtok", None)
        return None if price is None else float(getattr(price, "base", price))

    def first_tier(name: str) -> Any:
        tiers = getattr(getattr(listed, f"{name}_mtok", None), "tiers", None)
        return tiers[0] if tiers else None

    input_price, output_price = base_price("input"), base_price("output")
    if input_price is None or output_price is None:
        return None
    input_tier, output_tier = first_tier("input"), first_tier("output")
    long_prompt = None
    if input_tier and input_price and output_price:
        long_prompt = LongPrompt(
            above=input_tier.start,
            input_factor=float(input_tier.price) / input_price,
            output_factor=float(output_tier.price) / output_price if output_tier else 1.0,
        )
    return Prices(
        input=input_price,
        output=output_price,
        cache_read=base_price("cache_read"),
        cache_write=base_price("cache_write"),
        long_prompt=long_prompt,
    )
