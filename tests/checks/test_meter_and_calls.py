import pytest

from builders import by_relay, detail, named, round_of, row, trials
from relay_assay.checks import permissions, surplus


def surplus_of(rows, official=None):
    return by_relay(surplus.judge(round_of(rows + (official or trials("official", 125)))))["relay"]


@pytest.mark.parametrize(
    ("tokens", "status"), [(30, "pass"), (34, "pass"), (40, "flag"), (2030, "flag"), (5, "pass")]
)
def test_surplus_is_the_median_on_identical_requests(tokens, status):
    rows = trials("relay", 125, input_tokens=tokens)
    rows[0] = rows[0]._replace(input_tokens=99_999)
    finding = surplus_of([*rows, row("relay", "not asked officially", input_tokens=9999)])
    assert (finding.status, finding.effect, finding.n) == (status, tokens - 30, 125)


def test_an_unknown_count_is_not_zero():
    assert surplus_of(trials("relay", 125, input_tokens=None)).status == "inconclusive"


def test_a_surplus_in_one_category_is_found():
    rows = [
        r._replace(category="scale", input_tokens=500) if r.item < "q11" else r
        for r in trials("relay", 125)
    ]
    finding = surplus_of(rows)
    assert (finding.status, finding.effect) == ("flag", 0)
    assert "On scale requests it is +470" in detail(finding)


def test_double_counted_cache_is_named_and_not_corrected():
    official = trials("official", 125, input_tokens=2000)
    twice = surplus_of(trials("relay", 125, input_tokens=3800, cache_read_tokens=1800), official)
    assert twice.effect == 1800
    assert "counted twice" in detail(twice)
    hidden = surplus_of(trials("relay", 125, input_tokens=4410, cache_read_tokens=4380))
    assert "counted twice" not in detail(hidden)
    assert "hidden prompt" not in detail(hidden)


def calls_of(rows, official=None):
    return permissions.judge(round_of(rows + (official or trials("official", 125))))


def test_calls_are_counted_apart_and_in_failed_attempts_too():
    judgement = calls_of(
        [
            *trials("relay", 125),
            row("relay", outcome="error", n_calls=2),
            row("relay", outcome="empty", n_calls=1, tools_declared=0, tool_choice=None),
            row("relay", outcome="empty", n_calls=5, tool_choice="auto"),
        ]
    )
    (finding,), (counts,) = judgement.findings, named(judgement.tables)["permissions"]
    assert (finding.status, finding.effect, len(finding.evidence)) == ("flag", 3, 2)
    assert (counts["calls_under_none"], counts["calls_undeclared"]) == (2, 1)


def test_what_the_official_api_does_too_is_no_fault():
    def with_calls(name, k):
        return [r._replace(n_calls=int(i < k)) for i, r in enumerate(trials(name, 125))]

    assert calls_of(with_calls("relay", 4), with_calls("official", 2)).findings[0].status == "pass"
    assert calls_of(with_calls("relay", 40), with_calls("official", 2)).findings[0].status == "flag"


def test_a_rejected_tool_choice_is_not_a_pass():
    bare = row("relay", tools_declared=0, tool_choice=None)
    (finding,) = calls_of([*trials("relay", 0, 0), bare]).findings
    assert finding.status == "inconclusive"
    assert "unsupported" in detail(finding)


def test_markup_in_the_text_is_reported_and_is_no_call():
    allowed = row("relay", workload="permissions", tool_choice="auto", n_calls=1)
    (finding,) = calls_of([*trials("relay", 125, notes="tool_markup"), allowed]).findings
    assert (finding.status, finding.effect) == ("pass", 0)
    assert "125 replies, against 0" in detail(finding)


def test_a_request_that_only_counts_tokens_adds_nothing_to_the_surplus_in_dollars():
    billed = row("relay", "q0", input_tokens=1030, cost_usd=1032e-6)
    counted = row("relay", "q1", input_tokens=1030, cost_usd=0.0, maybe_billed=False)
    (cell,) = round_of([billed, counted, *trials("official", 125)]).cells()
    assert surplus.cost_of(cell).usd == pytest.approx(1000e-6)


def test_a_relay_that_answered_only_the_preflight_does_not_pass():
    rows = [row("relay", "preflight", workload="preflight"), *trials("relay", 0, 0)]
    assert by_relay(permissions.judge(round_of(rows)))["relay"].status == "inconclusive"


def test_a_few_replies_of_many_earn_no_pass():
    rows = [
        r._replace(input_tokens=30 if k < 3 else None) for k, r in enumerate(trials("relay", 125))
    ]
    official = trials("official", 125)
    assert by_relay(surplus.judge(round_of(rows + official)))["relay"].status == "inconclusive"
    assert by_relay(calls_of(trials("relay", 3, 3)))["relay"].status == "inconclusive"
