"""A month of monitoring through the whole pipeline: from `assay compare` to each day's alerts.

It gives the dollars, and the honest flag rates that `monitoring.py` assumes for its years.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from starlette.types import ASGIApp, Receive, Scope, Send

from relay_assay.analyse import flow
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.standing.news import News
from relay_assay.analyse.standing.readings import SOURCES, readings
from relay_assay.campaign.buying import Spend
from relay_assay.campaign.collecting import collect_and_seal
from relay_assay.campaign.monitoring import retested_news, scheduled
from relay_assay.campaign.studies import open_study
from relay_assay.judging.tables import Tables
from relay_assay.quick.request import STUDY
from relay_assay.stats.detector import FALSE_RATE
from relay_assay.study.study import Study, is_retest
from validation import lab
from validation.engine import Bench, Claim, Observation

MODEL, MONTH, MOST_USD, CAP_USD = "opus", 30, 20, 3
# Each provider's traits. All are honest, and show a log of their charges.
PROVIDERS: dict[str, list[lab.Config]] = {
    **{f"plain{number}": [] for number in range(4)},
    "patchy": [{"kind": "failures", "share": 0.05}],
    "headers": [{"kind": "extra_headers"}],
}
# What one provider does on each day after the month, and the measure that must then alert.
FAULTS: dict[str, tuple[list[lab.Config], str]] = {
    "a full swap": ([{"kind": "substitution", "by": "haiku"}], "dilution"),
    "half of the requests fail": ([{"kind": "failures", "share": 0.5}], "failed requests"),
    "it deducts 1.3 times its prices": ([{"kind": "overcharge", "factor": 1.3}], "balance"),
    "a hidden prompt": ([{"kind": "hidden_prompt", "tokens": 200}], "surplus"),
}

TOO_EXPENSIVE = Claim("monitored: a month costs over $20", 0, over=0)
FLAGGED = Claim("monitored: an honest result is flagged", FALSE_RATE, over=0)
FALSE_ALERT = Claim("monitored: an honest day has an alert", 1 / 365, over=0)
RETESTED = Claim("monitored: an honest day has a retest")
ALERTED = Claim("monitored: a fault alerts on its first day")


def run(bench: Bench) -> None:
    bench.repeat_each(1, month, [["official"], ["peers"]])


class Market:
    """The lab at one address, with new random numbers and perhaps new faults each day."""

    def __init__(self, rng: Random) -> None:
        self.rng, self.app = rng, self._app(rng, {})

    @staticmethod
    def _app(rng: Random, faults: Mapping[str, Sequence[lab.Config]]) -> ASGIApp:
        relays = {
            name: {"faults": [*traits, *faults.get(name, [])], "balance": "new-api", "books": True}
            for name, traits in PROVIDERS.items()
        }
        return lab.app_for(lab.unpaced_models(), relays, rng.randrange(10**6))

    def next_day(self, **faults: Sequence[lab.Config]) -> None:
        self.app = self._app(self.rng, faults)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)


@contextmanager
def compared(market: Market, basis: str) -> Iterator[Study]:
    """The study that `assay compare` leaves, with its keys in the environment."""
    with lab.serving(market) as url, TemporaryDirectory() as scratch:
        file, folder = Path(scratch, "providers.csv"), Path(scratch, "compared")
        rows = [f"{name},{url}/{name},key-for-{name},{MODEL},5,25,0.5,6.25" for name in PROVIDERS]
        header = "name,url,key,model,input_price,output_price,cache_read_price,cache_write_price"
        file.write_text("\n".join([header, *rows]))
        official = ["--official", f"{url}/official", "--official-key-env", lab.OFFICIAL_KEY]
        flags = ["--model", MODEL, "--max-usd", 20, "--output", folder]
        lab.assay("compare", file, *flags, *(official if basis == "official" else []))
        study = open_study(folder, STUDY)
        # The lab books its charges at once.
        limits = study.config.limits.model_copy(update={"settle_s": 0})
        study = replace(study, config=study.config.model_copy(update={"limits": limits}))
        keys = {row.key_env or "": f"key-for-{row.relay}" for row in study.relays}
        with patch.dict(os.environ, keys | {lab.OFFICIAL_KEY: "another-key-will-do"}):
            yield study


def one_day(study: Study, day: int) -> News:
    entry, spend = scheduled(study, f"20270101T{day:06}Z"), Spend(CAP_USD)
    with redirect_stderr(StringIO()):
        collect_and_seal(study, entry, spend)
        return retested_news(study, entry.name, spend)


def month(rng: Random, basis: str) -> Iterator[Observation]:
    market = Market(rng)
    with compared(market, basis) as study:
        for day in range(MONTH):
            market.next_day()
            before = len(study.rounds)
            yield FALSE_ALERT.observe(basis, bool(one_day(study, day).alerts))
            yield RETESTED.observe(basis, len(study.rounds) > before + 1)

        names = [entry.name for entry in study.rounds[1:]]
        tables = Tables.load(SOURCES, *(flow.path(study, flow.JUDGED, name) for name in names))
        for row in readings(tables).query("read").itertuples():
            yield FLAGGED.observe(f"{basis}, {row.measure}", bool(row.flagged))
        usd = tables[ARMS].groupby("round")["usage_usd"].sum()
        yield TOO_EXPENSIVE.observe(basis, usd.sum() > MOST_USD)
        print(
            f"{basis}: the month cost ${usd.sum():.2f}, of which retests took"
            f" ${usd.filter(filter(is_retest, names)).sum():.2f}. A round cost"
            f" ${usd.median():.2f} at the median, and ${usd.max():.2f} at most.",
            file=sys.stderr,
        )

        # Each fault is at another provider, and lasts one day.
        for day, (name, relay) in enumerate(zip(FAULTS, PROVIDERS, strict=False), MONTH):
            faults, measure = FAULTS[name]
            market.next_day(**{relay: faults})
            alerts = {(fault.relay, fault.measure) for fault in one_day(study, day).faults}
            yield ALERTED.observe(f"{basis}, {name}", (relay, measure) in alerts)
