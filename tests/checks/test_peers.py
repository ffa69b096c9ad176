"""Relays against each other, on counts made by hand."""

import json
from collections import Counter

import pytest

from builders import REQUEST, analysed, bank, by_relay, detail, named, round_of, row, trials
from relay_assay.analyse.standing.alerts import replay
from relay_assay.campaign.planning import plan_round
from relay_assay.campaign.studies import open_study
from relay_assay.checks import accuracy, dilution, metering, surplus, tools
from relay_assay.checks.tools.prompts import NEEDS_CALL
from relay_assay.collect.frozen import bank_path, freeze
from relay_assay.judging.cells import RoundData
from relay_assay.judging.findings import FINDINGS
from relay_assay.judging.peers import NOT_THE_VENDOR
from relay_assay.publish.scrub import Scrubber
from relay_assay.questions.bank import FrozenPanel
from relay_assay.questions.open_choices import open_candidates
from relay_assay.questions.pick_lists import list_candidate
from relay_assay.questions.sequence import Waves
from relay_assay.scaffold import project_files, write_files
from relay_assay.stats.dilution import Panel
from relay_assay.stats.peers import split
from relay_assay.study.config import Analysis
from relay_assay.study.endpoints import seller_of


def stored_panel(questions):
    """Earlier releases asked peers each of a few prompts equally often."""
    ids = [question.id for question in questions]
    design = Panel("t", (), dict.fromkeys(ids, 20), {"t": {id: {} for id in ids}})
    return FrozenPanel(questions=questions, design=design.to_dict())


LIST = list_candidate()
WAVES = Waves(version=2, questions=[LIST], request=REQUEST, budget=40)
PEERS = {"against_peers": True, "waves": WAVES, "bank": None}
DEAD = {"outcome": "error", "error_kind": "server", "text": "", "input_tokens": None}
BARE = {"tools_declared": 0, "tool_choice": None}


def picks(relay, favourite, **changes):
    texts = (
        "\n".join(f"{n}. {favourite if (k + n) % 5 else 'rare'}" for n in range(1, 13))
        for k in range(20)
    )
    return [
        row(relay, f"{LIST.id}/0", **{"text": text} | BARE | changes, workload="dilution", trial=k)
        for k, text in enumerate(texts, 1)
    ]


def statuses(check, rows, **context):
    found = by_relay(check.judge(round_of(rows, context=PEERS | context)))
    assert all(NOT_THE_VENDOR in finding.detail for finding in found.values())
    return "".join(found[relay].status[0] for relay in sorted(found))


@pytest.mark.parametrize(
    ("favourites", "expected"),
    [
        ("aaa", "ppp"),
        ("aab", "ppf"),
        ("aaabc", "pppff"),
        ("baaba", "fppfp"),
        ("aa", "pp"),
        ("ab", "ii"),
        ("abc", "iii"),
        ("aabb", "iiii"),
        ("aabc", "iiii"),
        ("a", "i"),
        # Dead relays have no vote: they neither spoil a majority nor make one.
        ("aab---", "ppfiii"),
        ("ab---", "iiiii"),
    ],
)
def test_only_a_clear_majority_flags(favourites, expected):
    rows = [
        reply
        for n, favourite in enumerate(favourites)
        for reply in picks(f"r{n}", favourite, **DEAD if favourite == "-" else {})
    ]
    assert statuses(dilution, rows) == expected


def test_the_groups_are_a_table_and_no_finding_names_a_rival():
    rows = [r for name, word in zip("wxyz", "aaab", strict=True) for r in picks(f"{name}-co", word)]
    rows += picks("dead", "", **DEAD)
    tables = named(analysed(round_of(rows, checks=["dilution", "surplus"], context=PEERS)))
    groups = {(r["relay"], r["check"]): list(r.values())[4:] for r in tables["peer_groups"]}
    assert len(groups) == 8 and groups["w-co", "dilution"] == [1, 3, 4, True, 3]
    assert groups["z-co", "dilution"] == [2, 1, 4, False, 1]
    assert groups["z-co", "surplus"] == [1, 4, 4, True, 4]
    assert "-co" not in str([finding["detail"] for finding in tables["findings"]])
    assert all(arm["against_peers"] for arm in tables["arms"])


