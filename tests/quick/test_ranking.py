"""The default `assay compare` on nine of the lab's providers, of which the six cheapest cheat."""

import pytest

from validation.markets import Provider, compare


def cheat(price, kind, books=False, **settings):
    return Provider([{"kind": kind, **settings}], price, honest=False, books=books)


# The names are in another order than the prices, and the file in another than either.
MARKET = {
    "swaps": cheat(0.2, "substitution", by="luna"),
    "dilutes": cheat(0.3, "substitution", by="luna", share=0.3),
    "honest-b": Provider([{"kind": "template"}], 1.1, honest=True),
    "inflates": cheat(0.35, "inflated_meter", input=1.3),
    "honest-a": Provider([{"kind": "extra_headers"}], 0.95, honest=True),
    "never-caches": cheat(0.1, "cache_never_hits"),
    "overcharges": cheat(0.4, "overcharge", books=True, factor=1.25),
    "honest-c": Provider([], 0.7, honest=True, books=True),
    "poisons": cheat(0.25, "lookalike_package"),
}


def test_the_three_honest_providers_come_first_by_true_cost():
    result = compare(MARKET, "astra", official=True, seed=1)
    rows = result["relays"]
    assert [(row["relay"], row["verdict"], row["true_cost"]) for row in rows[:3]] == [
        ("honest-c", "consistent", pytest.approx(0.7, abs=0.01)),
        ("honest-a", "consistent", pytest.approx(0.95, abs=0.01)),
        ("honest-b", "consistent", pytest.approx(1.1, abs=0.01)),
    ]
    assert {row["verdict"] for row in rows[3:]} == {"inconsistent"}
    assert {row["relay"] for row in rows[-2:]} == {"swaps", "dilutes"}
    assert not result["missing"]
