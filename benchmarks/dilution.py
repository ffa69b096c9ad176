"""Power, false alarms and coverage of the dilution check, in cells simulated from real counts.

    python benchmarks/dilution.py COUNTS.csv [--runs 1000] [--part targets ...]

COUNTS.csv has the columns model, item, answer and count. Each run takes a fresh pilot out of the
counts and draws every later reply, with replacement, from the samples that are left.
"""

import argparse
import csv
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
from relaycheck_rule import REFERENCE_SAMPLES, relaycheck_p

from relay_assay.seeds import seed_for
from relay_assay.stats import dilution

ALPHA = 0.01
PILOT_SAMPLES = 20
BURST_REQUESTS = 10
ROUNDS = 5
# Dirichlet concentrations that give 24 replies against 100 a dispersion factor of 1.1 and of 2.
MILD, STRONG = 190, 19

type Samples = dict[str, dict[str, list[str]]]
type Chances = dict[str, dict[str, float]]
type Replies = dict[str, list[str]]


@dataclass
class Run:
    """One pilot, its panel, and the population that is left."""

    rng: np.random.Generator
    panel: dilution.Panel
    models: dict[str, Chances]

    @property
    def target(self) -> Chances:
        return self.models[self.panel.target]

    def draw(self, model: Chances, sizes: Mapping[str, int]) -> Replies:
        return {
            probe: self.rng.choice(list(model[probe]), n, p=list(model[probe].values())).tolist()
            for probe, n in sizes.items()
        }

    def relay(self, model: Chances) -> Replies:
        return self.draw(model, self.panel.allocation)

    def official(self, model: Chances) -> Replies:
        sizes = self.panel.allocation.items()
        return self.draw(model, {probe: dilution.OFFICIAL_MULTIPLE * n for probe, n in sizes})

    def drifted(self, concentration: float) -> Chances:
        return {
            probe: dict(
                zip(p, self.rng.dirichlet(concentration * np.array([*p.values()])), strict=True)
            )
            for probe, p in self.target.items()
        }


type Arms = Callable[[Run], tuple[Replies, Replies]]


@dataclass(frozen=True)
class Setting:
    label: str
    arms: Arms
    # The truth, where the relay is a mixture.
    substitute: str | None = None
    share: float | None = 0.0
    drift: bool = False


def mix(base: Chances, other: Chances, share: float) -> Chances:
    return {
        probe: {
            answer: (1 - share) * p.get(answer, 0) + share * other[probe].get(answer, 0)
            for answer in p | other[probe]
        }
        for probe, p in base.items()
    }


def with_strays(model: Chances) -> Chances:
    """One reply in a hundred becomes one of three answers that no pilot has seen."""
    return mix(model, {probe: {f"stray {i}": 1 / 3 for i in range(3)} for probe in model}, 0.01)


def honest(run: Run) -> tuple[Replies, Replies]:
    return run.relay(run.target), run.official(run.target)


def diluted(substitute: str, share: float, drift: bool = False) -> Setting:
    def arms(run: Run) -> tuple[Replies, Replies]:
        return run.relay(mix(run.target, run.models[substitute], share)), run.official(run.target)

    label = f"{substitute} {share:.0%}" + ", drift=True" * drift
    return Setting(label, arms, substitute, share, drift)


def bursty(substitute: str, share: float) -> Setting:
    """The relay switches as a Markov chain, so `share` holds only in the long run."""

    def arms(run: Run) -> tuple[Replies, Replies]:
        (relay, official), other = honest(run), run.relay(run.models[substitute])
        requests = [(probe, i) for probe in relay for i in range(len(relay[probe]))]
        active = run.rng.random() < share
        for k in run.rng.permutation(len(requests)):
            probe, i = requests[k]
            if active:
                relay[probe][i] = other[probe][i]
            active ^= run.rng.random() < (1 if active else share / (1 - share)) / BURST_REQUESTS
        return relay, official

    return Setting(f"{substitute} {share:.0%} in bursts", arms, None, share)


def drift_since_pilot(run: Run) -> tuple[Replies, Replies]:
    today = run.drifted(STRONG)
    return run.relay(today), run.official(today)


def drift_within_round(run: Run) -> tuple[Replies, Replies]:
    """The official arm takes four periods, each with its own drift, and the relay only one."""
    periods = [run.drifted(MILD) for _ in range(dilution.OFFICIAL_MULTIPLE)]
    parts = [run.relay(period) for period in periods]
    return run.relay(periods[0]), {p: [a for part in parts for a in part[p]] for p in parts[0]}


