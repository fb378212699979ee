"""Evidence gathered through a debug session, for the languages that have no collector.

Its code loads on first use, since a run with a collector needs none of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["diagnose", "trace_call", "trace_values"]
_MODULES = {"diagnose": "diagnosis", "trace_call": "calls", "trace_values": "values"}

if TYPE_CHECKING:
    from haltpoint.evidence.debugged.calls import trace_call
    from haltpoint.evidence.debugged.diagnosis import diagnose
    from haltpoint.evidence.debugged.values import trace_values
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
