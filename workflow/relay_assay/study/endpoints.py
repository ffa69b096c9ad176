"""An endpoint: where requests go, with which key, at what prices and under what rate limits."""

import ipaddress
import re
from urllib.parse import urlsplit

from relay_assay import kinds
from relay_assay.errors import AssayError
from relay_assay.study import prices
from relay_assay.study.config import Model
from relay_assay.study.prices import Prices
from relay_assay.study.vendors import Vendor, bare_id, vendor_of, vendors
from relay_assay.wire.types import Frozen, Protocol

_API_FOLDER = re.compile(r"|v\d\w*|api|anthropic|claude|codex|gemini|openai|responses")


class Endpoint(Frozen):
    base_url: str
    protocol: Protocol
    model: str
    key_env: str | None
    prices: Prices
    concurrency: int
    rpm: float | None = None
    balance: str | None = None
    currency: str | None = None
    # The lab simulates the replies, so they cost nothing.
    simulated: bool = False
    # Further headers, each with the variable that holds its value. The value is treated as a key.
    headers: dict[str, str] = {}
    # Send every request that generates as a stream, for an endpoint that takes no other.
    stream: bool = False
    # The header for the key, if not the protocol's own. Only `authorization` adds "Bearer".
    key_header: str | None = None

    @property
    def kind(self) -> kinds.Kind:
        return kinds.of(self.protocol)


class Unusable(AssayError):
    """A mistake with two messages: one for a study's files, one for the flags of `assay check`."""

    def __init__(self, in_config: str, in_flags: str) -> None:
        super().__init__(in_config, in_flags)
        self.in_config, self.in_flags = in_config, in_flags

    def __str__(self) -> str:
        return self.in_config


def completed(url: str) -> str:
    """Complete the base URL of a cloud service, where simply adding `/v1` would be wrong."""
    parts = urlsplit(url)
    if re.search(r"/openai/deployments/[^/]+$|/endpoints/openapi$", parts.path):
        return parts._replace(path=f"{parts.path}/chat/completions").geturl()
    if host_of(url).endswith(".openai.azure.com") and not parts.path:
        return parts._replace(path="/openai/v1").geturl()
    return url


def host_of(url: str) -> str:
    return "lab" if lab_name(url) else urlsplit(url).hostname or ""


def lab_name(url: str) -> str | None:
    return urlsplit(url).netloc if url.startswith("lab://") else None


def is_loopback(url: str) -> bool:
    host = host_of(url)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or lab_name(url) is not None


def seller_of(url: str) -> str:
    """The same for all the addresses of one seller: its host.

    On loopback, one machine plays many sellers. They differ by port, or as the lab's do, by the
    start of the path, unless that only names an API.
    """
    if not is_loopback(url):
        return host_of(url).removesuffix(".")
    parts = urlsplit(url)
    folder = parts.path.strip("/").partition("/")[0]
    return parts.netloc if _API_FOLDER.fullmatch(folder) else f"{parts.netloc}/{folder}"


def vendor_for(model: Model) -> Vendor | None:
    name = model.vendor or vendor_of(model.model)
    if name and name not in vendors():
        raise AssayError(f"vendor: '{name}' is not one of {', '.join(vendors())}")
    return vendors()[name] if name else None


def default_protocol(model: Model) -> Protocol:
    vendor = vendor_for(model)
    return model.protocol or (next(iter(vendor.urls)) if vendor else "chat")


def _listed_prices(model: Model) -> Prices | None:
    vendor = vendor_for(model)
    if vendor is None:
        return prices.look_up(model.model, None)
    name, region = bare_id(model.model), vendor.region(host_of(model.base_url or ""))
    providers = [region and region.prices, vendor.prices, *(r.prices for r in vendor.regions)]
    prices_by_provider = (prices.look_up(name, provider) for provider in providers if provider)
    return next(filter(None, prices_by_provider), vendor.listed.get(name))


def official_prices(model: Model) -> Prices | None:
    if model.input_price is not None and model.output_price is not None:
        listed: Prices | None = Prices(input=model.input_price, output=model.output_price)
    else:
        listed = _listed_prices(model)
    given = {
        "input": model.input_price,
        "output": model.output_price,
        "cache_read": model.cache_read_price,
        "cache_write": model.cache_write_price,
        "request": model.request_price,
    }
    return listed and listed.model_copy(update={k: v for k, v in given.items() if v is not None})


def official_endpoint(model: Model, protocol: Protocol | None = None) -> Endpoint:
    protocol = protocol or default_protocol(model)
    vendor = vendor_for(model)
    base_url, key_env = model.base_url, model.key_env
    if vendor and base_url is None:
        if protocol not in vendor.urls:
            cause = f"its vendor has no {protocol} endpoint that we know of"
            others = " or ".join(vendor.urls)
            raise Unusable(
                f"{cause}; use {others} for its relays, or give base_url",
                f"{model.model}: {cause}; give --protocol {others}, or --official",
            )
        base_url = vendor.urls[protocol]
    if base_url is None:
        raise Unusable("give base_url or vendor", f"give --official for {model.model}")
    # The vendor's usual key goes to the vendor's own hosts and to no other.
    if vendor and vendor.runs(host_of(base_url)):
        key_env = key_env or vendor.key_env
    listed = official_prices(model)
    if listed is None:
        raise AssayError(f"no price is known for {model.model}; give input_price and output_price")
    return Endpoint(
        base_url=completed(base_url),
        protocol=protocol,
        model=model.model,
        key_env=key_env,
        prices=listed,
        concurrency=model.concurrency,
        rpm=model.rpm,
        headers=model.headers,
        stream=model.stream,
        key_header=model.key_header,
    )
