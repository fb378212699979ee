"""Printing a reply: as it is into a pipe, and in colour on a terminal. It imports almost nothing."""

import os
import re
import sys

BOLD, _DIM, RED, GREEN, _THIN_GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "1;32", "32", "33", "36"
_BAR_CELLS = 20
_RULES = (
    (r"^█+", _YELLOW),
    (r"^> +\d+ .*", BOLD),
    (r"^  +\d+( .*)?$", _DIM),
    (r"^(-- |note: ).*", _YELLOW),
    (r"^ *… .*|^(can|ended): .*|^exit code .*", _DIM),
    (r"(?:(?<=: )|(?<=  )|(?<==> ))[\w.\[\]']+(?==[^=])", _CYAN),
    (r"(?<= )[^\s:]+:\d+$", _THIN_GREEN),
)


def show(text: str, is_error: bool, is_json: bool, headline: str = BOLD, has_shares: bool = False) -> None:
    """Prints a reply. `headline` is the colour of its first line, unless it is an error."""
    stream = sys.stderr if is_error and not is_json else sys.stdout
    if stream is None:  # The caller has closed it, and wants only the exit code.
        return
    encoding = stream.encoding or "utf-8"
    if has_shares and stream.isatty() and not (is_json or is_error):
        text = _with_bars(text, "█░" if encoding.lower().startswith("utf") else "#.")
    if stream.isatty() and not is_json and not os.environ.get("NO_COLOR"):
        text = _paint(text, RED if is_error else headline)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _with_bars(text: str, cells: str) -> str:
    """Draws each share between the verdict and the summary. What follows those is the program's own text."""

    def bar(found: re.Match[str]) -> str:
        full = max(round(int(found[1]) * _BAR_CELLS / 100), 1)
        return f"\n{cells[0] * full}{cells[1] * (_BAR_CELLS - full)} {found[1]:>3}% "

    ranking, mark, rest = text.partition("\n-- ")
    return re.sub(r"\n(\d+)% ", bar, ranking) + mark + rest


def _paint(text: str, headline: str) -> str:
    # The program's own text must not send control codes to the terminal.
    first, *rest = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", lambda found: repr(found[0])[1:-1], text).split("\n")
    return "\n".join([_coloured(first, headline), *map(_paint_line, rest)])


def _paint_line(line: str) -> str:
    for pattern, colour in _RULES:
        painted, count = re.subn(pattern, _coloured(r"\g<0>", colour), line)
        if count:
            return painted
    return line


def _coloured(text: str, colour: str) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m"
