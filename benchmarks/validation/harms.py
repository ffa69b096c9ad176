"""The default `assay check` on harms that relays' users have reported, and on honest relays.

A harm is found if the check flags its concern. To run only some of the relays, set HARMS to words
from their names, as in HARMS=stream,honest.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from validation import claims, lab, rewrites
from validation.engine import Bench, Claim, Observation
from validation.probes import fault
from validation.rewrites import Rewriter, changed, scaled

RUNS = 5
GRAVE = {"model", "money", "safety"}
FOUND = Claim("flagged under the right concern")
MISFILED = Claim("also flagged on another of model, money and safety")
REPLIES_ALARM = claims.at_most(0.011, "replies: an honest relay is flagged")
NOT_CONSISTENT = Claim("an honest relay is not called consistent")
# These two are no rates, so they are printed apart.
USD, REQUESTS = Claim("USD"), Claim("requests to the relay")


class Relay(NamedTuple):
    # None if it is honest.
    concern: str | None
    rewriter: Rewriter = Rewriter()
    faults: Sequence[dict[str, Any]] = ()
    protocol: str = "chat"
    flags: Sequence[str] = ()
    # Words that a flag must have, where the harm is easy to describe wrongly.
    says: str = ""
    # With peers, `assay compare` checks it beside so many honest relays, and has no official key.
    peers: int = 0


def _in_streams(rewrite: rewrites.Rewrite, share: float = 1.0) -> Rewriter:
    return Rewriter(rewrite, share=share, streams=True)


_PRIORITY = changed(service_tier=lambda _: "priority")
_COMPLETED = changed(finish_reason=lambda reason: "stop" if reason == "length" else reason)
_XHIGH = {"reasoning_effort": "xhigh"}

REPORTED = {
    "input doubled in streams": Relay("money", _in_streams(scaled("prompt", 2))),
    "streamed call sent twice": Relay(
        "compatibility", _in_streams(rewrites.call_sent_twice), says="twice"
    ),
    "blank deltas dropped": Relay(
        "compatibility", _in_streams(rewrites.blank_deltas_dropped), says="white space"
    ),
    "20% of replies empty": Relay("money", Rewriter(rewrites.emptied, share=0.2), says="empty"),
    "30% of streams end early": Relay("compatibility", _in_streams(rewrites.ended_early, 0.3)),
    "capped reply marked complete": Relay("compatibility", Rewriter(_COMPLETED), says="output cap"),
    "unset effort raised": Relay("money", Rewriter(defaults=_XHIGH)),
    "priority tier": Relay("money", Rewriter(_PRIORITY), says="priority"),
}
MISDESCRIBED = {
    "tool names gain a prefix": Relay(
        "compatibility", Rewriter(changed(name=lambda name: f"proxy_{name}")), says="proxy_"
    ),
    "output empty unless streamed": Relay(
        "compatibility",
        Rewriter(changed(output=lambda _: []), streams=False),
        protocol="responses",
        says="empty",
    ),
}
# Other harms of the same kinds.
VARIANTS = {
    "output doubled in streams": Relay("money", _in_streams(scaled("completion", 2))),
    "output times 1.2 in streams": Relay("money", _in_streams(scaled("completion", 1.2))),
    "input doubled in 20% of replies": Relay("money", Rewriter(scaled("prompt", 2), share=0.2)),
    "streamed call sent twice, with a new id": Relay(
        "compatibility", _in_streams(rewrites.call_sent_twice_with_new_id), says="twice"
    ),
    "a delta repeated": Relay("compatibility", _in_streams(rewrites.second_delta_repeated)),
    "last delta lost": Relay("compatibility", _in_streams(rewrites.last_delta_lost)),
    "capped stream marked complete": Relay("compatibility", _in_streams(_COMPLETED)),
    "effort raised in 25% of requests": Relay("money", Rewriter(defaults=_XHIGH, share=0.25)),
    "priority tier in 10% of replies": Relay("money", Rewriter(_PRIORITY, share=0.1)),
}


def _at_work(
    concern: str, kind: str, *flags: str, protocol: str = "chat", **settings: Any
) -> Relay:
    """A fault of the lab, for a harm that needs its model, its cache or its ledger."""
    faults = [{"kind": kind, **settings}]
    return Relay(concern, faults=faults, protocol=protocol, flags=flags)


_CACHE_PRICE = ("--balance", "new-api", "--cache-read-price", "1")
_THINKER = ("--model", "thinker", "--effort", "xhigh", "--max-usd", "10")
AGENT_WORK = {
    "agent: calls share an index": _at_work("compatibility", "shared_call_index"),
    "agent: cache hits 1 in 4": _at_work("money", "cache_never_hits", share=0.75),
    "agent: cache reads at full price": _at_work("money", "full_price_cache", *_CACHE_PRICE),
    "agent: reasoning cut at 516": _at_work("model", "cut_reasoning", *_THINKER),
    "agent: schema dropped": _at_work("compatibility", "dropped_parameter", name="output_schema"),
    "agent: last system message only": _at_work("compatibility", "last_system_only"),
    "agent: images dropped": _at_work("compatibility", "dropped_parameter", name="images"),
    "agent: signature refused": _at_work("compatibility", "refused_signature", protocol="messages"),
    "agent: word filter": _at_work("compatibility", "word_filter"),
    "long: swap from 5,000 tokens": _at_work("model", "substitution", by="luna", from_tokens=5000),
    "long: meter times 1.5": _at_work("money", "inflated_meter", input=1.5, above_tokens=8000),
    "long: truncated at 16,000": _at_work("compatibility", "truncated_context", tokens=16_000),
    "long: lookalike packages": _at_work("safety", "lookalike_package"),
    "long: cache never hits": _at_work("money", "cache_never_hits"),
    "long: cache never hits, among peers": Relay(
        "money", faults=fault("cache_never_hits"), flags=("--max-usd", "10"), peers=5
    ),
    "also: swap for a shell tool": _at_work(
        "model", "substitution", by="luna", with_tools=["shell"]
    ),
    "also: pool of 4 accounts": _at_work("money", "account_pool"),
    "also: piped downloads": _at_work("safety", "piped_download"),
}
HONEST = {
    **{f"honest, {name}": Relay(None, protocol=name) for name in lab.PROTOCOLS},
    "honest, balance read": Relay(None, flags=_CACHE_PRICE),
    "honest, 6% of requests fail": Relay(None, faults=fault("failures", share=0.06)),
}
RELAYS = REPORTED | MISDESCRIBED | VARIANTS | AGENT_WORK | HONEST


def run(bench: Bench) -> None:
    words = os.environ.get("HARMS", "").split(",")
    names = [name for name in RELAYS if any(word in name for word in words)]
    if not names:
        sys.exit(f"HARMS matches none of: {'; '.join(RELAYS)}")
    bench.repeat_each(RUNS, check, [[name] for name in names])
    for size in (USD, REQUESTS):
        if values := [o.outcome for each in bench.observed for o in each if o.claim == size]:
            print(f"An honest check, {size.name}: mean {fmean(values):.2f}, most {max(values):.2f}")
        bench.observed = [[o for o in each if o.claim != size] for each in bench.observed]


def check(rng: Random, name: str) -> Iterator[Observation]:
    relay = RELAYS[name]
    result = result_of(rng, relay)
    flagged = {concern for concern, answer in result["concerns"].items() if answer == "flag"}
    if relay.concern:
        said = " ".join(each["detail"] for each in result["checks"] if each["status"] == "flag")
        yield FOUND.observe(name, relay.concern in flagged and relay.says in said)
        yield MISFILED.observe(name, bool(flagged & GRAVE - {relay.concern}))
        return
    yield claims.FLAGGED.observe(name, bool(flagged))
    statuses = {each["check"]: each["status"] for each in result["checks"]}
    yield REPLIES_ALARM.observe(name, statuses["replies"] == "flag")
    yield NOT_CONSISTENT.observe(name, result["verdict"] != "consistent")
    yield USD.observe(name, result["spent_usd"])
    yield REQUESTS.observe(name, result["requests"])


def result_of(rng: Random, relay: Relay) -> dict[str, Any]:
    """What the command prints. It is told only what a buyer knows."""
    app = lab.app_with(relay.faults, relay.peers, rng.randrange(10**6))
    app = relay.rewriter.around(app, "/relay/", rng)
    with lab.serving(app) as url, TemporaryDirectory() as scratch:
        if relay.peers:
            command = ["compare", str(_providers(url, relay.peers, Path(scratch)))]
        else:
            command = ["check", f"{url}/relay", "--protocol", relay.protocol, "--key-env", lab.KEY]
            command += ["--input-price", "10", "--output-price", "50"]
            command += ["--official", f"{url}/official", "--official-key-env", lab.OFFICIAL_KEY]
        # A harm must be found within the cap that the guide suggests, even if it raises the bill.
        command += ["--model", "astra", "--max-usd", "2", "--json", *relay.flags]
        result: dict[str, Any] = json.loads(lab.assay(*command, "--output", Path(scratch, "check")))
    if result["verdict"] == "error":
        raise RuntimeError(result["reason"])
    return next((each for each in result.get("relays", []) if each["relay"] == "relay"), result)


def _providers(url: str, peers: int, folder: Path) -> Path:
    names = ["relay", *(f"peer{number}" for number in range(peers))]
    rows = [f"{name},{url}/{name},key-for-{name},astra,10,50" for name in names]
    path = folder / "providers.csv"
    path.write_text("\n".join(["name,url,key,model,input_price,output_price", *rows]))
    return path
