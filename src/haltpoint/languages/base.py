"""What a language knows: its source, its builds, its runtime and its debuggers."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from haltpoint.adapters.host import Host
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.results import Json
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Attach, Launch, Target
from haltpoint.languages.coverage import Coverage
from haltpoint.languages.profiling import Profiler
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.dumps import ThreadDumper
from haltpoint.languages.rules.failures import FailureRules
from haltpoint.languages.rules.values import ValueRules
from haltpoint.languages.rules.waits import WaitRules
from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process

_outline = functools.lru_cache(maxsize=16)(Outline)


class Toolchain(NamedTuple):
    programs: tuple[str, ...]
    """Any one of them will do."""
    advice: str
    """What `doctor` says if none is installed."""


class FailureTrap(NamedTuple):
    """A function that is called for a failure of which the debugger knows nothing."""

    function: str
    type: str
    message: str
    """A pattern, whose last match in the program's output holds the message."""


class Unbound(NamedTuple):
    """A breakpoint for which the debugger has found no code."""

    file: Path | None
    """None for a function's."""
    said: str
    """The debugger's own words, if any."""
    program: Path | None
    """What is running, if that is one file on this machine."""
    loaded: Collection[str]
    """The source files that the debugger has announced."""


class Collector(ABC):
    """Code of ours that gathers evidence inside a program, in place of a debugger.

    A `config` holds the question and where to report. `evidence/probed/messages.py` has the reports.
    """

    reads_source = True
    """It finds functions and a line's names itself. Otherwise the question gives it their places."""
    serves_programs = True
    """It is preferred to a debugger for a plain program, and not only for tests, commands and traces."""
    adapter_args: tuple[str, ...] = ()
    """Those of its debugger's arguments that it honours too."""

    @abstractmethod
    def hook(self, host: Host, config: Json) -> Hook:
        """What gets it into each process of its language under a command."""

    def direct_start(
        self, target: Launch, env: dict[str, str], hook: Hook
    ) -> tuple[list[str], dict[str, str]]:
        """The words and the environment, which has the hooks already, with which to start a command."""
        return list(target.command), env

    @abstractmethod
    async def launch(self, host: Host, target: Launch, config: Json) -> Process:
        """Starts the program with the collector in it."""

    async def enter(self, host: Host, target: Attach, config: Json) -> None:
        """Gets the collector into a running process. Only one that `serves_programs` is asked to."""
        raise NotImplementedError

    @abstractmethod
    def check_expression(self, expression: str) -> None:
        """Raises BadRequest for one that cannot be evaluated, or would change the program."""

    def check_function(self, name: str) -> None:
        """Raises BadRequest for what cannot name a function."""
        return

    def last_stack(self, dumped: str, output: str) -> list[StackFrame]:
        """The stack that the runtime wrote to a file or its output, where the collector could not run."""
        return []


