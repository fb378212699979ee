"""What a Go panic says, before the runtime has put it into words."""

import re
from collections.abc import Iterable

BEGINS = "runtime.gopanic"
"""Every panic passes through this function. Its argument is `e`."""
_BY_RAISER = {
    "runtime.panicmem": "invalid memory address or nil pointer dereference",
    "runtime.panicdivide": "integer divide by zero",
}
_BOUNDS = re.compile(r"runtime\.boundsError\) \{x: (-?\d+), y: (-?\d+),.*\((\d+)\)\}")
_TEXT = re.compile(
    r'(?:interface \{\}|error)\((?:string|[^)]*[eE]rror[^)]*)\) (?:\*?\{\w+: )?"((?:\\.|[^"\\])*)"'
)


def message(value: str, callers: Iterable[str]) -> str:
    """Given Delve's text of the panic's value, and the names of the frames that raised it."""
    called = " ".join(callers)
    if known := next((text for name, text in _BY_RAISER.items() if name in called), None):
        return f"runtime error: {known}"
    if bounds := _BOUNDS.search(value):
        index, length, code = bounds.groups()
        if code == "0":
            return f"runtime error: index out of range [{index}]" + f" with length {length}" * (
                int(index) >= 0
            )
        return "runtime error: slice bounds out of range"
    if text := _TEXT.match(value):
        return re.sub(r'\\(["\\])', r"\1", text[1])
    return value.removeprefix("interface {}")
