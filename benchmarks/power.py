"""Time the accuracy test's power simulation: 30 settings of 1,000 cells, on made-up hit rates."""

import time

import numpy as np

from relay_assay.stats.power import mixture_power

rng = np.random.default_rng(0)
started = time.perf_counter()
for pair in range(6):
    target, substitute = rng.beta(30, 1, 25), rng.beta(1 + pair, 3, 25)
    rule = {"level": 0.05, "suspect_level": 0.15, "gap": 0.2, "seed": pair}
    shares = (0, 0.1, 0.25, 0.5, 1)
    powers = [mixture_power(target, substitute, s, (124 - pair, 125), 5, **rule) for s in shares]
    print(f"substitute {substitute.mean():.2f}:", *(f"{power:6.1%}" for power in powers))
print(f"30 settings of 1,000 cells in {time.perf_counter() - started:.2f} s")