class Language:
    """One language, for one target. The defaults serve any that an adapter is declared for."""

    name = "other"
    title = ""
    aliases: tuple[str, ...] = ()
    adapters: tuple[str, ...] = ()
    """Its debuggers, the best first."""
    toolchain: Toolchain | None = None
    spare_adapters: tuple[str, ...] = ()
    """Others that can do a fair job on one of its executables."""

    # How a target is recognised

    suffixes: tuple[str, ...] = ()
    project_files: tuple[str, ...] = ()
    """Patterns for the files that mark a project's folder."""
    runtimes: tuple[str, ...] = ()
    """How the names of its interpreters and debug servers begin."""
    ports: tuple[int, ...] = ()
    """Where its debug servers usually listen."""

    # How its programs are read

    grammars: Sequence[Grammar] = ()
    """The last also serves a file whose suffix none of them has."""
    collector: Collector | None = None
    coverage: Coverage | None = None
    """Set if the suspects of a failing test come from block coverage."""
    values = ValueRules()
    failures = FailureRules()
    waits = WaitRules()
    calls: type[CallRules] = CallRules
    failure_trap: ClassVar[FailureTrap | None] = None
    reads_input_anywhere = False
    """The program may wait for input on any thread."""
    starts_from_source = False
    """Each new process runs the source as it is then: it is no build, and no fork."""

    def __init__(self, target: Target, root: Path, is_remote: bool) -> None:
        self.target = target
        self.root = root
        """The project's folder."""
        self.is_remote = is_remote
        """The debugger runs on another machine."""
        self.is_debugged = True
        """False while a program is prepared for a run in which no debugger stops it."""

    @classmethod
    def is_executable(cls, path: Path) -> bool:
        """Whether a file is one of its compiled programs, going by the contents."""
        return False

    @classmethod
    def has_module(cls, target: Launch) -> bool:
        """Whether the target's `module` is one of its own. Python gets those that no language has."""
        return False

    async def prepare(self, target: Target, host: Host) -> Target:
        """The target, ready for the debugger: built, and with its runtime found."""
        return target

    def thread_dumper(self, target: Attach) -> ThreadDumper | None:
        """What examines a running process, if its debugger cannot enter one by its id."""
        return None

    @classmethod
    def profiler(cls) -> type[Profiler] | None:
        """Its runtime's profiler. Importing that is left until a profile is asked for."""
        return None

    # Commands

    @classmethod
    def builds(cls, command: Sequence[str]) -> bool:
        """Whether a command is its toolchain's way to build a program and run it."""
        return False

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        """Each executable that a command of its toolchain would run, built, and as it would run it."""
        raise NotImplementedError

    @classmethod
    def variables_for_command(cls, target: Launch) -> Mapping[str, str]:
        """What makes the project's own tools found, as in a shell that is set up for the project."""
        return {}

    @classmethod
    def installed_copy(cls, file: Path, interpreter: Path) -> Path | None:
        """The copy of a project's file that an interpreter's environment has, if it has one."""
        return None

    # Source

    @classmethod
    def outline(cls, path: Path | str) -> Outline:
        suffix = str(path).rpartition(".")[2].lower()
        grammar = next((each for each in cls.grammars if suffix in each.suffixes), cls.grammars[-1])
        return _outline(grammar, tuple(source_lines(path)))

    async def source_folders(self) -> Sequence[Path]:
        """Further folders that a breakpoint's file may be relative to."""
        return ()

    def short_path(self, path: str) -> str:
        """A file outside the project, in a form that `source_folders` can find again."""
        return path

    def breakpoint_line(self, file: Path, line: int) -> int:
        """The line that a breakpoint should go on, where the debugger would choose badly."""
        return line

    def breakpoint_column(self, file: Path, line: int) -> int | None:
        """The column that a breakpoint needs, where the debugger would otherwise miss it."""
        return None

    @classmethod
    def defines(cls, file: Path, name: str) -> bool:
        """Whether a file defines a function of that bare name."""
        return bool(cls.grammars) and any(True for _ in cls.outline(file).functions(name))

    def why_unbound(self, asked: Unbound) -> str | None:
        """The cause, as a clause, and then what would bind it."""
        return None

    def reload_trap(self, versions: Collection[tuple[Path, int]]) -> Location | None:
        """A function breakpoint that fires as one of the files is loaded with another modification time."""
        return None

    # Expressions

    def check_expression(self, expression: str) -> None:
        """Raises BadRequest for one that can never be evaluated."""

    def as_condition(self, expression: str) -> str:
        """An expression that gives a boolean."""
        return expression

    def address_expressions(self, expression: str) -> Sequence[str]:
        """Expressions to try in turn for the memory behind one: where it points, or else where it lies."""
        return expression, f"&({expression})"

    # Frames

    def is_library(self, frame: StackFrame) -> bool:
        """Whether a frame runs code that is not the user's."""
        return frame.is_subtle or not frame.has_source

    def is_runtime(self, frame: StackFrame) -> bool:
        """Whether a frame only carries out a crash or a wait, so that its caller is the place to show."""
        return False

    def is_generated(self, frame: StackFrame) -> bool:
        """Whether a frame is a wrapper that the compiler has made."""
        return False

    def is_assigned(self, name: str, frame: StackFrame) -> bool:
        """False for a local that the debugger lists although its declaration has yet to run."""
        return True

    # Exceptions

    def describe_exception(self, thrown: Thrown, output: str) -> Thrown:
        """An exception, with what the program's latest output adds to it."""
        return thrown

    def caught_by_runtime(self) -> str | None:
        """A condition for the exceptions that count as uncaught, although the runtime catches them."""
        return None

    def is_harmless(self, stack: Sequence[StackFrame], wants_caught: bool) -> bool:
        """Whether an exception with that stack is to be passed over, while caught ones stop."""
        return False