def market(hosts, rows):
    urls = {f"r{n}": f"https://{host}.example/group{n}" for n, host in enumerate(hosts)}
    return round_of(rows, checks=["dilution"], context=PEERS, urls=urls)


@pytest.mark.parametrize(
    ("hosts", "favourites", "expected"),
    [
        ("xxxyz", "bbbaa", "fffpp"),
        ("xxxy", "bbba", "iiii"),
        ("xxx", "aaa", "iii"),
        ("xxx", "aab", "iii"),
        # A seller that cheats under one key only is judged key by key.
        ("xxyz", "abaa", "pfpp"),
        ("xxyz", "abab", "iiii"),
        ("xxxyyy", "aabbba", "iiiiii"),
    ],
)
def test_a_host_has_one_vote_in_the_findings_the_table_and_the_bundle(hosts, favourites, expected):
    data = market(hosts, [r for n, word in enumerate(favourites) for r in picks(f"r{n}", word)])
    aliases = {f"r{n}": f"R0{n}" for n in range(len(hosts))}
    public = RoundData(Scrubber(aliases, {}, anonymise=True).round(data.collected))
    for tables in (named(analysed(data)), named(analysed(public))):
        assert "".join(finding["status"][0] for finding in tables["findings"]) == expected
        assert [row["majority"] for row in tables["peer_groups"]] == [s == "p" for s in expected]


def test_a_sellers_own_keys_do_not_hide_its_surplus_in_dollars():
    rows = [r for n, extra in enumerate([40, 40, 40, 0, 0]) for r in everyday(f"r{n}", extra)]
    rows = [r._replace(cost_usd=(r.input_tokens + r.output_tokens) / 1e6) for r in rows]
    usd = [surplus.cost_of(cell).usd for cell in market("xxxyz", rows).cells()]
    assert usd == pytest.approx([4 * 40 / 1e6] * 3 + [0, 0])


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("https://A.example/claude", "https://a.example.:8443/vip/v1", True),
        ("https://a.example", "https://b.example", False),
        ("lab://one", "lab://two", False),
        ("http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", False),
        ("http://127.0.0.1:1/one/v1", "http://127.0.0.1:1/two/v1", False),
        ("http://127.0.0.1:1/one", "http://127.0.0.1:1/one/v1beta", True),
        ("http://127.0.0.1:1/claude", "http://127.0.0.1:1/codex/v1", True),
    ],
)
def test_which_addresses_are_one_seller(first, second, same):
    assert (seller_of(first) == seller_of(second)) == same


def test_an_excluded_relay_has_no_vote():
    rows = picks("a", "x") + picks("b", "x") + picks("c", "y")
    data = round_of(rows, context=PEERS, analysis=Analysis(exclude=["a"]))
    assert [finding.status for finding in dilution.judge(data).findings] == ["inconclusive"] * 2


def test_a_relay_set_aside_from_a_mixture_rejoins_its_own():
    kinds = "bbaaaa"
    groups = split(6, lambda k, others: sum(kinds[o] != kinds[k] for o in others) and 1 + k % 3)
    assert groups == [(2, 3, 4, 5), (0, 1)]


def everyday(relay, extra=0, tool=12):
    bare = [
        row(relay, f"b{k}", workload="ordinary", input_tokens=31 + k + extra, **BARE)
        for k in range(4)
    ]
    return bare + [
        row(relay, f"o{k}", workload="ordinary", input_tokens=31 + extra + tool) for k in range(8)
    ]


def test_surplus_spares_a_tool_counted_otherwise_and_a_low_count():
    rows = everyday("a") + everyday("b", 3) + everyday("c", tool=286) + everyday("d", -20)
    rows += everyday("e", 40)
    assert statuses(surplus, rows) == "ppppf"
    data = round_of(rows, context=PEERS)
    found = by_relay(surplus.judge(data))
    assert found["e"].effect == 40 and "no overcharge" in detail(found["d"])
    pair, series = found["e"].exhibits
    assert (pair.against, series.points[-1].relay - series.points[-1].other) == ("peers", 40)
    assert not found["a"].exhibits
    assert statuses(surplus, everyday("a") + everyday("b", 40)) == "ii"