def stray_answers(run: Run) -> tuple[Replies, Replies]:
    return run.relay(with_strays(run.target)), run.official(with_strays(run.target))


def missing_replies(run: Run) -> tuple[Replies, Replies]:
    relay, official = (
        {probe: [a for a in answers if run.rng.random() > lost] for probe, answers in arm.items()}
        for arm, lost in zip(honest(run), (0.3, 0.1), strict=True)
    )
    return relay, official


def stored_reference(concentration: float, drift: bool) -> Setting:
    def arms(run: Run) -> tuple[Replies, Replies]:
        return run.relay(with_strays(run.drifted(concentration))), run.official(run.target)

    size = "mild" if concentration == MILD else "strong"
    return Setting(f"stored reference, {size} drift, new strays, {drift=}", arms, drift=drift)


def shifted(run: Run) -> tuple[Replies, Replies]:
    """A stand-in for a hidden prompt: the log odds of every answer move, with deviation 2."""
    moved = {}
    for probe, p in run.target.items():
        answers = sorted({a for model in run.models.values() for a in model[probe]})
        odds = np.array([p.get(a, 0) + 0.01 for a in answers])
        odds *= run.rng.lognormal(0, 2, len(answers))
        moved[probe] = dict(zip(answers, odds / odds.sum(), strict=True))
    return run.relay(moved), run.official(run.target)


NOTHING = Setting("nothing", honest)


class Benchmark:
    def __init__(self, samples: Samples, runs: int, models: Sequence[str]):
        self.samples, self.count = samples, runs
        self.target, self.far, self.near = models
        self.seconds: list[float] = []

    def runs(self, target: str, substitutes: Sequence[str], size: int) -> Iterator[Run]:
        for index in range(self.count):
            rng = np.random.default_rng(seed_for("dilution", target, *substitutes, size, index))
            pilot: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
            left: dict[str, Chances] = defaultdict(dict)
            for model, probes in self.samples.items():
                for probe, answers in probes.items():
                    order = rng.permutation(answers).tolist()
                    pilot[model][probe], rest = Counter(order[:size]), Counter(order[size:])
                    left[model][probe] = {a: n / rest.total() for a, n in rest.items()}
            yield Run(rng, dilution.design(pilot, target, substitutes), left)

    def analyse(self, run: Run, setting: Setting) -> dilution.Result:
        arms, seed = setting.arms(run), int(run.rng.integers(2**63))
        start = time.process_time()
        result = dilution.analyse(run.panel, *arms, seed, setting.drift)
        self.seconds.append(time.process_time() - start)
        return result

    def table(
        self, target: str, substitutes: list[str], *settings: Setting, size: int = PILOT_SAMPLES
    ) -> None:
        rows: dict[str, dict[str, list[float]]] = {s.label: defaultdict(list) for s in settings}
        for run in self.runs(target, substitutes, size):
            for setting in settings:
                for name, value in measures(run, setting, self.analyse(run, setting)).items():
                    rows[setting.label][name].append(value)
        print(f"\n{target}, panel for {' and '.join(substitutes) or 'none'}, pilot of {size}")
        for label, row in rows.items():
            print(f"  {label}: " + ", ".join(f"{k} {np.mean(v):.1%}" for k, v in row.items()))

    def targets(self) -> None:
        far = [diluted(self.far, share) for share in (0.05, 0.1, 0.25)]
        near = diluted(self.near, 1)
        self.table(self.target, [self.far], NOTHING, *far, near)
        self.table(self.target, [self.near], NOTHING, near, diluted(self.far, 1))
        self.table(self.target, [self.far, self.near], NOTHING, *far[:2], near)

    def stress(self) -> None:
        self.table(
            self.target,
            [self.far, self.near],
            Setting("drift since the pilot", drift_since_pilot),
            Setting("drift within the round", drift_within_round),
            Setting("1% stray answers", stray_answers),
            Setting("30% of relay and 10% of official replies missing", missing_replies),
            *(bursty(self.far, share) for share in (0.1, 0.25)),
            Setting("answers shifted, no mixture", shifted, share=None),
            *(stored_reference(c, drift) for c in (MILD, STRONG) for drift in (False, True)),
            *(diluted(self.far, share, drift=True) for share in (0.1, 0.25)),
            diluted(self.near, 1, drift=True),
        )

    def pilots(self) -> None:
        near = diluted(self.near, 1)
        far = [diluted(self.far, share) for share in (0.05, 0.1)]
        self.table(self.target, [self.far, self.near], NOTHING, *far, near, size=8)
        self.table(self.target, [], NOTHING, diluted(self.far, 0.25), near)

    def pairs(self) -> None:
        for target, other in permutations((self.target, self.far, self.near), 2):
            if target != self.target:
                shares = (0.05, 0.1) if self.far in (target, other) else (1,)
                self.table(target, [other], NOTHING, *(diluted(other, s) for s in shares))

    def rounds(self) -> None:
        settings = [NOTHING, diluted(self.far, 0.02), diluted(self.far, 0.03)]
        e_values = [
            [[self.analyse(run, setting).e_value for _ in range(ROUNDS)] for setting in settings]
            for run in self.runs(self.target, [self.far], PILOT_SAMPLES)
        ]
        shown = np.maximum.accumulate(np.log(e_values).cumsum(2), axis=2) >= -np.log(ALPHA)
        print(f"\n{self.target}, panel for {self.far}: product of e-values has reached 100")
        for setting, rates in zip(settings, shown.mean(0), strict=True):
            by_round = ", ".join(f"round {i} {rate:.1%}" for i, rate in enumerate(rates, 1))
            print(f"  {setting.label}: {by_round}")

    def relaycheck(self) -> None:
        truths = [(self.far, 0), (self.far, 0.05), (self.far, 0.1), (self.near, 1)]
        # 120 requests, with and without its dispersion factor; then its own 576.
        variants = [(5, 1.0), (5, 1.1), (24, 1.1)]
        flags = []
        for run in self.runs(self.target, [], PILOT_SAMPLES):
            reference = run.draw(run.target, dict.fromkeys(run.target, REFERENCE_SAMPLES))
            for each, dispersion in variants:
                for other, share in truths:
                    served = mix(run.target, run.models[other], share)
                    relay = run.draw(served, dict.fromkeys(served, each))
                    flags.append(relaycheck_p(relay, reference, dispersion, run.rng) <= ALPHA)
        rates = np.reshape(flags, (self.count, len(variants), len(truths))).mean(0)
        print(f"\n{self.target}, our rendering of relaycheck's rule: flagged")
        for (each, dispersion), row in zip(variants, rates, strict=True):
            cells = (f"{m} {s:.0%} {rate:.1%}" for (m, s), rate in zip(truths, row, strict=True))
            print(f"  {each} requests a prompt, dispersion {dispersion}: {', '.join(cells)}")


