"""A small simulated study, from `assay round` to the reports."""

import html
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
import yaml
from pypdf import PdfReader

from builders import row
from buyer.made_up import Tables
from checks.test_exhibits import EACH_KIND
from relay_assay.analyse import flow
from relay_assay.campaign.studies import open_study
from relay_assay.checks import NAMES
from relay_assay.cli import main
from relay_assay.collect.journal import Journal
from relay_assay.judging.exhibits import Count, Counts, Line, Pair, Part, pair
from relay_assay.judging.exhibits.kinds import stored
from relay_assay.messages import say
from relay_assay.present import wording
from relay_assay.present.board.building import write_board
from relay_assay.present.exchanges import Side, shortened
from relay_assay.present.language import terms
from relay_assay.present.quarto import has_quarto
from relay_assay.present.reports import writing
from relay_assay.present.reports.card import card
from relay_assay.present.reports.confidential import RelayNames, find_confidential
from relay_assay.present.reports.document import as_html, as_pdf
from relay_assay.present.reports.vendor import Disclosure, vendor_report
from relay_assay.spreadsheets.writing import write_csv
from relay_assay.study.relays import COLUMNS

HOSTILE = '../<img src=x>#panic("x") $a'
ADVERT = "<script>x</script> #panic() visit us"
KEY = "sk-" + "t3stK9" * 5
RELAYS = {
    "Honest One": [],
    "padded": [{"kind": "inflated_meter", "extra_input": 300}],
    HOSTILE: [{"kind": "advert", "text": ADVERT}],
    "reseller": [{"kind": "leaked_model", "name": "ＨＯＮＥＳＴ&#45;o\u200bne/big-mini"}],
    "careless": [{"kind": "leaked_model", "name": KEY}],
    "down": [{"kind": "failures", "share": 1, "statuses": [502]}],
}
needs_quarto = pytest.mark.skipif(not has_quarto(), reason="there is no quarto on PATH")


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    root = tmp_path_factory.mktemp("reports")
    folder = root / "config" / "mine"
    rows = [
        [name, "big", f"lab://s{i}", "messages", "big", "", 1, 5] for i, name in enumerate(RELAYS)
    ]
    write_csv(folder / "relays.csv", COLUMNS[:8], rows)
    relays = {f"s{i}": {"faults": faults} for i, faults in enumerate(RELAYS.values())}
    lab = {"models": {"big": {"skill": 1.1}}, "relays": relays}
    model = {"model": "big", "base_url": "lab://official", "input_price": 1, "output_price": 5}
    config = {
        "title": "Operation Kestrel",
        "models": {"big": model},
        "targets": {"big": {}},
        "checks": ["surplus", "echo", "text", "speed"],
        "limits": {"retries": 0},
        "monitor": {"retests": 0},
        "rounds": [],
    }
    (folder / "lab.yaml").write_text(yaml.safe_dump(lab))
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    assert main(["round", "mine", "--directory", str(root)]) == 2  # one relay is down
    study = open_study(root, "mine")
    (entry,) = study.rounds
    assert re.fullmatch(r"\d{8}T\d{6}Z", entry.name)
    flow.run(study)
    return root


