"""The `arms` table: what was sent to each arm in a round, and at what prices."""

from typing import Annotated

import pandas as pd

from relay_assay import kinds
from relay_assay.checks.cache import share_kept
from relay_assay.checks.speed import first_tries
from relay_assay.checks.surplus import SurplusCost, surplus_costs
from relay_assay.collect.plan import Role
from relay_assay.collect.simulated import is_simulated
from relay_assay.judging.cells import RoundData
from relay_assay.judging.tables import INTERNAL, SHARE, USD, CellRow, Table

_PRICE = "USD a million tokens"


class ArmRow(CellRow):
    """The requests that were sent to each arm, including the official ones, and their results."""

    role: Annotated[Role, "`relay`, `official` or `control`."]
    official_model: Annotated[str, "The target's id at its vendor."]
    protocol: Annotated[str, "The arm's protocol."]
    simulated: Annotated[bool, "Whether its replies, or those it is compared with, are simulated."]
    started: Annotated[str | None, "When its first request was sent, in ISO 8601 and UTC."]
    ended: Annotated[str | None, "When its last request was sent."]
    runs: Annotated[
        int, "How many runs of the collector sent it requests. Above 1, the round was resumed."
    ]
    side_by_side: Annotated[
        float | None,
        "The share of replies that were collected in the same runs as those of the arm that it is"
        " compared with, in whichever of the two it is lower. Empty for an official arm.",
        SHARE,
    ]
    requests: Annotated[int, "Requests sent, not counting any that the collector lost."]
    delivered: Annotated[int, "Requests that got a complete reply."]
    usage_usd: Annotated[float, "The reported usage at listed prices.", USD]
    input_price: Annotated[float | None, "Its listed input price.", _PRICE]
    output_price: Annotated[float | None, "Its listed output price.", _PRICE]
    official_input_price: Annotated[float | None, "The official input price.", _PRICE]
    official_output_price: Annotated[float | None, "The official output price.", _PRICE]
    surplus_usd: Annotated[
        float | None, "The part of the usage that is token surplus; empty if not measured.", USD
    ]
    against_peers: Annotated[
        bool, "Whether it was compared with other relays, because there was no official arm."
    ]
    model: Annotated[str, "The model id that it was sent."]
    cache_read_price: Annotated[float | None, "Its listed price for a cache read, if any.", _PRICE]
    cache_write_price: Annotated[float | None, "The same for a cache write.", _PRICE]
    request_price: Annotated[float | None, "Its listed price for each request.", USD]
    official_cache_read_price: Annotated[float | None, "The official cache read price.", _PRICE]
    official_cache_write_price: Annotated[float | None, "The official cache write price.", _PRICE]
    surplus_fixed: Annotated[
        float | None, "The part of the surplus that does not grow with the prompt.", "tokens"
    ]
    surplus_rate: Annotated[
        float | None,
        "The further surplus for each official token. Both are empty if no prompt was long.",
        SHARE,
    ]
    cache_kept: Annotated[
        float | None,
        "Its cache reads on repeated prompts, over those of the arms that it is compared with.",
        SHARE,
    ]
    writes_cache: Annotated[bool, "Whether it reported any cache write."]
    first_tries: Annotated[int | None, "Requests that should be answered.", INTERNAL] = None
    first_tries_failed: Annotated[int | None, "Those whose first attempt was not.", INTERNAL] = None


ARMS = Table("arms", ArmRow)


def arms_table(data: RoundData) -> pd.DataFrame:
    cells = list(data.cells())
    cache_kept = {cell.arm.key: share_kept(cell.whole) for cell in cells}
    overlap = {cell.arm.key: cell.overlap for cell in cells}
    tries = {cell.arm.key: first_tries(cell.whole) for cell in cells}
    rows = []
    for arm in data.collected.plan.arms:
        if arm.name in data.analysis.exclude:
            continue
        sent, context = data.rows(arm.key), data.contexts[arm.target]
        prices = arm.endpoint.prices if arm.endpoint.kind is kinds.TEXT else None
        official_prices, reference = context.prices, context.reference
        surplus = data.once(surplus_costs).get(arm.key, SurplusCost())
        rows.append(
            ArmRow(
                round=data.collected.plan.name,
                relay=arm.name,
                target=arm.target,
                role=arm.role,
                official_model=context.model,
                protocol=arm.endpoint.protocol,
                simulated=is_simulated(arm, sent) or bool(reference and reference.simulated),
                started=min((row.sent_at for row in sent), default=None),
                ended=max((row.sent_at for row in sent), default=None),
                runs=len({row.sitting for row in sent}),
                side_by_side=overlap.get(arm.key),
                requests=sum(not row.lost for row in sent),
                delivered=sum(row.delivered for row in sent),
                usage_usd=sum(row.cost_usd or 0.0 for row in sent),
                input_price=prices.input if prices else None,
                output_price=prices.output if prices else None,
                official_input_price=official_prices.input if official_prices else None,
                official_output_price=official_prices.output if official_prices else None,
                surplus_usd=surplus.usd,
                against_peers=context.against_peers,
                model=arm.endpoint.model,
                cache_read_price=prices.cache_read if prices else None,
                cache_write_price=prices.cache_write if prices else None,
                request_price=prices.request if prices else None,
                official_cache_read_price=official_prices.cache_read if official_prices else None,
                official_cache_write_price=official_prices.cache_write if official_prices else None,
                surplus_fixed=surplus.fixed,
                surplus_rate=surplus.rate,
                cache_kept=cache_kept.get(arm.key),
                writes_cache=any(row.cache_write_tokens for row in sent),
                first_tries=len(tries.get(arm.key, [])),
                first_tries_failed=tries.get(arm.key, []).count(False),
            )
        )
    return ARMS.frame(rows)


def price_ratios(arms: pd.DataFrame) -> pd.Series:
    """For each row of `arms`, the mean of two ratios to the official price: input and output."""

    def ratio(column: str) -> pd.Series:
        official = arms[f"official_{column}"]
        return arms[column] / official.where(official > 0)

    return (ratio("input_price") + ratio("output_price")) / 2


def round_starts(arms: pd.DataFrame) -> pd.Series:
    """When each round began, oldest first. A round in which nothing was sent is left out."""
    times = pd.to_datetime(arms["started"], format="ISO8601", utc=True)
    return times.groupby(arms["round"], sort=False).min().dropna().sort_values(kind="stable")