def measures(run: Run, setting: Setting, result: dilution.Result) -> dict[str, float]:
    found: dict[str, float] = {"flagged": result.p <= ALPHA, "general": result.general_p <= ALPHA}
    if result.share is None or result.low is None or result.high is None:
        return found
    found |= {"no fit": not result.fits, "share": result.share}
    found |= {"low": result.low, "high": result.high}
    if setting.share is not None and setting.substitute in (None, *run.panel.substitutes):
        found["covered"] = result.low <= setting.share <= result.high
    if setting.substitute in run.panel.substitutes and setting.share and not setting.drift:
        found["named"] = result.substitute == setting.substitute
        found["forecast"] = dilution.expected_power(run.panel, setting.share, setting.substitute)
    return found


def read_samples(path: Path) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            samples[row["model"]][row["item"]] += [row["answer"]] * int(row["count"])
    return samples


def main() -> None:
    parts = ["targets", "stress", "pilots", "pairs", "rounds", "relaycheck"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--part", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--models",
        nargs=3,
        metavar=("TARGET", "DISTANT", "CLOSE"),
        default=["gpt-6-astra", "gpt-6-luna", "gpt-6.1-sol"],
    )
    args = parser.parse_args()
    samples = read_samples(args.counts)
    if absent := set(args.models) - set(samples):
        parser.error(f"{args.counts} has no counts of {', '.join(sorted(absent))}; see --models")
    benchmark = Benchmark(samples, args.runs, args.models)
    print(f"Simulated cells: means of {args.runs} runs, 125 relay requests, p <= {ALPHA}")
    for part in args.part:
        getattr(benchmark, part)()
    if benchmark.seconds:
        mean, worst = np.mean(benchmark.seconds), np.quantile(benchmark.seconds, 0.99)
        print(f"\nCPU a cell: mean {mean * 1000:.0f} ms, 99th percentile {worst * 1000:.0f} ms")


if __name__ == "__main__":
    main()
