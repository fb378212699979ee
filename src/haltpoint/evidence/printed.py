"""What a runtime prints as it dies. It tells what a debugger missed, and repeats what it did not."""

import functools
import re
from collections.abc import Callable

from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Stack
from haltpoint.inside.folding import fold
from haltpoint.languages.base import Language
from haltpoint.languages.registry import FOLLOWED
from haltpoint.languages.rules.failures import PrintedError
from haltpoint.runners.registry import runners_of
from haltpoint.session.output import Output

READ_CHARS = 200_000
_PLACE = re.compile(r"(?:^\s+(?:at |from )?|\()(?:file://)?((?:[A-Z]:)?[^():]+):\d+")
_STACK_LINES = 200
_TAP_FAILURE = re.compile(r"(?m)^not ok \d+\b(?!.*# (?i:todo|skip)).*\n(?:[ \t].*\n){0,6}")


def as_output(masked: str) -> Output:
    output = Output(READ_CHARS, redact=False)
    output.write(masked)
    return output


def shortened(text: str, language: type[Language], keeps: Callable[[str], bool]) -> str:
    """The output less its passing tests and its stack traces, but for the lines whose files are kept."""

    def kept(stack: re.Match[str]) -> str:
        lines = stack[0].splitlines(keepends=True)[:_STACK_LINES]
        return "".join(line for line in lines if (place := _PLACE.search(line)) and is_kept(place[1]))

    is_kept = functools.cache(keeps)
    for runner in runners_of(language):
        text = re.sub(runner.passed, "", text, flags=re.MULTILINE)
    return re.sub(language.failures.printed_stacks, kept, text, flags=re.MULTILINE)


def without_reports(output: Output, language: type[Language]) -> Output:
    """The output less a runner's own account of the failures, for a reply that has the failures already."""
    whole = text = output.tail(READ_CHARS)[1]
    for runner in (each for kind in dict.fromkeys((*FOLLOWED, language)) for each in runners_of(kind)):
        text = runner.without_report(text)
    return output if text == whole else as_output(text)


def failed_checks(text: str) -> list[str]:
    """The failures in output of the Test Anything Protocol, each under the nearest title above it."""
    found, text = [], f"\n{text}"
    for failure in _TAP_FAILURE.finditer(text):
        start = text.rfind("\n# ", 0, failure.start()) + 1
        found.append((text[start : text.index("\n", start) + 1] if start else "") + failure[0])
    return found


def error_in(text: str, language: type[Language]) -> Finding | None:
    """The error that ended the program, with its causes, as the runtime printed it."""
    errors = language.failures.printed_error(text)
    related = [Stack(f"caused by {each.title}", _folded(each)[:2]) for each in errors[1:]]
    return Finding("exception", errors[0].title, _folded(errors[0]), related) if errors else None


def _folded(error: PrintedError) -> list[Frame]:
    shown = []
    for index, folded, what in fold(error.frames, lambda each: (each.name, each.line), lambda each: False):
        frame, kind = error.frames[index], f"{what}, and more that were not printed" if folded else ""
        shown.append(Frame(frame.name, frame.file, frame.line, locals=[], folded=folded, folded_kind=kind))
    return shown
