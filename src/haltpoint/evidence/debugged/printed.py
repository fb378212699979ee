"""What a runtime prints as it dies. It tells what the debugger missed, and repeats what it did not."""

import functools
import re
from collections.abc import Callable
from urllib.parse import unquote

from haltpoint.evidence.shapes import Finding, Frame, Stack
from haltpoint.inside.folding import fold

_STACKS = re.compile(
    r"^\n?(?:goroutine \d+ .*:|runtime stack:)\n(?:.+\n)*"  # Go
    r"|^stack backtrace:\n(?: +.*\n)*|^note: (?:Some details are|run with `RUST_BACKTRACE).*\n"  # Rust
    r"|^ +(?:at )?.*\bnode:\S+:\d+:\d+\)?(?: \{)?\n|^ +at .*:\d+:\d+\)?(?: \{)?\n|^\n?Node\.js v[\d.]+\n"
    r"|^node:\S+:\d+\n.*\n *\^\n\n"
    r"|^Shadow bytes around(?:.*\n)+?==\d+==ABORTING\n"  # AddressSanitizer
    r"|^\t(?:from )?.*:\d+:in .*\n",  # Ruby
    re.MULTILINE,
)
_PASSED = re.compile(
    r"^test \S+ \.\.\. ok\n"  # Rust
    r"|^=== RUN +\S+\n(?==== RUN| *--- PASS)|^ *--- PASS: .*\n"  # Go
    r"|^\[ RUN +\] \S+\n\[ +OK \] .*\n|^\[-{10}\] .*\n",  # GoogleTest
    re.MULTILINE,
)
_PLACE = re.compile(r"(?:^\s+(?:at |from )?|\()(?:file://)?((?:[A-Z]:)?[^():]+):\d+")
_STACK_LINES = 200
_NODE_DIED = re.compile(
    r"^(\S.*):(\d+)\n.*\n *\^*\n+((?:(?!\S.*:\d+\n.*\n *\^).*\n){1,300}?)\nNode\.js v", re.M
)
_NODE_FRAME = re.compile(r"(?m)^ +at (?:async )?(?:(.*) \()?(?:file://)?(.+?):(\d+):\d+\)?(?: \{|,)?$")
_NODE_CAUSE = re.compile(r"(?m)^ +(?:\[cause\]: |(?=\w*Error\b.*\n +at ))")


def without_stacks(text: str, keeps: Callable[[str], bool]) -> str:
    """The output less its passing tests and its stack traces, but for the lines whose files are kept."""

    def kept(stack: re.Match[str]) -> str:
        lines = stack[0].splitlines(keepends=True)[:_STACK_LINES]
        return "".join(line for line in lines if (place := _PLACE.search(line)) and is_kept(place[1]))

    is_kept = functools.cache(keeps)
    return _STACKS.sub(kept, _PASSED.sub("", text))


def node_error(text: str) -> Finding | None:
    """The error that ended Node, with its causes. V8 does not stop for an overflow or a syntax error."""
    found = _NODE_DIED.search(text[-30_000:])
    if found is None:
        return None
    first, *causes = map(_stack, _NODE_CAUSE.split(found[3])[:6])
    if not first["frames"] and not found[1].startswith("node:"):
        file = unquote(found[1].removeprefix("file://"))
        first["frames"] = [{"name": "<module>", "file": file, "line": int(found[2]), "locals": []}]
    related: list[Stack] = [
        {"title": f"caused by {each['title']}", "frames": each["frames"][:2]} for each in causes
    ]
    return {"kind": "exception", "title": first["title"], "frames": first["frames"], "related": related}


def _stack(text: str) -> Stack:
    listed: list[Frame] = [
        {"name": name or "<anonymous>", "file": unquote(file), "line": int(line), "locals": []}
        for name, file, line in _NODE_FRAME.findall(text)
        if not file.startswith("node:")
    ]
    shown = []
    for index, folded, what in fold(listed, lambda each: (each["name"], each["line"]), lambda each: False):
        shown.append(listed[index])
        if folded:
            shown[-1] |= {"folded": folded, "folded_kind": f"{what}, and more that Node did not print"}
    return {"title": re.split(r"\n +at ", text)[0].strip(), "frames": shown}
