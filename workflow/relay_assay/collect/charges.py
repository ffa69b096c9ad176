"""What one reply counts against the cap, and what it shows about its arm's overhead."""

from dataclasses import replace

from relay_assay.collect.quote import LONGEST_REPLY, MARGIN, SAFE_RATIO, worst_input, worst_usd
from relay_assay.collect.state import ObservedOverhead
from relay_assay.study.prices import Prices
from relay_assay.wire.types import Reply, Request, Usage

# No model reads so much more than it was sent, or writes so much, for one request.
IMPOSSIBLE_EXTRA_INPUT, IMPOSSIBLE_OUTPUT = 2_000_000, 1_000_000
# If a request fails sooner than this with nothing received, the model had no time to write much.
LONG_ENOUGH_S = 20
# Some servers count the token that ends a reply on top of the output cap.
END_TOKENS = 1


def _received(reply: Reply) -> str:
    calls = (call.arguments for call in reply.calls)
    return "".join([reply.thinking, reply.raw_text, reply.refusal, *calls])


def _size(reply: Reply) -> int:
    return len(_received(reply).encode())


def _billable(reply: Reply) -> Usage:
    """Tokens that only the total shows may be billed too, and at worst as output."""
    usage = reply.usage
    return (
        replace(usage, output=(usage.output or 0) + usage.unexplained)
        if usage.unexplained
        else usage
    )


def _is_counted(request: Request, reply: Reply) -> bool:
    """Whether the reply has a whole count of its output, which its text does not belie."""
    count = _billable(reply).output
    if count is None or "usage_partial" in reply.notes:
        return False
    return _size(reply) // 6 <= max(count, MARGIN * request.max_output_tokens)


def output_tokens(request: Request, reply: Reply) -> int:
    """The reply's own count, or else a token for every three bytes of its text."""
    count = _billable(reply).output or 0
    return count if _is_counted(request, reply) else max(count, _size(reply) // 3)


def impossible_figure(request: Request, prices: Prices, reply: Reply) -> str | None:
    """Describes a figure in the reply that cannot be true, if there is one."""
    most = Usage(input=10 * worst_input(request) + IMPOSSIBLE_EXTRA_INPUT, output=IMPOSSIBLE_OUTPUT)
    for side in ("input", "output"):
        if (count := getattr(_billable(reply), side) or 0) > getattr(most, side):
            return f"{count:,} {side} tokens"
    # The minimum of $100 is for a relay whose listed prices are almost zero.
    if (reply.stated_cost or 0.0) > max(prices.cost(most) or 0.0, 100):
        return f"a cost of ${reply.stated_cost:,.2f}"
    return None


def without_figures(reply: Reply) -> Reply:
    return replace(reply, usage=Usage(), stated_cost=None)


def is_bare_failure(reply: Reply) -> bool:
    """Whether it failed with no text, count or cost from which to tell what it was billed."""
    return bool(reply.failure) and not (_size(reply) or reply.usage != Usage() or reply.stated_cost)


def broke_off(reply: Reply, seconds: float) -> bool:
    """Whether the model may have written more, and billed it, after we stopped receiving."""
    has_count = reply.usage.output is not None and "usage_partial" not in reply.notes
    if reply.outcome not in ("error", "unconfirmed") or has_count:
        return False
    gave_up = reply.failure is not None and reply.failure.kind in ("timeout", "limit")
    return gave_up or reply.streamed or bool(_size(reply)) or seconds >= LONG_ENOUGH_S


def updated_overhead(
    overhead: ObservedOverhead, request: Request, prices: Prices, reply: Reply
) -> ObservedOverhead:
    usage, base, cap = _billable(reply), worst_input(request), request.max_output_tokens
    used, keeps_cap = usage.input or 0, overhead.keeps_cap
    # An arm that thinks a few tokens past the output cap may as well think thousands.
    if ran_over := (usage.output or 0) > cap + END_TOKENS or _size(reply) // 6 > MARGIN * cap:
        keeps_cap = False
    elif keeps_cap is None and (reply.finish == "length" or usage.output == cap):
        keeps_cap = True
    unlisted = (reply.stated_cost or 0.0) - (prices.cost(usage) or 0.0)
    return ObservedOverhead(
        keeps_cap=keeps_cap,
        extra_input=max(overhead.extra_input, used - base),
        # On a short prompt, a fixed number of extra tokens would look like a huge ratio.
        input_ratio=max(overhead.input_ratio, round(used / base, 2) if base > 2000 else 1.0),
        output=max(overhead.output, output_tokens(request, reply) if ran_over else 0),
        extra_usd=max(overhead.extra_usd, round(unlisted, 6)),
    )


def cost(
    overhead: ObservedOverhead, request: Request, prices: Prices, reply: Reply, counts_input: bool
) -> float:
    """USD to count for a reply that may have been billed. `overhead` already includes it.

    `counts_input` says whether the arm has ever shown how many tokens such a request has.
    """
    output = output_tokens(request, reply)
    if prices.cost_of(reply) is None:
        ratio = max(overhead.input_ratio, 1 if counts_input else SAFE_RATIO)
        assumed = replace(overhead, input_ratio=ratio, output=max(overhead.output, output))
        return max(worst_usd(request, prices, assumed), reply.stated_cost or 0.0)
    listed = prices.cost(replace(reply.usage, output=output)) or 0.0
    # LiteLLM, for one, states no cost on a stream.
    stated = listed + overhead.extra_usd if reply.stated_cost is None else reply.stated_cost
    return max(listed, stated)


def most_usd(
    overhead: ObservedOverhead, request: Request, prices: Prices, reply: Reply, unseen_end: bool
) -> float:
    """The most that a reply without a count can cost if its arm ignores the output cap."""
    if _is_counted(request, reply):
        return 0.0
    output = LONGEST_REPLY if unseen_end else min(_size(reply), LONGEST_REPLY)
    return worst_usd(request, prices, replace(overhead, output=output))
