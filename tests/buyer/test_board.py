import random
import re

import pytest

from buyer.made_up import Tables
from relay_assay.analyse import flow
from relay_assay.checks import NAMES
from relay_assay.judging.exhibits import (
    Count,
    Counts,
    Entry,
    Ledger,
    Line,
    Pair,
    Part,
    Point,
    Series,
)
from relay_assay.judging.exhibits.kinds import stored
from relay_assay.messages import say
from relay_assay.present.board.building import write_boards

HOSTILE = '"><img src=x onerror=alert(1)><script>x</script>{{ 7*7 }}'
CHECKS = dict.fromkeys(
    ("dilution", "surplus", "balance", "content", "tools", "text", "cache"), "pass"
)
WORDS = say("Reply")
EXHIBITS = [
    Pair(
        title=WORDS,
        prompt=HOSTILE,
        settings=("max_tokens: 16",),
        lines=(Line(WORDS, (Part("x" * 200), Part(f"{HOSTILE}\u200b", True)), (Part("same"),)),),
        relay_id="q000000000000001",
        against="official",
    ),
    Counts(title=WORDS, counts=(Count(HOSTILE, 30, 40, 2, 20, True),), against="peers"),
    Series(title=WORDS, steps=WORDS, measure=WORDS, points=(Point("1", 2000, 500),)),
    Ledger(
        title=WORDS,
        entries=(
            Entry("reading", WORDS, 99.5, at="2026-12-01 00:00:00"),
            Entry("item", WORDS, 1.25, requests=12, tokens=125_000, price=10),
            Entry("excess", WORDS, 0.25),
        ),
    ),
]


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    tables = Tables()
    for ago in range(45):
        for relay in ("good", HOSTILE, "W" * 80, "云雾中转"):
            found = CHECKS | {"tools": "flag" if relay == HOSTILE and ago < 4 else "pass"}
            tables.cell(relay, ago, delivered=50 if ago == 10 else 100, prices=(4, 20), **found)
    for finding in tables.findings:
        if finding["status"] == "flag":
            finding["stored_exhibits"] = stored(EXHIBITS)
    study = tables.study(tmp_path_factory.mktemp("board"), title=HOSTILE)
    (study.config_dir / "notes.csv").write_text(
        'relay,date,topic,note,link\ngood,2026-11-02,retention,<b>30 days</b>,"https://a.example/""x"\n'
    )
    return board_of(study, "zh").with_name("board.html")


def board_of(study, language="en"):
    flow.run(study, "standing")
    return write_boards(study, language)


def test_a_chinese_board_is_renewed_once_it_exists(tmp_path):
    study = Tables().cell("a").study(tmp_path)
    assert board_of(study).name == "board.html"
    (study.results / "board.zh.html").write_text("stale")
    assert "m 的首选" in board_of(study).read_text("utf-8")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_result_opens_its_evidence_in_view(visit, board, width):
    page = visit(board, width, scripts=1)
    assert page.locator("body > :first-child").inner_text().startswith("Simulated")
    assert page.locator("h1").inner_text() == HOSTILE
    shown = page.locator("dialog:visible")
    assert shown.count() == 0

    openers = ("#standing a.tag.bad", "#standing a.tag.warn", ".reason[href^='#e']", ".matrix .bad")
    for link in map(page.locator, openers):
        link.click()
        assert f"tools of {HOSTILE}" in shown.inner_text()
        page.keyboard.press("Escape")
        shown.wait_for(state="detached")

    link.click()
    assert "a flag in 4 of 30 rounds" in shown.inner_text()
    assert (
        shown.locator("code").inner_text()
        == f"assay show mine '{HOSTILE}' --check tools --round d0"
    )
    box = shown.bounding_box()
    assert 0 <= box["x"] <= box["x"] + box["width"] <= width and 0 < box["y"] < 800
    assert shown.evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_each_kind_of_exhibit_is_drawn_with_its_figures_as_text(visit, board):
    page = visit(board, scripts=1)
    page.locator(".matrix a.bad").click()
    pair, counts, series, ledger = page.locator("dialog:visible figure").all()
    assert pair.locator("mark").inner_text() == f"{HOSTILE}\\u200b"
    assert pair.locator(".given .data").all_inner_texts() == [HOSTILE, "max_tokens: 16"]
    assert pair.locator(".other").inner_text().split() == ["Official", "API", "same"]

    def bars(figure):
        shares = [bar.get_attribute("style").split()[1] for bar in figure.locator("i").all()]
        return shares, figure.locator(".bar span").all_inner_texts()

    assert bars(counts) == (["75.0%", "10.0%"], ["30 of 40 (75%)", "2 of 20 (10%)"])
    assert counts.locator(".other small").inner_text() == "Other relays"
    assert bars(series) == (["100.0%", "25.0%"], ["2,000 (+1,500)", "500"])
    assert ledger.locator(".item td").all_inner_texts() == ["", "12", "125,000", "10", "1.2500"]
    assert ledger.locator("mark").inner_text() == "0.2500"


