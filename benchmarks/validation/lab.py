"""The way into relay-assay's simulated lab, its command, and its recorded studies."""

import csv
import io
import json
import os
import socket
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, get_args
from unittest.mock import patch

import uvicorn
import yaml
from starlette.types import ASGIApp

from relay_assay import checks, cli, video, wire
from relay_assay.analyse.results import joined
from relay_assay.analyse.rounds import judge, round_data
from relay_assay.campaign.buying import Spend
from relay_assay.campaign.collecting import collect_round
from relay_assay.campaign.simulation import read_lab, running_lab
from relay_assay.campaign.studies import open_study
from relay_assay.collect.journal import journals_in
from relay_assay.collect.privacy import Masker
from relay_assay.collect.responses import read_journal
from relay_assay.judging.findings import FINDINGS
from relay_assay.lab.app import create_app
from relay_assay.lab.config import LabConfig, Model, Relay
from relay_assay.lab.endpoint import Endpoint
from relay_assay.lab.faults.base import Fault
from relay_assay.lab.model import Vendor
from relay_assay.lab.protocols import PROTOCOLS as PROTOCOLS
from relay_assay.lab.video import config as video_config
from relay_assay.lab.video import jobs as video_jobs
from relay_assay.study.study import HOME
from relay_assay.wire.types import Envelope, Request
from validation.planted import Reply, Source
from validation.product import LIST

PROBE_CHECKS = list(checks.NAMES[checks.NAMES.index("echo") : checks.NAMES.index("speed") + 1])
VIDEO_CHECKS = list(video.KIND.checks)
VIDEO_MODELS, VIDEO_PRICE = video_jobs.MODELS, video_jobs.USD_PER_MILLION
VIDEO_FAULTS, VIDEO_TRAITS = get_args(video_config.VideoFault), get_args(video_config.VideoTrait)
PRICE_NAMES = ("input", "output", "cache_read", "cache_write")
KEY, OFFICIAL_KEY = "LAB_KEY", "LAB_OFFICIAL_KEY"

type Config = Mapping[str, Any]


def findings(root: Path, name: str) -> list[Any]:
    """Judge the journals of a study. Nothing is written."""
    opened = open_study(root, name)
    analysis = opened.config.analysis
    rounds = (round_data(opened, read_journal(j), analysis) for j in journals_in(opened.journals))
    return joined(map(judge, rounds), analysis).rows(FINDINGS)


