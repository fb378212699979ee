"""The definition of the `debug` tool, and what its actions share."""

import contextlib
from collections.abc import Iterator

from haltpoint.core.errors import BadRequest
from haltpoint.dap.client import Refused
from haltpoint.tools import targets
from haltpoint.tools.definition import Tool
from haltpoint.tools.dispatch import FORMAT, SESSION, TIMEOUT

DEBUG = Tool(
    "debug",
    "Run a program under a real debugger and read its live values, instead of adding prints. "
    'Shortest way: {"action":"launch","program":"app.py","breakpoints":["app.py:14 if x < 0"]} '
    "returns the stop with source, locals and callers; then evaluate, step_over or continue. "
    "launch with test stops at the failing assertion, and with stop_on_entry=false at an uncaught exception. "
    "For a hang, pause shows all threads. Every reply carries the session's state. "
    "help with topic gives an action's parameters.",
    glossary={
        **targets.GLOSSARY,
        "breakpoints": "Each file:line, file:/statement text/ or function, optionally + ' if COND'",
        "stop_on_entry": "launch does unless given breakpoints, test or record",
        "record": "Lets it step_back, reverse_continue and tell history",
        "connect": "host:port, or gdb:host:port for a stub",
        "path_map": "{local folder: remote folder}",
        "add": "Locations",
        "remove": "Breakpoint ids",
        "until": "Location to run to",
        "hit_condition": "5, >3 or %2",
        "log_message": "Logs and goes on: x is {x}",
        "filters": "all, uncaught",
        "just_my_code": "false steps into libraries",
        "frame_id": "From [frame=N]",
        "variables_ref": "From [ref=N]",
        "context": "In evaluate, repl allows statements",
        "session_id": "Default: the last one used",
        "timeout_ms": "How long to wait; running out is harmless",
    },
    common={each.name: each for each in (SESSION, TIMEOUT, FORMAT)},
)


@contextlib.contextmanager
def as_bad_request(doing: str) -> Iterator[None]:
    """Turns an adapter's refusal of what the caller wrote into a BadRequest."""
    try:
        yield
    except Refused as refusal:
        raise BadRequest(f"Cannot {doing[:200]}: {refusal}") from None
