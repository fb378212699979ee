"""Ruby's values, exceptions, locks and calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.core.frames import StackFrame, Variable
from haltpoint.core.locations import Location
from haltpoint.dap.client import Refused
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.digests import Digest
from haltpoint.languages.rules.failures import FailureRules, IsLibrary
from haltpoint.languages.rules.reader import StopReader, read_number
from haltpoint.languages.rules.values import MAX_MEMBERS, HitRecorder, ValueRules
from haltpoint.languages.rules.waits import Lock, Wait, WaitRules
from haltpoint.languages.syntax.outline import Function, Outline

_RECORDER = HitRecorder(
    """::Haltpoint.respond_to?(:record) ? 0 : ::File.open(PATH, 'a').then { |file|
  failed = false
  attempt = ->(&read) { begin; read.call; rescue ::StandardError, ::ScriptError => error
    ::Haltpoint.error_text(error)[0, 200]; end }
  show = ->(value) { [::Haltpoint::Values.type_name(value),
    ::Haltpoint::Values.preview(value, 100)] }
  ::Haltpoint.define_singleton_method(:record) { |site, filter, expect, *values|
    row = [site, attempt.call { !!filter.call }]
    row << attempt.call { !!expect.call } if row[1] == true
    values.each { |value| row << attempt.call { show.call(value.call) } } if row[1] == true
    file.syswrite(::JSON.generate(row) + "\\n")
    row[1] == true && row[2] != true && !failed && (failed = true)
  }
  1
}""",
    "(::Haltpoint.respond_to?(:record) ? ::Haltpoint.record(ARGUMENTS) : true)",
    "-> { CODE\n}",
)


class Values(ValueRules):
    unset_value = "nil"
    hit_recorder = _RECORDER

    def is_worth_showing(self, variable: Variable) -> bool:
        return variable.name != variable.value and super().is_worth_showing(variable)  # That is a class.

    def is_variable(self, name: str) -> bool:
        return name[0] in "@$" or name.isupper()  # Any other is a method.

    async def digests(
        self, reader: StopReader, frame: StackFrame, variables: Sequence[Variable]
    ) -> dict[str, Digest]:
        names = [each.name for each in variables if each.name.isidentifier()]
        try:
            body = await reader.request("digests", frameId=frame.id, names=names)
        except Refused:
            return await super().digests(reader, frame, variables)
        return {name: Digest(*each) for name, each in body["digests"].items()}


class Failures(FailureRules):
    printed_stacks = r"^\t(?:from )?.*:\d+:in .*\n"

    def without_noise(self, stack: list[StackFrame], is_library: IsLibrary) -> list[StackFrame]:
        return [each for each in stack if each.file and not each.is_native] or stack


class Waits(WaitRules):
    functions: ClassVar = {
        Wait.SEND: r"SizedQueue#(push|<<)",
        Wait.RECEIVE: r"Queue#(pop|shift|deq)|^pop$",
        Wait.CONDITION: r"ConditionVariable#wait",
        Wait.LOCK: r"(Mutex|Monitor)#(lock|synchronize|enter)$|^synchronize$",
        Wait.CHILD: r"Process\.wait|Kernel#(system|`)",
    }

    def held(self, code: Outline, line: int, is_locking: bool) -> list[str]:
        """A block that runs under a lock has a frame of its own."""
        return [] if is_locking else ["".join(each.path) for each in code.lines(line).locks]

    async def identify(self, reader: StopReader, frame: StackFrame, name: str) -> Lock:
        is_variable = name.lstrip("@$").isidentifier() and (
            Values().is_variable(name)
            or any(each.name == name for each in (await reader.read_locals(frame, 0, MAX_MEMBERS))[0])
        )
        identity = await read_number(reader, frame, f"{name}.__id__") if is_variable else None
        return Lock(name, identity) if identity else await super().identify(reader, frame, name)


class Calls(CallRules):
    is_interpreted = can_stop_on_raise = stops_twice = has_one_line_loops = True
    inner_block = r"^(block|rescue|ensure) .*in "

    def entry(self, file: Path, function: Function, code: Outline) -> tuple[Location, int | None]:
        # rdbg stops on a line in every round of a loop, and on a method only as it is entered.
        return Location(function=".".join((*function.owners[-1:], function.name))), None
