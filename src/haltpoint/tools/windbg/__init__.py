"""The machine-level tools, under the names that users of windbg-mcp know. Importing a module adds its own."""

# isort: off
from haltpoint.tools.windbg import targets, moving, points, memory, symbols, threads, dumps  # noqa: F401
from haltpoint.tools.windbg.tool import TOOLS

__all__ = ["TOOLS"]
