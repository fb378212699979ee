"""What the SDK tells a handler about a request."""

from collections.abc import Callable
from typing import Any

from mcp.server.context import ServerRequestContext

Context = ServerRequestContext[Any, Any]
OwnerOf = Callable[[Context], str]
