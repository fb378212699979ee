"""Tells apart the lines of the debugger's output: prompts, noise, errors and results."""

import re
from collections.abc import Iterable, Iterator, Sequence

from haltpoint.core.errors import AdapterFailed, BadRequest

MAX_LINE_BYTES = 1 << 16
MAX_OUTPUT_CHARS = 8 << 20
ADDRESS = r"[0-9a-fA-F]{8}(?:`?[0-9a-fA-F]{8})?"

_EXCERPT_CHARS = 1500
_PROMPTS = re.compile(r"(?:(?:\|\|\d+:)?(?:\d+:\d{3,}|\?:\?\?\?|(?:\d+: )?l?kd|NoTarget)(?::\w+)?> ?)*+")
_NOISE = re.compile(
    r"\s*+(?:$|\*\*\*|WARNING: |ModLoad: |SYMSRV: |DBGHELP: |NatVis script |Last set context:"
    r"|Unable to (?:load image|verify|add module|read dynamic function)|Missing image name|Resetting default"
    r"|Page \w+ (?:not present|too large)|Type information missing error|Source options are "
    r"|Loading (?:Kernel Symbols|User Symbols|unloaded module list)|\.++$|\.\.\. Retry sending"
    r"|PEB is paged out|Press ctrl-c |Run !sym noisy|You can troubleshoot|You should also verify"
    r"|Browse full module list|The context is partially valid|NOTE: The trap frame|Some register values)"
)
_ERROR = re.compile(
    r"\s*+(?:\^ |Error: |No export \S+ found|(?:\S+ ){1,4}error at '|Unable to (?:insert|set) )"
)


class Unrecognised(AdapterFailed):
    def __init__(self, what: str, lines: Sequence[str]) -> None:
        super().__init__(
            f"DbgEng's {what} is in a form that haltpoint does not know. It said:\n{excerpt(lines)}"
        )


def excerpt(lines: Sequence[str]) -> str:
    text = "\n".join(line.rstrip() for line in lines[:200] if line.strip())
    return f"{text[:_EXCERPT_CHARS]}…" if len(text) > _EXCERPT_CHARS else text or "(nothing)"


def without_prompts(line: str) -> str:
    prompts = _PROMPTS.match(line)
    return line[prompts.end() :] if prompts else line


def is_noise(line: str) -> bool:
    """Whether it is a remark on symbols or modules, which may come between any two lines."""
    return bool(_NOISE.match(line))


def without_noise(lines: Iterable[str]) -> list[str]:
    return [line.rstrip() for line in without_summaries(lines) if not is_noise(line)]


def without_summaries(lines: Iterable[str]) -> Iterator[str]:
    """The lines outside the table of modules whose symbols did not load, which runs to an empty line."""
    is_inside = False
    for line in lines:
        is_inside = bool(line.strip()) if is_inside else "* Symbol Loading Error Summary *" in line
        if not is_inside:
            yield line


def error_in(lines: Sequence[str]) -> str | None:
    """The debugger's error message, if the output has one."""
    at = next((index for index, line in enumerate(lines) if _ERROR.match(line)), None)
    if at is None:
        return None
    said = " ".join(
        line.strip().removeprefix("^ ").removeprefix("Error: ") for line in without_noise(lines[at:])[:5]
    )
    return said[:400]


def checked(lines: list[str]) -> list[str]:
    if message := error_in(lines):
        raise BadRequest(message)
    return lines


def rows(what: str, pattern: re.Pattern[str], lines: Sequence[str]) -> Iterator[re.Match[str]]:
    """The match of each line that is not noise. Raises `Unrecognised` at one that does not match."""
    lines = without_noise(lines)
    for index, line in enumerate(lines):
        if not (found := pattern.fullmatch(line.strip())):
            raise Unrecognised(what, lines[max(index - 2, 0) :])
        yield found


def number(digits: str) -> int:
    return int(digits.replace("`", ""), 16)