@pytest.fixture
def study(collected, tmp_path, monkeypatch):
    """A copy, on a machine with no Quarto."""
    shutil.copytree(collected, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(writing, "has_quarto", lambda: False)
    return open_study(tmp_path, "mine")


def report(study, *words):
    return main(["report", "mine", *words, "--directory", str(study.root)])


def path_of(study, relay, kind, language="en"):
    return study.results / "reports" / language / f"{writing.file_stem(relay)}-{kind}"


def test_the_vendor_sees_both_replies_and_nothing_of_the_buyer(study):
    assert report(study, "PADDED") == 0
    page = path_of(study, "padded", "vendor.html").read_text()
    assert "+300 input tokens" in page and page.count('<figure class="exhibit">') > 0
    assert page.index("Simulated data") < page.index("<h1>")
    for private in ("Kestrel", "Honest", *map(str, wording.DECISIONS.values())):
        assert private not in page

    records = list(Journal(study.journals, study.rounds[0].name).records())
    asked = {r["id"] for r in records if r["type"] == "sent" and r["arm"].startswith("official/")}
    replies = str([r for r in records if r["type"] == "received" and r["id"] in asked])
    ids = set(re.findall(r"(?:msg|req)_\w{20,}", replies))
    assert len(ids) > 10 and not any(id in page for id in ids)
    assert "anthropic-organization-id" not in page

    assert "Fix first" in path_of(study, "padded", "card.html").read_text()


def test_the_vendor_gets_a_command_the_counts_and_its_own_ids(study):
    assert report(study, HOSTILE) == 0
    page = html.unescape(path_of(study, HOSTILE, "vendor.html").read_text())
    assert "-H 'anthropic-version: 2023-06-01'" in page and """'x-api-key: '"$API_KEY\"""" in page
    assert "Set LAB_URL, API_KEY, and paste this once (requests sent: 1)" in page
    own, n = re.search(r"That was so in (\d+) of (\d+) replies, against 0 of", page).groups()
    assert own == n and page.count("Text is added to the answer") == 1

    records = list(Journal(study.journals, study.rounds[0].name).records())
    id = re.search(r">(q[0-9a-f]{15})</td>", page)[1]
    sent, received = (r for r in records if r.get("id") == id)
    assert f">request-id: {received['headers']['request-id']}" in page
    assert f"<td>{sent['at'][:10]} {sent['at'][11:23]}</td>" in page


def test_the_board_opens_a_flag_on_the_request_and_both_replies(study, visit):
    write_board(study, flow.path(study, flow.STANDING), study.results / "board.html")
    page = visit(study.results / "board.html", 360, scripts=1)
    page.locator(".matrix tr", has_text="panic").locator("a.bad").click()
    own, official = page.locator("dialog:visible .sides .data").all_inner_texts()
    assert official and ADVERT not in official
    assert own.startswith(official) and own.endswith(ADVERT)


def test_a_leak_refuses_that_report_alone_and_removes_the_old_one(study, capsys):
    old = path_of(study, "reseller", "vendor.pdf")
    old.parent.mkdir(parents=True)
    old.write_text("old")
    assert report(study) == 3
    error = capsys.readouterr().err
    assert "reseller is refused: it holds another relay's name or host (Honest One)" in error
    assert "careless is refused: it holds something like a key" in error and KEY not in error
    sendable = set(RELAYS) - {"reseller", "careless"}
    assert set(old.parent.iterdir()) == {
        *(path_of(study, relay, "card.html") for relay in RELAYS),
        *(path_of(study, relay, "vendor.html") for relay in sendable),
    }
    assert "<b>Success: </b>0.0%" in path_of(study, "down", "vendor.html").read_text()
    assert "Reject" in path_of(study, "down", "card.html").read_text()


def test_an_internal_term_refuses_until_its_check_is_left_out(study):
    study = replace(study, config=study.config.model_copy(update={"internal_terms": ["VISIT US"]}))
    standing = flow.path(study, flow.STANDING)
    (refusal,) = writing.write_reports(study, standing, "zh", HOSTILE).refusals
    assert "an internal term (VISIT US)" in refusal
    assert writing.write_reports(study, standing, "zh", HOSTILE, ["text"]).refusals == []
    assert "本报告未包含：文本完整性" in path_of(study, HOSTILE, "vendor.html", "zh").read_text()


def test_an_unknown_relay_or_a_stale_analysis_is_an_error(study, capsys):
    assert report(study, "nobody") == 3
    assert "there are: " in capsys.readouterr().err
    (study.journals / "20990101T000000Z.jsonl").touch()
    assert report(study, "padded") == 3
    assert "20990101T000000Z of mine has not been analysed" in capsys.readouterr().err


def test_hostile_text_stays_text_on_a_phone(study, visit):
    assert report(study, HOSTILE) == 0
    page = visit(path_of(study, HOSTILE, "vendor.html"), 360)
    assert page.locator("h1").inner_text() == f"Test report: {HOSTILE}"
    assert ADVERT in page.locator("body").inner_text()
    links = page.locator("nav a")
    assert links.all_inner_texts() == ["Altered text", "The other results", "Delivery over 30 days"]
    links.last.click()
    assert page.locator(":target").inner_text().startswith("Delivery over 30 days")


@needs_quarto
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
def test_hostile_text_stays_text_in_a_chinese_pdf(study, monkeypatch):
    monkeypatch.undo()
    assert report(study, HOSTILE, "--lang", "zh") == 0
    pdf = path_of(study, HOSTILE, "vendor.pdf", "zh")
    text = "".join(subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True).split())
    for shown in ("模拟数据", "如何整改", HOSTILE, ADVERT):
        assert shown.replace(" ", "") in text


@pytest.fixture(scope="module")
def crowded_card():
    tables = Tables()
    for number in range(199):
        tables.cell(f"{number:03}".ljust(80, "宽"), prices=(number + 1, 50))
    for target in range(12):
        tables.cell("W" * 80, target=f"model-{target}" * 7, **dict.fromkeys(NAMES, "flag"))
    market = tables.market()
    return card(market.ranked[-1], market)


