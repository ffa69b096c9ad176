"""Rounds made by hand, for testing a check on known counts."""

from itertools import count

from relay_assay.analyse.results import joined
from relay_assay.analyse.rounds import judge
from relay_assay.collect.plan import Plan, Probe, make_arm
from relay_assay.collect.responses import Collected, Response
from relay_assay.judging.cells import RoundData, TargetContext
from relay_assay.messages import Message
from relay_assay.questions.bank import Bank
from relay_assay.questions.candidates import Candidate
from relay_assay.study.config import Analysis
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.prices import Prices
from relay_assay.wire.types import Request

_ids = count()
REQUEST = Request(prompt="?", max_output_tokens=16)


def role_of(name):
    return name if name in ("official", "control") else "relay"


def row(relay, item="q0", text="right", **changes):
    fields = dict.fromkeys(Response._fields) | {
        **dict.fromkeys(("calls", "text_times", "body_keys", "events"), "[]"),
        **{"round": "r1", "relay": relay, "role": role_of(relay), "target": "t"},
        **{"protocol": "chat", "workload": "bank", "item": item, "category": "knowledge"},
        **{"trial": 1, "request_id": f"q{next(_ids)}", "request_hash": item, "attempt": 1},
        **{"sitting": 1, "sent_at": "2026-12-01T00:00:00", "outcome": "answer", "text": text},
        **{"maybe_billed": True, "tools_declared": 1, "tool_choice": "none", "n_calls": 0},
        **{"input_tokens": 30, "output_tokens": 2, "streamed": False, "headers": "{}", "notes": ""},
    }
    return Response(**fields | changes)


def trials(relay, hits, n=125, **changes):
    """`n` scored trials over 25 questions; the rest of the 125 time out."""
    texts = ["right"] * hits + [str(k) for k in range(n - hits)]
    failed = {"outcome": "error", "error_kind": "timeout", "text": ""}
    return [
        row(relay, f"q{k % 25}", **({"text": texts[k]} if k < n else failed) | changes)
        for k in range(125)
    ]


def bank(match="exact", alternative=None):
    ids = [f"q{k}" for k in range(25)]
    questions = [
        Candidate(id=name, category="knowledge", prompt=f"{name}?", answer="right", match=match)
        for name in ids
    ]
    return Bank(
        questions=questions,
        primary=ids,
        alternative=alternative or ids,
        substitutes=[],
        candidates={},
        qualified={},
        prevalidation={},
    )


def round_of(
    rows, *, checks=(), prices=None, batches=None, urls=None, context=None, name="r1", **data
):
    probes, arms = {}, []
    for relay, target in dict.fromkeys((r.relay, r.target) for r in rows):
        asked = {(r.workload, r.item) for r in rows if r.target == target}
        price = (prices or {}).get(relay, 1.0)
        endpoint = Endpoint(
            base_url=urls[relay] if urls else "http://127.0.0.1",
            protocol="chat",
            model="m",
            key_env=f"KEY_{relay}" if urls else None,
            prices=Prices(input=price, output=price),
            concurrency=1,
        )
        wanted = [Probe(workload=w, item=i, request=REQUEST, trials=5) for w, i in sorted(asked)]
        fields = {"role": role_of(relay), "batch": (batches or {}).get(relay, "")}
        arms.append(
            make_arm(
                probes, REQUEST, wanted, name=relay, target=target, endpoint=endpoint, **fields
            )
        )
    known = {"model": "m", "prices": Prices(input=1, output=1), "bank": bank()} | (context or {})
    contexts = {arm.target: TargetContext(**known).model_dump(mode="json") for arm in arms}
    plan = Plan(
        name=name, seed=1, salt="", checks=list(checks), arms=arms, probes=probes, context=contexts
    )
    return RoundData(Collected(plan, rows), **data)


def by_relay(judgement):
    return {finding.relay: finding for finding in judgement.findings}


def detail(finding):
    return " ".join(str(Message(*message)) for message in finding.detail)


def named(tables):
    """Each table's rows as dicts, by its name."""
    return {
        table.name: [
            dict(zip(table.columns, vars(row).values(), strict=True)) for row in table.rows(frame)
        ]
        for table, frame in tables.items()
    }


def analysed(*rounds):
    return joined(map(judge, rounds), rounds[0].analysis if rounds else Analysis())
