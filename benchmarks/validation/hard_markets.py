"""The same markets, where each faulty provider has only one of its faults, however slight."""

from validation.engine import Bench
from validation.markets import FIRST, market


def run(bench: Bench) -> None:
    bench.repeat_each(2, market, [(basis, True) for basis in FIRST])