def test_the_card_counts_the_replies_that_await_review():
    tables = Tables().cell("a", content="inconclusive")
    tables.add("content", "a", n=49, pending=9, awaiting=7)
    market = tables.market()
    assert b"7 of 49 replies may be harmful" in as_html(card(market.ranked[0], market), "en")


def card_text(language):
    tables = Tables().cell("a", accuracy="flag", dilution="flag", content="inconclusive")
    tables.add("accuracy", "a", hits=97, n=125, official_hits=123, official_n=125, q=1e-6)
    share = {"share": 0.26, "low": 0.19, "high": 0.36, "share_is_confident": True}
    market = tables.add("dilution", "a", q=1e-21, substitute="luna", **share).market()
    page = as_html(card(market.ranked[0], market), language).decode()
    return re.sub(r"<[^>]+>", "", page.partition("<body>")[2])


def test_the_card_says_what_how_much_how_sure_and_what_to_do():
    text = card_text("en")
    for said in (
        "more wrong answers",
        "97 of 125 test answers right, and the official API 123 of 125",
        "About 26% of its answers (19% to 36%) look like those of luna, a different model",
        "Very sure",
        "Do not use it.",
    ):
        assert said in text
    assert not re.search(r"\bq\b|[Ll]abel|e-\d", text)


def test_the_chinese_card_is_chinese_throughout():
    assert set(re.findall(r"[A-Za-z]{2,}", card_text("zh"))) == {"API", "UTC", "luna", "token"}
    assert set(NAMES) <= terms("zh")["check"].keys()


@pytest.mark.parametrize(("gap", "said"), [(0.24, b"more wrong"), (-0.24, b"fewer wrong")])
def test_the_vendor_is_told_the_direction_that_was_measured(gap, said):
    tables = Tables().cell("a", accuracy="flag")
    tables.findings[-1]["effect"] = gap
    page = as_html(vendor_report("a", tables.market(), Disclosure()), "en")
    assert re.findall(rb"\w+ wrong", page) == [said]


def text_of(document):
    page = as_html(document, "en").decode().partition("<body>")[2]
    return html.unescape(re.sub(r"<[^>]+>", "", page))


def test_a_rejected_relays_card_leads_with_what_decided_it_and_offers_no_comfort():
    tables = Tables()
    for target in "abcd":
        tables.cell("a", target=target, tools="flag", context="flag", protocol="flag")
    tables.cell("a", target="e", content="flag", surplus="flag")
    tables.findings[-2] |= {"effect": 12, "n": 49}
    market = tables.market()
    (own,) = market.ranked
    assert (own.decision, own.tier) == ("reject", "verified")
    text = text_of(card(own, market))
    places = ["12 of 49", "What decided it", "content of a", "Also found", "surplus of a"]
    assert sorted(places, key=text.index) == places
    assert not re.search("Verified|Fix first|your own client|Expect failures", text)


def flagged_with(*exhibits):
    tables = Tables().cell("a", text="flag")
    tables.findings[-1]["stored_exhibits"] = stored(exhibits)
    return tables


def test_a_question_that_the_study_withholds_is_not_shown_to_the_vendor():
    secret = Counts(title=say("Contents"), prompt="Name a fish.", counts=(Count("cod", 1, 2),))
    market = flagged_with(replace(secret, has_question=True)).market()
    shown, hidden = (
        text_of(vendor_report("a", market, Disclosure(questions=allowed)))
        for allowed in (True, False)
    )
    assert "Name a fish." in shown and "withholds" not in shown
    assert not re.search(r"fish|\bcod\b", hidden) and "withholds the test questions" in hidden


def test_a_name_that_a_mark_splits_still_refuses_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "has_quarto", lambda: False)
    monkeypatch.setattr(writing, "cited_exchanges", lambda *_: {})
    line = Line(say("Reply"), (Part("via Ac"), Part("me", True)))
    tables = flagged_with(Pair(title=say("Reply"), prompt="", lines=(line,), relay_id="q"))
    study = tables.cell("Acme").study(tmp_path)
    flow.run(study, "standing")
    (refusal,) = writing.write_reports(study, flow.path(study, flow.STANDING), "en", "a").refusals
    assert "(Acme)" in refusal


@needs_quarto
def test_the_pdf_draws_each_kind_of_exhibit_and_links_its_contents():
    report = vendor_report("a", flagged_with(*EACH_KIND).market(), Disclosure())
    (page,) = PdfReader(io.BytesIO(as_pdf(report, "en"))).pages
    for drawn in ("Prompt", "a1 of 2", "1.5", "0.1000"):
        assert drawn in page.extract_text()
    assert len(page["/Annots"]) >= 2


