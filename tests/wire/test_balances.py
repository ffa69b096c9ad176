import contextlib
import json
from dataclasses import asdict

import pytest

from relay_assay.wire.balances import READERS, Unreadable, balance_url
from wire.samples import WRONG, places, to_bytes, with_value

QUOTA = {"total_used": 250_000, "total_available": 1_000_000}
CNY, USD = ({"currency": c, "total_balance": b} for c, b in [("CNY", "9.50"), ("USD", "0.00")])
KNOWN = [
    ("one-api", {"object": "list", "total_usage": 150.25}, (1.5025, None, None)),
    ("new-api", {"code": True, "message": "ok", "data": QUOTA}, (0.5, 2, "USD")),
    ("new-api", {"data": QUOTA | {"unlimited_quota": True}}, (0.5, None, "USD")),
    ("sub2api", {"remaining": 0, "unit": "USD"}, (None, 0, "USD")),
    ("sub2api", {"remaining": -1, "quota": {"used": 3}}, (3, None, "USD")),
    ("sub2api", {"balance": 4, "usage": {"total": {"cost": 9, "actual_cost": 3}}}, (3, 4, "USD")),
    ("openrouter", {"data": {"usage": 0, "limit_remaining": None}}, (0, None, "USD")),
    ("litellm", {"info": {"spend": 1.5, "max_budget": 10}}, (1.5, 8.5, "USD")),
    ("deepseek", {"is_available": True, "balance_infos": [USD, CNY]}, (None, 9.5, "CNY")),
]


@pytest.mark.parametrize(("name", "body", "expected"), KNOWN)
def test_readings(name, body, expected):
    reading = READERS[name].read(to_bytes(body))
    assert (reading.spent, reading.remaining, reading.currency) == expected


@pytest.mark.parametrize(("name", "body", "expected"), KNOWN)
def test_any_wrong_value_is_read_or_unreadable(name, body, expected):
    for path in places(body):
        for value in WRONG:
            with contextlib.suppress(Unreadable):
                reading = READERS[name].read(to_bytes(with_value(body, path, value)))
                assert json.dumps(asdict(reading), allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"<!doctype html>", "web page"),
        (b"\xff", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "neither"),
        (b'{"remaining": -1}', "neither"),
        (b'{"error": {"message": "No."}, "total_usage": 0}', "No."),
        (b'{"success": false, "message": "No.", "data": {"total_used": 0}}', "No."),
        (b'{"code": false, "message": "No.", "data": {"total_used": 0}}', "No."),
    ],
    ids=range(8),
)
def test_no_balance_is_not_zero(name, body, reason):
    with pytest.raises(Unreadable, match=reason):
        READERS[name].read(body)


def test_two_funded_currencies_are_unreadable():
    with pytest.raises(Unreadable, match="several currencies"):
        READERS["deepseek"].read(to_bytes({"balance_infos": [CNY, USD | {"total_balance": "1"}]}))


@pytest.mark.parametrize(
    ("name", "base", "url"),
    [
        ("one-api", "http://h/R01/v1/", "http://h/R01/v1/dashboard/billing/usage"),
        ("new-api", "http://h/v1/chat/completions", "http://h/api/usage/token/"),
        ("sub2api", "http://h/v1beta", "http://h/v1/usage"),
        ("openrouter", "http://h/api/v1", "http://h/api/v1/key"),
        ("openrouter", "http://api/v1", "http://api/api/v1/key"),
        ("litellm", "http://h/R01", "http://h/R01/key/info"),
        ("deepseek", "http://h/anthropic/v1", "http://h/user/balance"),
    ],
)
def test_urls(name, base, url):
    assert balance_url(name, base) == url


def test_a_round_stays_within_new_apis_rate_limit():
    assert 2 * READERS["new-api"].max_reads <= 20
