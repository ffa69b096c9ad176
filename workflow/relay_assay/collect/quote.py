"""What requests should cost, before they are sent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from relay_assay.collect.plan import Arm, Job
from relay_assay.collect.prefixes import content_of
from relay_assay.collect.state import ObservedOverhead
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.prices import Prices
from relay_assay.study.vendors import vendor_of
from relay_assay.wire.registry import asks_for_cache
from relay_assay.wire.types import Request, Usage

# A short answer, and some reasoning before it.
EXPECTED_OUTPUT, EXPECTED_REASONING = 40, 160
# Claude adds a system prompt of 286 to 675 tokens when any tool is declared.
EXPECTED_TOOL_TOKENS, WORST_TOOL_TOKENS = 150, 700
# Some vendors count even a tiny image as over a thousand tokens.
WORST_IMAGE_TOKENS = 1500
# Tokens: twice the largest hidden prompt seen in the field, and the most that most models write.
LARGEST_HIDDEN_PROMPT, LONGEST_REPLY = 128_000, 128_000
# A request in flight reserves this multiple of the overhead that its arm has shown.
MARGIN = 2
# `worst_input` allows a token for three bytes. No text, not even hex, has more than one a byte.
SAFE_RATIO = 3
# Tokens to expect at least, where an arm's replies so far are the guide.
SHORTEST_LIKELY_REPLY = 100


def _bytes(request: Request) -> int:
    return (request.envelope.size if request.envelope else 0) + len(content_of(request))


def worst_input(request: Request) -> int:
    tokens = 20 + _bytes(request) // 3 + (WORST_TOOL_TOKENS if request.tools_declared else 0)
    tokens += WORST_IMAGE_TOKENS if request.image else 0
    # A second turn sends the first reply back as input.
    return tokens + (request.max_output_tokens if request.call_output else 0)


def _expected_input(request: Request) -> int:
    return 8 + _bytes(request) // 4 + (EXPECTED_TOOL_TOKENS if request.tools_declared else 0)


def expected_usd(
    request: Request, prices: Prices, read: int = 0, written: int = 0, output: int | None = None
) -> float:
    """`read` and `written` are the bytes of the request that come from the cache, and go to it."""
    if request.clip:
        return prices.clip_cost(request.clip)
    tokens = _expected_input(request)
    reasoning = 0 if request.effort in (None, "none") else EXPECTED_REASONING
    output = min((output or EXPECTED_OUTPUT) + reasoning, request.max_output_tokens)
    usage = Usage(input=tokens, output=output, cache_read=read // 4, cache_write=written // 4)
    return 0.0 if request.count_only else prices.cost(usage) or 0.0


def worst_usd(request: Request, prices: Prices, overhead: ObservedOverhead) -> float:
    """The cost of the whole output cap, plus the largest overhead observed for this arm."""
    output = max(request.max_output_tokens, overhead.output)
    return _usd(request, prices, overhead, worst_input(request), output)


def likely_usd(request: Request, prices: Prices, overhead: ObservedOverhead, mean: int) -> float:
    """The cost of a reply with the arm's `mean` number of output tokens."""
    shortest = min(SHORTEST_LIKELY_REPLY, request.max_output_tokens)
    return _usd(
        request, prices, overhead, _expected_input(request), max(mean or overhead.output, shortest)
    )


def _usd(
    request: Request, prices: Prices, overhead: ObservedOverhead, base: int, output: int
) -> float:
    if request.count_only:
        return 0.0
    if request.clip:
        return prices.clip_cost(request.clip) * overhead.input_ratio
    tokens = max(base + overhead.extra_input, round(base * overhead.input_ratio))
    written = tokens if (prices.cache_write or 0) > prices.input else 0
    listed = prices.cost(Usage(input=tokens, cache_write=written, output=output)) or 0.0
    return listed + overhead.extra_usd


def usual_usd(request: Request, prices: Prices, overhead: ObservedOverhead) -> float:
    """The worst case with a safety margin."""
    wider = ObservedOverhead(
        extra_input=MARGIN * overhead.extra_input,
        input_ratio=max(MARGIN * overhead.input_ratio, SAFE_RATIO),
        output=MARGIN * overhead.output,
        extra_usd=MARGIN * overhead.extra_usd,
    )
    return worst_usd(request, prices, wider)


def upper_bound_usd(
    request: Request, prices: Prices, overhead: ObservedOverhead, tried: bool
) -> float:
    """The worst case with a huge hidden prompt and reply, unless the arm has shown otherwise.

    It has shown nothing until it has been `tried` with a request of this kind.
    """
    assumed = replace(
        overhead,
        extra_input=max(overhead.extra_input, 0 if tried else LARGEST_HIDDEN_PROMPT),
        output=max(overhead.output, 0 if tried and overhead.keeps_cap else LONGEST_REPLY),
    )
    return worst_usd(request, prices, assumed)


@dataclass(frozen=True)
class Quote:
    stage: str
    endpoint: str
    requests: int
    expected_usd: float
    # The worst case never counts on the cache, and neither does the spending cap.
    worst_usd: float
    # How much more to expect if the cache never hits.
    cache_saving_usd: float = 0.0


def _cache_use(endpoint: Endpoint, jobs: Iterable[Job]) -> Iterator[tuple[Request, int, int]]:
    """Each request, with the bytes that it should read from the cache and write to it.

    The first request with a prefix writes it. The worker makes the others wait for that one.
    """
    vendor, cached = vendor_of(endpoint.model), set[bytes]()
    for job in jobs:
        request, prefixes = job.probe.request, job.probe.prefixes
        if prefixes and asks_for_cache(endpoint.protocol, vendor, request):
            read = max((size for prefix, size in prefixes.items() if prefix in cached), default=0)
            cached.update(prefixes)
            yield request, read, max(prefixes.values()) - read
        else:
            yield request, 0, 0


def _only_after_a_failure(job: Job) -> bool:
    probe = job.probe
    return bool(probe.hold and probe.hold.aspects) or bool(probe.until and job.trial > 1)


def quote_for(stage: str, arm: Arm, jobs: Iterable[Job]) -> Quote:
    jobs, prices = list(jobs), arm.endpoint.prices
    likely = [job for job in jobs if not _only_after_a_failure(job)]
    expected = missed = 0.0
    for job, (request, read, new) in zip(likely, _cache_use(arm.endpoint, likely), strict=True):
        expected += expected_usd(request, prices, read, new, job.probe.expected_output)
        missed += expected_usd(request, prices, 0, read + new, job.probe.expected_output)
    return Quote(
        stage,
        "".join([arm.label, *(f": {j.probe.request.clip}" for j in jobs if j.probe.request.clip)]),
        len(jobs),
        expected,
        sum(worst_usd(job.probe.request, prices, ObservedOverhead()) for job in jobs),
        missed - expected,
    )
