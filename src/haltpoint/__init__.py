"""A debugger for AI agents. The names here are its whole Python API; they load on first use."""

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "Debugger",
    "HaltpointError",
    "__version__",
    "compare",
    "diagnose",
    "profile",
    "trace_call",
    "trace_values",
]

TYPE_CHECKING = False  # Importing typing would slow every `haltpoint debug` command.
if TYPE_CHECKING:
    from haltpoint.api import (
        Answer,
        Debugger,
        HaltpointError,
        compare,
        diagnose,
        profile,
        trace_call,
        trace_values,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'haltpoint' has no attribute {name!r}")
        from haltpoint import api

        return getattr(api, name)
