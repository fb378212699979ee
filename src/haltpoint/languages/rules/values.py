"""How a language's values are read and summed up, without running any of the program's code."""

import pathlib
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from haltpoint.core.frames import StackFrame, Variable
from haltpoint.inside.native.texts import outside_strings
from haltpoint.languages.rules.digests import Digest, digest_members
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Path

VALUE_CHARS, MEMBER_CHARS = 120, 40
MAX_MEMBERS = 100
RESULT = re.compile(r"(?i)[(\[]?return value[)\]]?|\(return\)|\$ReturnValue")
"""The names that debuggers give to what a call has returned."""


class HitRecorder(NamedTuple):
    """Code that has a program write each hit of a breakpoint to a file, from the breakpoint's condition."""

    install: str
    """Gives 1 if it has installed the recorder, and 0 if that was there. PATH stands for the file."""
    call: str
    """The condition. ARGUMENTS stands for the site's number and the deferred expressions."""
    deferred: str
    """Wraps an expression, CODE, so that the recorder evaluates it."""
    binding: str | None = None
    """Where there are no files: the DevTools binding that is called with each line instead."""
    spelled: Callable[[str, str | None], str] = lambda code, file: code
    """An expression of that source file, as the compiled program understands it."""


class Probe(NamedTuple):
    """What to record at a line."""

    number: int
    file: str
    line: int
    when: str | None
    expect: str | None
    expressions: Sequence[str]


class ValueRules:
    nil = r"(?:\S+ )?(?:nil|null|undefined|<null>|nullptr|NULL|None|0x0+)(?: <nil>)?"
    not_a_value = r"<error|<variable not|<register"
    """How the text begins of what is only a function, a type or an error."""
    dull_types = r"(?i)^function$"
    """The types whose contents tell nothing, such as a mutex's."""
    size = r"(?!)"
    """Finds the number of items at the start of a container's text."""
    unset_value: str | None = None
    """What a local holds before its declaration has run."""
    lists_members = False
    """Listing a value's named members runs none of the program's code."""
    runs_operators = True
    """A debugger that evaluates `a[i]` or `a->b` may call the program's own operator."""
    hit_recorder: HitRecorder | None = None

    def compile_probes(self, probes: Sequence[Probe], rows: pathlib.Path) -> dict[int, str]:
        """Has the run's build include probes that write to `rows`, which is in the run's scratch folder.

        Gives an expression for each probe made. At the line's first stop, it is the process's id if the
        probe is in place. A probe lets every pass stop until the file ROWS.PID.NUMBER exists, and every
        failure of `expect` until ROWS.PID.-1 does.
        """
        return {}

    def is_nil(self, text: str) -> bool:
        return bool(re.fullmatch(self.nil, text))

    def is_worth_showing(self, variable: Variable) -> bool:
        return not (re.match(self.not_a_value, variable.value) or re.search(self.dull_types, variable.type))

    def tidy(self, text: str) -> str:
        """A debugger's text for a value that is no string, less what it adds."""
        return text

    def text_of(self, reader: StopReader, variable: Variable, limit: int = VALUE_CHARS) -> str:
        text = variable.value or variable.type
        if not text.startswith(("'", '"')):
            text = self.tidy(short_addresses(text))
        return reader.shorten(variable.name, text, limit).replace("\n", " ")

    def is_set(self, variable: Variable, code: Outline, line: int) -> bool:
        """False for a local that the source has yet to declare at that line."""
        return variable.value != self.unset_value or variable.name in code.before(line).names

    def is_variable(self, name: str) -> bool:
        """Whether a bare name that is no local may be evaluated, since it cannot be a call."""
        return False

    def member_expression(self, path: Path, key: str, holder: Variable | None, is_exact: bool) -> str | None:
        """An expression that reads the member or item at the end of a path and calls nothing, if one does.

        `holder` is the value of the path before `key`, and `is_exact` says that evaluating that is safe.
        """
        return None

    def pointer_in(self, holder: Variable, members: Sequence[Variable]) -> Variable | None:
        """The member that a smart pointer points through."""
        return None

    async def completed(self, reader: StopReader, local: Variable) -> Variable:
        """A local, with its contents where the debugger shows only a type or an address."""
        return local

    async def expanded(self, reader: StopReader, variable: Variable) -> str | None:
        """A fuller text for a value whose summary is cut short. It costs a request."""
        return None

    async def digests(
        self, reader: StopReader, frame: StackFrame, variables: Sequence[Variable]
    ) -> dict[str, Digest]:
        """For telling whether locals have changed. One that is left out is compared by its text."""
        return {each.name: await digest_members(reader, each) for each in variables}

    def function_of(self, frame: StackFrame, code: Outline) -> Function | None:
        """The function that a frame runs, of those that share its line."""
        return code.function_at(frame.line, self.column_of(frame))

    def column_of(self, frame: StackFrame) -> int | None:
        """Where on its line a frame stands, if the debugger is exact about it."""
        return None


def short_addresses(text: str) -> str:
    return outside_strings(lambda part: re.sub(r"\b0x0+(?=[0-9a-fA-F])", "0x", part), text)
