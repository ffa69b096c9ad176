"""Reading `balances.csv`: balances typed in by hand, for relays with no balance endpoint."""

import re
from pathlib import Path
from typing import NamedTuple

from relay_assay.study.tables import read_table


class TypedBalance(NamedTuple):
    before: float
    after: float
    # Empty where the relay's own row decides it.
    currency: str
    # The smallest step that the typed figures show.
    resolution: float


def read_typed_balances(path: Path) -> dict[tuple[str, str], TypedBalance]:
    """By round and relay. A row whose `after` is still empty is left for later."""
    balances: dict[tuple[str, str], TypedBalance] = {}
    rows = read_table(path, ("round", "relay", "before", "after"), ("currency",))
    for row in rows:
        key = (row.text("round"), row.name("relay"))
        before, after = row.number("before"), row.number("after")
        if before is None or not all(key):
            raise row.error("give the round, the relay and the balance before")
        if key in balances:
            raise row.error(f"round {key[0]} already has a row for {key[1]}")
        if after is not None:
            # A spreadsheet drops trailing zeros, so the longer figure tells the precision.
            tails = [re.search(r"\.(\d*[1-9])", f"{figure:.9f}") for figure in (before, after)]
            places = max(2, *(len(tail[1]) if tail else 0 for tail in tails))
            currency = row.text("currency").upper()
            balances[key] = TypedBalance(before, after, currency, 10.0**-places)
    return balances
