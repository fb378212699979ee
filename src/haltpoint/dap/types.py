"""The shapes of DAP messages. Adapters bend the specification, so they are left loose."""

from typing import Any

Body = dict[str, Any]
