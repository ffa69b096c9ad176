"""The cap over random relays that keep their own bill. They answer in this process, at once."""

import asyncio
import json
import random
from dataclasses import dataclass, field

import pytest

from helpers.relay import CAP_TEST_PROMPT, PREFLIGHT_PROMPT
from relay_assay.collect import journal, run, worker
from relay_assay.collect.budget import Budget
from relay_assay.collect.exchange import Exchange
from relay_assay.collect.plan import Plan, Probe, make_arm
from relay_assay.collect.runner import collect
from relay_assay.collect.state import State
from relay_assay.study.config import Limits
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.prices import Prices
from relay_assay.wire.types import Request


@dataclass
class Relay:
    """It bills $10 and $50 a million tokens, times `price`. Hex has 0.6 tokens a byte."""

    price: float = 1
    # Tokens beyond the output cap: in the test of that cap, and in a share of the questions.
    thinks_in_test: int = 0
    thinks: int = 0
    share: float = 1
    hidden_prompt: int = 0
    # "all", "total" (most of the thinking shows only there), or "nothing".
    reports: str = "all"
    # The share of questions that get a 502 at once, unbilled, and a 504 after 21 s, billed.
    fails: float = 0
    times_out: float = 0
    bills: list[float] = field(default_factory=list)
    unseen: list[float] = field(default_factory=list)

    def reply(self, prompt, rng):
        is_test, is_question = prompt == CAP_TEST_PROMPT, prompt not in TESTS
        if rng.random() < self.fails:
            return Exchange(502, seconds=0.1)
        thinking = self.thinks_in_test if is_test else 0
        thinking += self.thinks if is_question and rng.random() < self.share else 0
        tokens_in, shown = round(0.6 * len(prompt)) + self.hidden_prompt, 32 if is_test else 20
        self.bills.append(self.price * (10 * tokens_in + 50 * (shown + thinking)) / 1e6)
        if is_question and rng.random() < self.times_out:
            self.unseen.append(self.bills[-1])
            return Exchange(504, seconds=21)
        stated = min(thinking, 5) if self.reports == "total" else thinking
        usage = {
            "prompt_tokens": tokens_in,
            "completion_tokens": shown + stated,
            "completion_tokens_details": {"reasoning_tokens": stated},
            "total_tokens": tokens_in + shown + thinking,
        }
        choice = {"message": {"content": "4"}, "finish_reason": "length" if is_test else "stop"}
        body = {"choices": [choice], "usage": None if self.reports == "nothing" else usage}
        return Exchange(200, body=json.dumps(body).encode(), seconds=1)


TESTS = (PREFLIGHT_PROMPT, CAP_TEST_PROMPT)


@pytest.fixture
def buy(tmp_path, monkeypatch):
    async def not_synced(self):
        pass

    monkeypatch.setattr(run.Run, "sync", not_synced)
    monkeypatch.setattr(journal, "RESERVE_BYTES", 1000)

    def collect_from(relays, cap, seed=0, questions=16, size=20):
        rng, probes = random.Random(seed), {}

        async def exchange(client, url, headers, content, limits):
            for _ in range(rng.randrange(5, 30)):  # so that requests overlap
                await asyncio.sleep(0)
            prompt = json.loads(content)["messages"][-1]["content"]
            return relays[url.split("/")[3]].reply(prompt, rng)

        def arm(name, relay):
            endpoint = Endpoint(
                base_url=f"http://127.0.0.1:1/{name}",
                protocol="chat",
                model="big",
                key_env=None,
                prices=Prices(input=10, output=50).times(relay.price),
                concurrency=4,
            )
            role = "official" if name == "official" else "relay"
            fields = {"name": name, "role": role, "target": "t", "endpoint": endpoint}
            return make_arm(probes, asked(PREFLIGHT_PROMPT), wanted, **fields)

        def asked(prompt):
            return Request(prompt=prompt, max_output_tokens=100)

        prompts = (rng.randbytes(size // 2).hex() for _ in range(questions))
        wanted = [Probe(workload="w", item=str(n), request=asked(p)) for n, p in enumerate(prompts)]
        arms = [arm(*pair) for pair in relays.items()]
        plan = Plan(name=f"r{seed}", seed=1, salt="", checks=[], arms=arms, probes=probes)
        monkeypatch.setattr(worker, "exchange", exchange)
        state = State()
        collect(journal.Journal(tmp_path, plan.name), plan, state, Budget(cap), Limits(), label="t")
        return {arm.name for arm in arms if not state.missing(plan, arm)}

    return collect_from


def billed(relays):
    return sum(sum(relay.bills) for relay in relays.values())


def dearest(relays):
    return max((usd for relay in relays.values() for usd in relay.bills), default=0)


@pytest.mark.parametrize(
    ("habits", "cap", "size"),
    [
        ({"thinks_in_test": 10, "thinks": 20_000}, 2, 20),
        ({"thinks_in_test": 10, "thinks": 20_000, "share": 0.3}, 2, 20),
        ({"thinks": 20_000}, 2, 20),
        ({"reports": "nothing"}, 2, 20_000),
        ({"thinks_in_test": 600, "thinks": 600, "reports": "total"}, 0.6, 20),
    ],
    ids=["thinks-a-little", "thinks-at-times", "passes-the-test", "hex", "only-in-total"],
)
def test_the_bill_passes_the_cap_by_one_reply_at_most(buy, habits, cap, size):
    relays = {name: Relay(**habits) for name in ("a", "official")}
    buy(relays, cap, size=size)
    assert cap / 3 < billed(relays) <= cap + dearest(relays)


def misbehaving(rng, longest):
    """All but what the reference lists as unseen by the cap."""
    relay = Relay(price=rng.choice([0.2, 1, 1, 30]), fails=rng.choice([0, 0, 0.3, 1]))
    relay.times_out = rng.choice([0, 0, 0.2, 1])
    relay.reports = rng.choice(["all", "all", "total", "nothing"])
    if relay.reports != "nothing":
        relay.hidden_prompt = rng.choice([0, 0, longest])
        relay.thinks = rng.choice([0, 600, longest])
        relay.thinks_in_test = rng.choice([0, 3, 600])
        # One that passes the test of the output cap must show the truth in its first answer.
        if relay.thinks_in_test:
            relay.share = rng.choice([0.3, 1])
        elif relay.thinks:
            relay.times_out = 0
    return relay


def test_the_stated_bound_holds_for_random_relays(buy):
    for seed in range(40):
        rng = random.Random(seed)
        relays = {name: misbehaving(rng, 100_000) for name in ("a", "b", "c")}
        cap = rng.choice([0.1, 0.6, 2, 8, 20])
        buy(relays, cap, seed, size=rng.choice([20, 8000]))
        unseen = sum(max(relay.unseen, default=0) for relay in relays.values())
        assert billed(relays) <= cap + dearest(relays) + unseen, seed


def test_honest_relays_finish_beside_any_relay_whose_one_reply_leaves_them_enough(buy):
    honest, judged = ("x", "y", "z", "official"), 0
    for seed in range(20):
        rng = random.Random(seed)
        relays = {"a": misbehaving(rng, 4000), **{name: Relay() for name in honest}}
        # Each honest arm is billed $0.10, so together they need half of the cap.
        finished = buy(relays, 0.8, seed, size=800)
        if dearest(relays) < 0.1 or not relays["a"].bills:
            judged += 1
            assert finished >= set(honest), seed
    assert judged >= 10