def test_a_past_flag_opens_the_evidence_of_its_own_round(visit, board):
    page = visit(board, scripts=1)
    page.locator(".timeline a").first.click()
    shown = page.locator("dialog:visible")
    shown.locator("li a").click()
    assert "Round of 2026-11-28" in shown.inner_text() and shown.locator("figure").count() == 4


def test_the_chinese_board_has_no_english_of_ours(visit, board):
    page = visit(board.with_name("board.zh.html"), 360, scripts=1)
    page.locator("script, code, .data").evaluate_all("all => all.forEach(each => each.remove())")
    text = page.locator("body").text_content().replace(HOSTILE, "").replace("<b>30 days</b>", "")
    # The made-up findings name their check, and the rest are names.
    theirs = {*CHECKS, "accuracy", "good", "of", "token", "notes", "csv", "speed"}
    assert set(re.findall("[a-z]{2,}", text)) <= theirs


def test_links_resolve_and_the_figures_are_right(visit, board):
    page = visit(board, scripts=1)
    links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
    ids = page.eval_on_selector_all("[id]", "all => all.map(e => '#' + e.id)")
    assert len(ids) == len(set(ids))
    assert set(links) - set(ids) == {'https://a.example/"x'}
    assert page.locator(".matrix td a").count() == 4 * 8

    def row(section):
        return page.locator(f"#{section} tr", has_text="good").first.inner_text().split()

    assert [cell for cell in row("service") if "%" in cell] == ["98.3%", "100%"]
    assert row("prices")[-5:] == ["low", "0.40×", "$4", "/", "$20"]
    assert " ".join(row("notes")) == "good Retention 2026-11-02 <b>30 days</b> Source"
    # Two rounds share a column, and the last column has the odd one.
    assert page.locator(".strip").first.locator("*").count() == 23
    assert page.locator(".timeline a").count() == 3


