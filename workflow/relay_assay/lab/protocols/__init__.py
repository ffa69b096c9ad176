"""The server's side of each protocol, and the paths at which it is served."""

import re

from relay_assay.lab.protocols.base import Protocol
from relay_assay.lab.protocols.chat import Chat
from relay_assay.lab.protocols.gemini import Gemini
from relay_assay.lab.protocols.messages import Messages
from relay_assay.lab.protocols.responses import Responses

PATHS: list[tuple[re.Pattern[str], Protocol]] = [
    (re.compile(r"v1/chat/completions"), Chat()),
    (re.compile(r"v1/responses(?P<count>/input_tokens)?"), Responses()),
    (re.compile(r"v1/messages(?P<count>/count_tokens)?"), Messages()),
    (
        re.compile(
            r"v1(beta)?/models/.+:(generateContent|streamGenerateContent|(?P<count>countTokens))"
        ),
        Gemini(),
    ),
]
PROTOCOLS = {protocol.name: protocol for _, protocol in PATHS}


def route(path: str) -> tuple[Protocol, bool] | None:
    """The protocol served at a path, and whether the path is its count endpoint."""
    for pattern, protocol in PATHS:
        if match := pattern.fullmatch(path):
            return protocol, bool(match.groupdict().get("count"))
    return None
