"""Makes a caller's text safe to put in a command.

The debugger's language has no escapes that work everywhere, so what could end a command is never sent.
"""

import re
from pathlib import PureWindowsPath

from haltpoint.core.errors import BadRequest, OverLimit

MAX_EXPRESSION_CHARS = 1000

# Besides separators and quotes: aliases, comments, scripts, and the objects of `dx` that run commands.
_FORBIDDEN = re.compile(r"[^ -~\w]|[;\"{}\\`]|\$[$<>]|\$u\d|\bDebugger\b|@\$(?:cur|script)|@@", re.IGNORECASE)
_PATH = re.compile(r"(?:[A-Za-z]:)?[\w .,+=@#~()\[\]\\/-]+")


def expression(text: str) -> str:
    """A C++ expression, in brackets that it cannot leave."""
    if len(text) > MAX_EXPRESSION_CHARS:
        raise OverLimit(f"DbgEng takes expressions of up to {MAX_EXPRESSION_CHARS:,} characters. Shorten it.")
    if found := _FORBIDDEN.search(text):
        raise BadRequest(f"DbgEng cannot take {found[0]!r} in an expression. To run a command, call command.")
    depth = 0
    for char in text:
        depth += (char == "(") - (char == ")")
        if depth < 0:
            break
    if depth or not text.strip() or re.sub(r"'[^'()]'", "", text).count("'"):
        raise BadRequest(f"Cannot read the expression {text[:100]!r}. Check its brackets and quotes.")
    return f"({' '.join(text.split())})"


def pattern(text: str) -> str:
    """A pattern for `x` that matches at least the names that `text` does. The caller must filter them."""
    name = text.partition("(")[0][:MAX_EXPRESSION_CHARS]
    return re.sub(r"[^A-Za-z0-9_:~?*]+", "*", name) or "*"


def source_line(module: str, path: str, line: int) -> str:
    """The debugger's expression for a line. An unsafe folder is left out: the file's name matches too."""
    name = next((each for each in (path, PureWindowsPath(path).name) if _PATH.fullmatch(each)), None)
    if name is None:
        raise BadRequest("DbgEng cannot take this file's name. Break on a function instead.")
    return f"`{module}!{name}:{line}`" if re.fullmatch(r"\w+", module) else f"`{name}:{line}`"
