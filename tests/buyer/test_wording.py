"""The search that the shipped studies' pages must pass finds what it is meant to find."""

import pytest

from helpers.wording import complaints


@pytest.mark.parametrize(
    "page",
    [
        "<p>They differ (q = 0.03).</p>",
        "<td>SSNN</td>",
        "<p>流的格式有误：no_start_event。</p>",
        "<p>Rules matched: exec-construct.</p>",
        "<p>Chunks at 12, 31, 47, 80 ms.</p>",
        "<p><b>Emoji are damaged.</b></p><p>Emoji are damaged. It was seen twice.</p>",
        "<p>它的回答与官方模型的回答有明显的不同。它的回答与官方模型的回答有明显的不同。</p>",
    ],
)
def test_a_code_or_a_repeat_is_found(page):
    assert list(complaints(page))


def test_quoted_text_and_another_findings_sentence_are_allowed():
    page = """<h3>a</h3><p>Emoji are damaged.</p><pre>no_start_event</pre>
    <h3>b</h3><p>Emoji are damaged. Of 1,000,000,000. <span class="data">1, 2, 3, 4</span></p>"""
    assert list(complaints(page)) == []