def pages(pdf):
    size = re.search(rb"/MediaBox ?\[0 0 (\d+)\S* (\d+)", pdf).groups()
    return len(re.findall(rb"/Type ?/Page\b", pdf)), [round(int(side), -1) for side in size]


@needs_quarto
def test_the_card_is_one_a4_page_with_200_relays(crowded_card):
    assert pages(as_pdf(crowded_card, "en")) == (1, [600, 840])


@needs_quarto
def test_a_card_that_lists_what_was_not_seen_is_one_page_too():
    tables, passes = Tables(), dict.fromkeys(("surplus", "permissions", "text"), "pass")
    for number in range(9):
        tables.cell(f"relay {number}")
        tables.cell("a", target=f"model-{number}" * 7, **passes)
    tables.cell("a", target="other", **passes, accuracy="flag", cache="flag")
    market = tables.market()
    own = card(next(row for row in market.ranked if row.relay == "a"), market)
    assert b"What the passes did not see" in as_html(own, "en")
    assert pages(as_pdf(own, "en"))[0] == 1


def test_the_html_card_prints_on_one_page(crowded_card, visit, tmp_path):
    (tmp_path / "card.html").write_bytes(as_html(crowded_card, "en"))
    page = visit(tmp_path / "card.html", 360)
    assert "number 200 of 200" in page.locator("body").inner_text()
    assert pages(page.pdf(prefer_css_page_size=True))[0] == 1


def test_file_names_are_safe_and_distinct():
    names = ["a/b", "a b", "a-b", "..", ".", "云雾", "x" * 80, "x" * 79, "😀", "-rf"]
    stems = list(map(writing.file_stem, names))
    assert len(set(stems)) == len(names)
    assert all(re.fullmatch(r"\w[\w-]{0,48}", stem) for stem in stems)
    assert (stems[2], stems[5]) == ("a-b", "云雾")


@pytest.mark.parametrize(
    ("data", "refused"),
    [
        ("Acme Pro at https://pro.example/v1 sells deepseek-v4, a model", False),
        ("Acme Pro resells Acme", True),
        ("via eu.rival.example", True),
        ("ask DeepSeek", True),
    ],
)
def test_own_names_and_fixed_wording_are_no_leak(data, refused):
    own = RelayNames("Acme Pro", ["https://pro.example/v1"], ["deepseek-v4"])
    others = [RelayNames(name, []) for name in ("Acme", "deepseek", "A", "cache")]
    others.append(RelayNames("second key", ["https://pro.example", "https://api.rival.example/v1"]))
    assert bool(find_confidential(data, f"{data} cache", own, others, [])) == refused


def test_an_official_error_loses_what_identifies_the_account():
    error = "Limit of 5000 for org-Ab12Cd34 at acme.cloud.example, trace 77aa88bb"
    headers = json.dumps({"x-trace-id": "77aa88bb", "x-ratelimit-limit": "5000"})
    official = row("official", text="", error_message=error, headers=headers)
    (line,) = pair(say("Reply"), {}, row("a"), official).lines
    shown = "".join(part.text for part in line.other)
    assert shown == "Limit of 5000 for [withheld] at [withheld], trace [withheld]"


def test_a_name_split_between_events_is_read_whole():
    events = (
        f'data: {{"choices":[{{"delta":{{"content":"{part}"}}}}]}}\n\n' for part in ("Ac", "me")
    )
    received = {"status": 200, "headers": {}, "body": "".join(events) + "data: [DONE]\n\n"}
    received |= {"chunks": [], "seconds": 1, "broke": None}
    assert Side({"arm": "a/m/chat"}, received).said == "Acme"


def test_a_cut_never_leaves_part_of_a_word():
    assert shortened(f"one {KEY} two {KEY} three", 12, 12) == "one \n[… 71 …]\n three"
    assert shortened("short", 3, 3) == "short"


def test_a_streams_first_and_last_chunk_times_are_told():
    body = 'data: {"choices":[{"delta":{"content":"a"}}]}\n\ndata: [DONE]\n\n'
    received = {"status": 200, "headers": {}, "body": body, "seconds": 1, "broke": None}
    side = Side({"arm": "a/m/chat"}, received | {"chunks": [[ms, ms] for ms in range(1, 21)]})
    assert str(*side.chunks).endswith(": 20, the first after 1 ms and the last after 20 ms.")
