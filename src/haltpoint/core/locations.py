"""Locations as callers write them: `file:line`, `file:/text/` or a function, then perhaps ` if CONDITION`."""

import re
from collections.abc import Sequence

from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, OverLimit, did_you_mean

MAX_LOCATION_CHARS = 4000
MAX_ADDRESS_CHARS = 300
FORMS = (
    "Use file:line, file:/text of the statement/ or a function name, optionally followed by ' if CONDITION'."
)

# The first colon that starts a line number or a text, unless it follows a drive letter.
_FILE = re.compile(r"(?P<file>(?:[A-Za-z]:[\\/])?+.+?):(?=/|\s*-?\d)", re.DOTALL)
_CONDITION = r"(?:\s+if\s+(?P<condition>\S.*))?"
_LINE = re.compile(r"\s*(?P<line>-?\d{1,9})(?::\d+)?" + _CONDITION, re.DOTALL)
_TEXT = re.compile(r"/(?P<text>.+?)/" + _CONDITION, re.DOTALL)
_IF = re.compile(r"\sif\s")
_NOT_A_FUNCTION = re.compile(r"(?<!:):(?!:)|\.(py|go|c|cc|cpp|h|rs|[cm]?[jt]s|rb|cs)$|^\d|\sif$")


@dataclass(frozen=True, kw_only=True)
class Location:
    file: str | None = None
    line: int | None = None
    text: str | None = None
    function: str | None = None
    condition: str | None = None


def parse_location(written: str) -> Location:
    if len(written) > MAX_LOCATION_CHARS:
        raise OverLimit(f"A location may have {MAX_LOCATION_CHARS:,} characters. Shorten it.")
    if "\0" in written:
        raise BadRequest("The location holds a NUL character. Remove it.")
    written = written.strip()
    head, *condition = _IF.split(written, maxsplit=1)
    start = _FILE.match(head)
    if start:
        rest = written[start.end() :]
        if found := _LINE.fullmatch(rest):
            return Location(file=start["file"], line=int(found["line"]), condition=found["condition"])
        if found := _TEXT.fullmatch(rest):
            return Location(file=start["file"], text=found["text"], condition=found["condition"])
    elif head and not _NOT_A_FUNCTION.search(head):
        name = head.strip().removesuffix("()")
        return Location(function=name, condition=condition[0].strip() if condition else None)
    raise BadRequest(f"Cannot read the location {written[:200]!r}. {FORMS}")


def find_text(lines: Sequence[str], text: str, file: str) -> int:
    """The number of the one line that holds `text`, preferring whole lines to parts, and code to comments."""
    wanted = text.strip()
    found = [number for number, line in enumerate(lines, 1) if wanted in line]
    code = [number for number in found if not lines[number - 1].lstrip().startswith(("#", "//"))]
    whole = [number for number in code if lines[number - 1].strip() == wanted]
    found = whole or code or found
    if not found:
        nearest = did_you_mean(wanted, (f"/{line.strip()}/" for line in lines[:5000]), cutoff=0.6)
        raise BadRequest(f"No line of {file} holds /{text}/. The text is literal, not a pattern.{nearest}")
    if len(found) > 1:
        listed = ", ".join(map(str, found[:10])) + (" and more" if len(found) > 10 else "")
        raise BadRequest(f"/{text}/ is on lines {listed} of {file}. Give more of the text, or a line number.")
    return found[0]


def parse_address(written: str) -> tuple[str, int]:
    """The host and port of `host:port`. A port alone means this machine."""
    if len(written) > MAX_ADDRESS_CHARS:
        raise OverLimit(f"A host and port may have {MAX_ADDRESS_CHARS} characters. Check the address.")
    host, _, port = written.rpartition(":")
    host, port = host.strip().strip("[]") or "127.0.0.1", port.strip()
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65536 and _is_host(host)):
        raise BadRequest(f"Cannot read the address {written[:100]!r}. Use host:port, such as 127.0.0.1:5678.")
    return host, int(port)


def _is_host(host: str) -> bool:
    """Whether the socket module can encode the name. If not, it raises something other than `OSError`."""
    try:
        return bool(re.fullmatch(rb"[!-~]+", host.encode("idna")))
    except UnicodeError:
        return False
