"""What the SDK tells a handler about a request."""

from collections.abc import Callable
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

Context = ServerRequestContext[Any, Any]
OwnerOf = Callable[[Context], str]


def refuse_cursor(parameters: object) -> None:
    """Refuses any cursor, since every list fits on one page."""
    if getattr(parameters, "cursor", None):
        raise MCPError(INVALID_PARAMS, "This list has only one page. Leave out cursor.")
