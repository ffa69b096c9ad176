"""What models and gateways leave in the answer's text."""

import re
from typing import Any

from relay_assay.wire.values import objects, string

_THINK_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_INLINE_CODE = re.compile(r"`[^`\n]*`")
_TOOL_MARKUP = re.compile(
    r"<(?:\w{1,20}:)?(?:tool_calls?|tool_use|tool_code|function_calls?)[ >]"
    r"|<(?:\w{1,20}:)?invoke name=|<function=|\[TOOL_CALLS\]"
    # The search is far quicker if no branch starts with a letter.
    r"|=functions\.(?<=\bto=functions\.)"
    r"|<[|｜](?:tool[_▁]call|python_tag|DSML)"
)
_TEXT_PARTS = (None, "text", "output_text")


def text_of(content: Any) -> str:
    """A string, or the top-level text parts of a list."""
    if content is None or isinstance(content, str):
        return content or ""
    texts = []
    for part in content if isinstance(content, list) else objects(content):
        is_text = isinstance(part, dict) and part.get("type") in _TEXT_PARTS
        texts.append(string(part.get("text") if is_text else part))
    return "".join(texts)


def without_thinking(text: str) -> str:
    if not _THINK_TAG.search(text):
        return text
    first, *rest = _THINK_TAG.split(text)
    kept, thinking = [first], False
    for slash, following in zip(rest[::2], rest[1::2], strict=True):
        if slash and not thinking:
            # The chat template held the opening tag, so all of this was thought.
            kept.clear()
        thinking = not slash
        if not thinking:
            kept.append(following)
    return "".join(kept).strip()


def has_tool_markup(text: str) -> bool:
    """Markup that is quoted as code does not count."""
    if "`" in text:
        text = _INLINE_CODE.sub(" ", "\n".join(text.split("```")[::2]))
    return _TOOL_MARKUP.search(text) is not None
