"""The MCP server. No tool takes a URL, a key, a path or a sum of money."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from relay_assay.checks import NAMES
from relay_assay.errors import AssayError
from relay_assay.quick.mcp_service import NOTICE, Json, McpService
from relay_assay.quick.options import OPTIONS

INSTRUCTIONS = (
    "Checks whether an LLM API relay delivers the model and the token counts that it sells."
    f" Look at `findings` first, then `quote`, and `check` or `compare` only if it is worth the"
    f" cost. When you report a pass, say what its `unseen` lists. {NOTICE}"
)
_READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_SPENDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False)

Target = Annotated[str | None, Field(description="The model. Needed if several are sold.")]
_CHECKS_HELP = f"{OPTIONS['checks'].flag.help.capitalize()}, any of: {', '.join(NAMES)}."
Checks = Annotated[list[str] | None, Field(description=_CHECKS_HELP)]
Only = Annotated[list[str] | None, Field(description="Compare just the relays of these names.")]


@contextmanager
def _as_tool_error() -> Iterator[None]:
    """The SDK shows an agent the message of a `ToolError`, and of no other exception."""
    try:
        yield
    except (AssayError, OSError) as error:
        raise ToolError(str(error)) from None


def _raise_if_error(result: Json) -> Json:
    if result["verdict"] == "error":
        raise ToolError(json.dumps(result))
    return result


def create_server(service: McpService) -> MCPServer:
    server = MCPServer("relay-assay", instructions=INSTRUCTIONS, log_level="WARNING")
    relay_name = Field(description="A relay's name.", json_schema_extra={"enum": [*service.relays]})

    @server.tool(annotations=_READ_ONLY)
    def quote(
        relay: Annotated[str, relay_name] = "",
        target: Target = None,
        checks: Checks = None,
        only: Only = None,
    ) -> Json:
        """What a check of this relay should cost, and how much may still be spent. Free.

        With no relay, it is what `compare` should cost.
        """
        with _as_tool_error():
            return service.quote(relay or None, target, checks or (), only or ())

    @server.tool(annotations=_SPENDS)
    def check(
        relay: Annotated[str, relay_name], target: Target = None, checks: Checks = None
    ) -> Json:
        """Test the relay now: consistent, inconsistent or inconclusive. Spends the user's money.

        It can take minutes. If the call times out, do not repeat it: read `findings` later.
        """
        with _as_tool_error():
            return _raise_if_error(service.check(relay, target, checks or ()))

    @server.tool(annotations=_SPENDS)
    def compare(target: Target = None, checks: Checks = None, only: Only = None) -> Json:
        """Test all the relays of one model now, and rank them, best first. Spends the user's money.

        It can take minutes. If the call times out, do not repeat it: read `findings` later.
        """
        with _as_tool_error():
            return _raise_if_error(service.compare(target, checks or (), only or ()))

    @server.tool(annotations=_READ_ONLY)
    def findings(relay: Annotated[str, relay_name]) -> Json:
        """This relay's latest quick checks and round, and the latest comparison. Free."""
        with _as_tool_error():
            return service.findings(relay)

    return server