def test_the_surplus_in_dollars_is_against_the_other_relays():
    rows = everyday("a") + everyday("b", tool=286) + everyday("c") + everyday("d", 40)
    rows = [r._replace(cost_usd=(r.input_tokens + r.output_tokens) / 1e6) for r in rows]
    usd = [surplus.cost_of(cell).usd for cell in round_of(rows, context=PEERS).cells()]
    assert usd == pytest.approx([0, 0, 0, 4 * 40 / 1e6])


def ladder(relay, factor=1, output=60, thinking=0):
    return [
        row(relay, f"bare_{size}", "1 2 3", workload="metering", category="bare", **BARE)._replace(
            input_tokens=round(size * (factor if size > 900 else 1)),
            output_tokens=output + size % 7 * thinking,
        )
        for size in (21, 53, 502, 1003, 1504, 2005, 2506, 2999)
    ]


def test_metering_finds_a_factor_on_long_input_or_on_output(monkeypatch):
    monkeypatch.setattr(metering.cross_checks, "cache_counted_twice", lambda cell, log: ())
    rows = ladder("a") + ladder("b") + ladder("c", thinking=9) + ladder("d")
    rows += ladder("e", 1.3) + ladder("f", output=90) + ladder("g", 0.8)
    assert statuses(metering, rows) == "ppppffp"
    found = by_relay(metering.judge(round_of(rows, context=PEERS)))
    assert "multiplied by 1.30" in detail(found["e"]) and "counted as 90" in detail(found["f"])
    (series,), (pair,) = found["e"].exhibits, found["f"].exhibits
    assert [p.other for p in series.points if p.marked] == [1003, 1504, 2005, 2506, 2999]
    assert (pair.lines[-1].relay[0].text, pair.lines[-1].other[0].text) == ("90", "60")


def test_accuracy_flags_one_that_knows_less_but_not_one_that_knows_more():
    rows = trials("a", 90) + trials("b", 86) + trials("c", 92) + trials("d", 30) + trials("e", 125)
    assert statuses(accuracy, rows, bank=bank()) == "pppfi"
    found = by_relay(accuracy.judge(round_of(rows, context=PEERS | {"bank": bank()})))
    assert found["d"].effect == pytest.approx(268 / 375 - 30 / 125)
    unbanked = accuracy.judge(round_of(rows, context=PEERS)).findings
    assert {finding.status for finding in unbanked} == {"skipped"}


@pytest.mark.parametrize("compare", ["peers", "official"])
def test_a_study_asks_its_peers_alike_with_no_pilot_and_uses_a_bank_that_it_has(tmp_path, compare):
    config = {"models": {"m": {"model": "m"}}, "rounds": ["r1"], "dilution": {"requests": 20}}
    config["targets"] = {"m": {"official": False, "compare": compare}}
    rows = ["relay,target,base_url,protocol,model,key_env,input_price,output_price"]
    rows += [f"{p},m,http://127.0.0.1/{p},{p},m,,1,1" for p in ("chat", "messages")]
    files = {"study.yaml": json.dumps(config).encode(), "relays.csv": "\n".join(rows).encode()}
    write_files(tmp_path, project_files("s", files))
    study = open_study(tmp_path, "s")
    freeze(bank_path(study, "m"), bank())
    plan = plan_round(study, study.rounds[0], "", ["accuracy", "dilution", "surplus"])
    first, second = ([plan.probes[key] for key in arm.probes] for arm in plan.arms)
    bare = [[p for p in probes if not p.request.tools] for probes in (first, second)]
    assert bare[0] == bare[1]
    sent = Counter(p.workload for p in first for _ in range(p.trials))
    # The lists follow when every peer has ended these, so that all start together.
    among = {"bank": 125, "ordinary": 4}
    assert sent == (among if compare == "peers" else {"ordinary": 8})


def stock_word_market(prompts_with_it):
    """Each relay gives one word to the first half of the trials of so many of ten prompts."""
    questions = open_candidates()[:10]
    rows = [
        row(f"r{relay}", q.id, text, workload="dilution", **BARE)
        for relay, chosen in enumerate(prompts_with_it)
        for number, q in enumerate(questions)
        for k in range(20)
        for text in ["whatever" if k < chosen[number] else f"{number}"]
    ]
    return statuses(dilution, rows, panel=stored_panel(questions), waves=None)


def test_a_stock_word_is_set_aside_in_every_peer_or_in_none():
    # It recurs on five prompts in three of the relays, and by chance on four in the last.
    five, four = [4] * 5 + [0] * 5, [5] * 4 + [0] * 6
    assert stock_word_market([five, five, five, four]) == "pppp"