@pytest.fixture(scope="module")
def long_board(tmp_path_factory):
    """120 rounds, no two alike. R00 grows dearer, and R01 has replies that await review.

    R02 is the cheapest, and has been down for the last three rounds.
    """
    tables, rng = Tables(), random.Random(1)
    for number in range(120):
        ago = (119 - number) / 4
        for relay in range(20):
            found = {check: "flag" if rng.random() < relay / 200 else "pass" for check in NAMES}
            found |= {"content": "inconclusive" if relay == 1 else "pass"}
            price = 5 + 5 * (number >= 60) if relay == 0 else rng.uniform(4, 12)
            delivered = 100 - rng.randrange(relay // 4 + 1)
            if relay == 2:
                price, delivered = 1, 100 * (number < 117)
            tables.cell(f"R{relay:02}", ago, "m", (price, 5 * price), delivered, **found)
            tables.tables["arms"][-1]["surplus_usd"] = rng.random() * relay / 100
            tables.add(
                "speed",
                f"R{relay:02}",
                ago,
                requests=100,
                delivered=delivered,
                seconds_p50=rng.uniform(1, 3),
            )
    tables.add("content", "R01", 0.0, n=49, awaiting=38)
    for finding in tables.findings:
        awaits = (finding["relay"], finding["check"]) == ("R01", "content")
        if awaits or finding["status"] == "flag":
            finding |= {"stored_exhibits": stored(EXHIBITS), "to_review": ["q1"] * awaits}
    return board_of(tables.study(tmp_path_factory.mktemp("long")))


def test_many_different_rounds_make_a_small_page_with_trends_and_warnings(visit, long_board):
    assert long_board.stat().st_size < 1_200_000
    page = visit(long_board, scripts=1)
    price = page.locator("#trends tr", has_text="R00").locator("[data-head='Price index']")
    assert price.inner_text().split() == ["Worse", "0.50×", "→", "1.00×"]
    heights = price.locator("path").get_attribute("d").split()[3::2]
    assert heights == ["20"] * 15 + ["2"] * 15

    def why(relay):
        return page.locator("#standing tr", has=page.locator("th", has_text=relay)).locator(".why")

    assert "down since 2026-11-30 12:00" in why("R02").inner_text()
    assert "38 of 49" in why("R01").locator(".warn").inner_text()
    why("R01").get_by_text("Review m").click()
    shown = page.locator("dialog:visible")
    assert "results/mine/review/sheet.csv" in shown.inner_text() and shown.locator("mark").count()


def test_the_first_screen_of_a_phone_names_the_best_relay_for_each_model(visit, tmp_path):
    tables = Tables().cell("dear").cell("fair", prices=(7, 35))
    tables.cell("swapper", prices=(2, 10), accuracy="flag")
    tables.cell("swapper", target="n", accuracy="flag")
    best = visit(board_of(tables.study(tmp_path)), 390, scripts=1).locator(".best")
    box = best.bounding_box()
    assert box["y"] + box["height"] < 700
    for_m, for_n = (" ".join(text.split()) for text in best.locator("article").all_inner_texts())
    assert for_m.startswith("Best for m fair Primary It is verified")
    assert "0.70×" in for_m and "Next: dear" in for_m and "cheaper relays (1)" in for_m
    assert "Best" not in for_n and "swapper Fix first Open flags: accuracy." in for_n


def test_closing_a_panel_keeps_the_place_and_the_focus(visit, long_board):
    page = visit(long_board, scripts=1)
    page.locator("body > nav").get_by_text("Checks").click()
    address, shown = page.url, page.locator("dialog:visible")
    link = page.locator(".matrix a.bad").last
    for close in (
        lambda: page.keyboard.press("Escape"),
        page.go_back,
        shown.get_by_text("Close").click,
        lambda: page.mouse.click(5, 5),
    ):
        link.focus()
        place = page.evaluate("scrollY")
        page.keyboard.press("Enter")
        assert f"#{shown.get_attribute('id')}" == link.get_attribute("href")
        # One panel leads to another, and both close at once.
        shown.locator("nav a").first.click()
        assert f"#{shown.get_attribute('id')}" != link.get_attribute("href")
        close()
        shown.wait_for(state="detached", timeout=5000)
        assert (page.url, page.evaluate("scrollY")) == (address, place)
        link.and_(page.locator(":focus")).wait_for(timeout=5000)


def test_a_panel_opens_from_its_address_with_or_without_the_script(browser, board):
    for has_script in (True, False):
        with browser.new_context(java_script_enabled=has_script) as context:
            page = context.new_page()
            page.goto(f"{board.as_uri()}#e1")
            page.locator("dialog:visible").get_by_text("Close").click()
            page.locator("dialog:visible").wait_for(state="detached", timeout=5000)


# The cells that lie off the screen, or have a word on two lines.
UNREADABLE = """cells => cells.filter(cell => {
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) return true;
  }
  return cell.getBoundingClientRect().right > innerWidth;
}).map(cell => cell.innerText)"""


@pytest.mark.parametrize("width", [1280, 360])
def test_tables_can_be_read_and_keep_their_headings(visit, long_board, width):
    page = visit(long_board, width, scripts=1)
    page.set_viewport_size({"width": width, "height": 400})
    assert page.eval_on_selector_all(".cards :is(th, td)", UNREADABLE) == []
    # Only a table that is too wide says that it scrolls, and its rows keep their names.
    page.locator("#checks .hint").wait_for(state="visible" if width == 360 else "hidden")
    page.locator("#checks .scroll").evaluate("box => box.scrollTo(9999, 0)")
    assert page.locator("#checks tbody .name").first.bounding_box()["x"] > 0
    for section in ("checks", "service"):
        page.locator(f"#{section} tr").last.evaluate("row => row.scrollIntoView({block: 'end'})")
        assert -1 <= page.locator(f"#{section} thead").bounding_box()["y"] < 100
