"""Java's values, exceptions, locks and calls."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from haltpoint.core.frames import StackFrame, Thread, Thrown, Variable
from haltpoint.core.locations import Location
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.languages.java import sources, thread_dump, waits
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.failures import FailureRules, IsLibrary, PrintedError, Severity
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.rules.values import ValueRules
from haltpoint.languages.rules.waits import ThreadState, WaitRules
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Path as MemberPath

_PLAIN_KEY = re.compile(r"(?!.*(\+\+|--))[\w$. */%+-]+")
_HEAD_FIRST = re.compile(r"\b(while|do)\b|\bfor *\( *;")
"""A loop that runs nothing before its first round."""


class Values(ValueRules):
    size = r"[\w$.]+\[(\d+)\]"
    runs_operators = False

    def is_worth_showing(self, variable: Variable) -> bool:
        is_noise = variable.name == "args" and variable.value.startswith("String[0]")
        return not is_noise and super().is_worth_showing(variable)

    def is_variable(self, name: str) -> bool:
        return not name[0].isupper() or name.isupper()  # Any other is a class, which a lookup might load.

    def member_expression(
        self, path: MemberPath, key: str, holder: Variable | None, is_exact: bool
    ) -> str | None:
        return "".join(path) if holder and _PLAIN_KEY.fullmatch(key) else None

    def function_of(self, frame: StackFrame, code: Outline) -> Function | None:
        is_lambda = ".lambda$" in frame.name
        around = filter(code.grammar.is_function, code.lines(frame.line).nodes)
        fitting = [each for each in around if (each.type == "lambda_expression") == is_lambda]
        return code.function_of(max(fitting, key=lambda each: each.first)) if fitting else None


class Failures(FailureRules):
    printed_stacks = r"(?:^\t+(?:at .*|\.\.\. \d+ more)\n)+"
    crash_types = ()
    rethrows = threads_die_alone = True
    exit_function = "java.lang.Runtime.exit"

    def severity(self, thrown: Thrown | None, stack: Sequence[StackFrame], is_library: IsLibrary) -> Severity:
        return Severity.ENDS_THREAD if thrown and thrown.is_unhandled else Severity.UNKNOWN

    def printed_error(self, output: str) -> list[PrintedError]:
        _, found, text = output.rpartition('Exception in thread "main" ')
        errors: list[PrintedError] = []
        for line in f"Caused by: {text}".splitlines() if found else ():
            if line.startswith("Caused by: "):
                errors.append(PrintedError(line.removeprefix("Caused by: "), []))
            elif line.startswith("\tat "):
                call = thread_dump.read_call(line.removeprefix("\tat "))
                name = f"{call.owner}.{call.method}"
                errors[-1].frames.append(
                    StackFrame(id=0, thread_id=0, name=name, file=call.file, line=call.line)
                )
        return errors


class Waits(WaitRules):
    def __init__(self, outline: Callable[[str], Outline]) -> None:
        self._outline = outline

    def thread_name(self, thread: Thread, number: int) -> str:
        return thread.name

    async def states(
        self, reader: StopReader, stacks: Mapping[int, Sequence[StackFrame]]
    ) -> Mapping[int, ThreadState]:
        try:
            listed = (await reader.request("monitors"))["threads"]
        except Refused:
            return {}
        threads = [_thread(each, stacks[each["id"]]) for each in listed if each["id"] in stacks]
        has_all = not any(each["id"] not in stacks and each["hasFrames"] for each in listed)
        return waits.states(threads, self._outline, has_all)


def _thread(listed: Body, stack: Sequence[StackFrame]) -> waits.JvmThread:
    awaited = listed.get("waitsFor") or {}
    return waits.JvmThread(
        id=listed["id"],
        stack=stack,
        is_waiting=listed["state"] in ("waiting", "sleeping"),
        is_timed=listed["timed"],
        is_blocked=listed["state"] == "blocked",
        lock=waits.lock_name(awaited["type"]) if awaited else None,
        owner=awaited.get("owner"),
        has_ended_owner=bool(awaited.get("ownerEnded")),
        entered=listed["entered"],
    )


class Calls(CallRules):
    is_interpreted = can_stop_on_raise = stops_twice = True

    def entry(self, file: Path, function: Function, code: Outline) -> tuple[Location, int | None]:
        """A line may hold a lambda beside other code, and a loop's head is passed in each round."""
        package = sources.package_of(file)
        place = f"{package}{'.' * bool(package)}{function.name or 'lambda'}"
        return Location(function=f"{place}@{file.name}:{function.first}-{function.last}"), None

    def entry_repeats(self, code: Outline, line: int) -> bool:
        heads = (code.lines(first).text for first, _ in code.loops_around(line)[:1])
        return any(_HEAD_FIRST.search(each) for each in heads)