def test_a_peer_does_not_pass_by_what_is_set_aside():
    assert stock_word_market([[0] * 10] * 3 + [[8] * 10]) == "pppi"
    rows = [r for name in "abcd" for r in trials(name, 125)]
    rows[-50:] = [r._replace(text="Paris") for r in rows[-50:]]
    assert statuses(accuracy, rows, bank=bank()) == "pppi"


def test_a_peer_cannot_pass_on_the_replies_that_it_did_not_refuse():
    shy = [r._replace(outcome="refusal") if k % 5 < 2 else r for k, r in enumerate(picks("d", "x"))]
    assert statuses(dilution, [r for name in "abc" for r in picks(name, "x")] + shy) == "pppi"


def tool_calls(relay, tenths):
    """Thirty requests for a call, of which so many in ten get it."""
    rows = []
    for trial, (item, asked) in enumerate(list(NEEDS_CALL.items()) * 6):
        call = {"id": "c", "name": asked.tool.name, "arguments": json.dumps(asked.arguments)}
        made = {"n_calls": 1, "calls": json.dumps([call]), "outcome": "empty"}
        rows.append(row(relay, item, workload="tools", **made if trial % 10 < tenths else {}))
    return rows


@pytest.mark.parametrize(
    ("tenths", "vendor", "flagged"),
    [
        ((10, 9, 3), "openai", "c"),
        ((10, 9, 0), None, "c"),
        # The model may be this unwilling by itself.
        ((3, 3, 3), "openai", ""),
        # Peers that share a fault do not excuse it.
        ((0, 0, 0), "openai", "abc"),
    ],
)
def test_a_relay_that_loses_tool_calls_is_found_by_its_peers(tenths, vendor, flagged):
    rows = [r for name, n in zip("abc", tenths, strict=True) for r in tool_calls(name, n)]
    found = by_relay(tools.judge(round_of(rows, context=PEERS | {"vendor": vendor})))
    assert "".join(name for name in "abc" if found[name].status == "flag") == flagged
    if tenths[2] == 3 and flagged:
        assert "21 of 30 replies, against 3 of 60 at the other relays" in detail(found["c"])


def diluting(relay, every):
    """Every so many replies are another model's."""
    both = zip(picks(relay, "usual"), picks(relay, "other"), strict=True)
    return [other if k % every == every - 1 else usual for k, (usual, other) in enumerate(both)]


def e_values(data):
    return {
        row.relay: row.e_value for row in dilution.judge(data).tables.rows(dilution.PEER_EVIDENCE)
    }


def test_of_the_peers_that_pass_only_the_most_unlike_one_gains_evidence():
    rows = [*picks("a", "usual"), *picks("b", "usual"), *picks("c", "usual"), *diluting("d", 5)]
    data = round_of([*rows, *diluting("e", 100)], context=PEERS, analysis=Analysis(q=1e-6))
    found = by_relay(dilution.judge(data))
    assert {finding.status for finding in found.values()} == {"pass"}
    assert [name for name, e_value in e_values(data).items() if e_value > 1] == ["d"]
    assert [name for name, finding in found.items() if finding.exhibits] == ["d"]


def test_no_evidence_adds_up_against_a_single_other_seller():
    rows = [*picks("a", "usual"), *diluting("b", 5)]
    assert e_values(round_of(rows, context=PEERS, analysis=Analysis(q=1e-6))) == {}


def test_peers_that_pass_each_round_are_told_apart_by_the_rounds_together():
    def one(number):
        name, at = f"2027010{number}T000000Z", f"2027-01-0{number}T00:00:00"
        rows = [*picks("a", "usual"), *picks("b", "usual"), *diluting("c", 4)]
        rows = [each._replace(round=name, sent_at=at) for each in rows]
        analysis = Analysis(q=1e-6)
        return round_of(rows, context=PEERS, analysis=analysis, checks=["dilution"], name=name)

    tables = analysed(*map(one, range(1, 6)))
    assert set(tables[FINDINGS]["status"]) == {"pass"}
    (known,) = (watch for watch in replay(tables, 365) if watch.known)
    assert (known.relay, known.measure) == ("c", "dilution")
    assert known.level == pytest.approx(0.25, abs=0.1)