def study(
    config: Config, market: Config, relays: Sequence[Config], files: Mapping[str, bytes] = {}
) -> dict[tuple[str, str], list[Any]]:
    """Collect one round from the lab over HTTP. The findings are by relay and target."""
    rows = [
        {"base_url": f"lab://{row['relay']}", "model": row["target"], "key_env": "", **row}
        for row in relays
    ]
    with TemporaryDirectory() as scratch:
        root, found = Path(scratch), defaultdict(list)
        folder = root / "config" / "validation"
        folder.mkdir(parents=True)
        (folder / "study.yaml").write_text(yaml.safe_dump({"rounds": ["r1"], **config}))
        (folder / "lab.yaml").write_text(yaml.safe_dump(market))
        with (folder / "relays.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        for name, content in files.items():
            (root / name).write_bytes(content)
        opened = open_study(root, "validation")
        collect_round(opened, opened.rounds[0], Spend())
        for finding in findings(root, "validation"):
            found[finding.relay, finding.target].append(finding)
        return found


def original_clip(model: str) -> bytes:
    """A file as the model's vendor delivers it."""
    tier, seconds = next(iter(VIDEO_MODELS[model].sizes)), VIDEO_MODELS[model].seconds[0]
    return video_jobs.make_job(video_config.VideoSettings(), model, tier, seconds, Random(0)).file


def assay(*words: object) -> str:
    """Run the command with a key for the lab, and return what it prints."""
    printed = io.StringIO()
    key = patch.dict(os.environ, {KEY: "any-key-will-do", OFFICIAL_KEY: "another-key-will-do"})
    with key, redirect_stdout(printed), redirect_stderr(io.StringIO()):
        cli.main([str(word) for word in words])
    return printed.getvalue()


@contextmanager
def shipped_lab() -> Iterator[tuple[str, list[tuple[Any, bool]]]]:
    """Serve the `lab` study: its URL, and each row of its relays with whether it is honest."""
    opened = open_study(HOME, "lab")
    planted = read_lab(opened).relays

    with running_lab(opened, "r1") as url:
        yield (
            url,
            [
                (row, _is_honest(planted[row.relay].active("r1", row.model)))
                for row in opened.relays
            ],
        )


def _is_honest(faults: Sequence[Fault]) -> bool:
    # Failing now and then is unreliable, but not dishonest.
    return all(fault.honest or fault.kind == "failures" for fault in faults)


@cache
def shipped_offers(model: str) -> list[tuple[list[Config], float, bool, bool]]:
    """For each relay and round of the `lab` study: its faults, its multiple of the official price,
    whether it is honest, and whether it runs new-api."""
    opened = open_study(HOME, "lab")
    config, offers = read_lab(opened), []
    for relay, round in product(config.relays.values(), opened.rounds):
        faults = relay.active(round.name, model)
        planted = [f.model_dump(exclude_unset=True, exclude={"rounds", "models"}) for f in faults]
        price = config.price_list(relay)[model].input / config.models[model].prices.input
        offers.append((planted, price, _is_honest(faults), relay.balance == "new-api"))
    return offers


def shipped_models() -> dict[str, Model]:
    return read_lab(open_study(HOME, "lab")).models


def unpaced_models() -> dict[str, Model]:
    """Streams that come at once take less CPU. Only `streaming` needs their pace."""
    unpaced = {"chunk_seconds": 0, "think_seconds": 0}
    return {name: model.model_copy(update=unpaced) for name, model in shipped_models().items()}


def app_for(models: Mapping[str, Model], relays: Mapping[str, Config], seed: int) -> ASGIApp:
    config = LabConfig.model_validate({"models": models, "relays": relays})
    return create_app(config, seed=seed, round="r1", answers={}, options={})


def app_with(faults: Sequence[Config], peers: int, seed: int) -> ASGIApp:
    """The shipped lab's models, and one relay with these faults and a balance, at `/relay`."""
    models = unpaced_models()
    # At the highest efforts it reasons for as long as real models do.
    models = models | {"thinker": models["astra"].model_copy(update={"reasoning_tokens": 200})}
    relays: dict[str, Config] = {f"peer{number}": {} for number in range(peers)}
    relays["relay"] = {"faults": faults, "balance": "new-api"}
    return app_for(models, relays, seed)


@contextmanager
def serving(app: ASGIApp) -> Iterator[str]:
    """A fresh lab for each run, in a thread, which is cheaper to start than a process."""
    settings = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_keep_alive=3600)
    server = uvicorn.Server(settings)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def sources(market: Config, model: str, seed: int, envelope: Config | None) -> dict[str, Source]:
    """The official API and each relay. Requests are encoded and replies parsed, with no HTTP."""
    config = LabConfig.model_validate(market)
    vendor = Vendor(config.models, {}, {})
    around = Envelope.model_validate(envelope) if envelope else None
    label, masker = around and around.label(), around and Masker(around)

    def source(name: str, relay: Relay) -> Source:
        endpoint = Endpoint(name, relay, config.price_list(relay), seed, "r1")

        def ask() -> Reply:
            prompt = LIST.prompt
            request = Request(prompt=prompt, max_output_tokens=2048, envelope=label)
            body = json.dumps(wire.encode("chat", "http://lab/v1", model, request, around).body)
            exchange = endpoint.admit(PROTOCOLS["chat"], False, "", {}, body.encode())
            answer = json.dumps(endpoint.simulate(exchange, vendor, "k").body)
            reply = wire.parse("chat", 200, {}, answer.encode())
            return Reply(masker.text(reply.text, prompt) if masker else reply.text, reply.outcome)

        return ask

    relays = {"official": Relay(), **config.relays}
    return {name: source(name, relay) for name, relay in relays.items()}
