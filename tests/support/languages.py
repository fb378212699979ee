"""The real debuggers, and what each can do. The behaviour suite checks it, and the docs print it."""

import asyncio
import re
import subprocess
import sys
from dataclasses import dataclass, field

import psutil
import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at

NATIVE = (
    "set_data_breakpoints data_breakpoint_info modules read_memory disassemble completions"
    " set_function_breakpoints"
)


@dataclass(frozen=True)
class Language:
    title: str
    adapter: str
    sources: str
    """The path of each program, with {} for its name."""
    can: str
    """The actions that work, of those that an adapter may lack."""
    crash: str
    """What the crash program dies of."""
    tool: str
    """The compiler or runtime."""
    command: str | None = None
    """A particular debugger, instead of the one that haltpoint would find."""
    function: str = "fee"
    memory: str = "&f"
    watched: tuple[str, str] = ("total", "2")
    """What a data breakpoint can watch in the shop's second round, and its next value."""
    attach: list[str] = field(default_factory=list)
    """How to make a process to attach to: a command that runs {source}, or builds it as {built}."""
    in_registries: bool = True

    @property
    def id(self):
        return f"{self.title}-{self.command or self.adapter}".replace(" ", "")

    @property
    def is_native(self):
        return self.adapter in ("lldb-dap", "gdb", "codelldb")

    def source(self, name):
        return PROGRAMS / self.sources.format(name)

    def at(self, name, mark):
        return at(self.source(name), mark)

    def require(self):
        needs.debugger(self.adapter, command=self.command)
        needs.program(self.tool)

    @property
    def settings(self):
        return {"adapters": {self.adapter: {"command": self.command}}} if self.command else {}

    def echo_process(self, folder):
        """The command line of an echo program that can be attached to."""
        if not self.attach or sys.platform != "linux":
            pytest.skip("attaching by process id is not run for this")
        if self.adapter != "js-debug":  # Node is asked with a signal.
            needs.attaching()
        built = folder / "echo"
        words = [word.format(source=self.source("echo"), built=built) for word in self.attach]
        if str(built) not in words:
            return words
        subprocess.run(words, check=True, cwd=self.source("echo").parent)
        return [built]


async def listening(pid):
    """Returns once a debug server listens. Connecting to find out would use up its one client."""
    async with asyncio.timeout(30):
        while not any(each.status == psutil.CONN_LISTEN for each in psutil.Process(pid).net_connections()):
            await asyncio.sleep(0.02)


_C = {
    "sources": "c/{}.c",
    "crash": "SIGSEGV",
    "tool": "cc",
    "attach": ["cc", "-g", "{source}", "-o", "{built}"],
}
_RUST = {
    "sources": "rust/{}.rs",
    "crash": "panic",
    "tool": "rustc",
    "attach": ["rustc", "-g", "{source}", "-o", "{built}"],
}
_GO_BUILD = ["go", "build", "-gcflags=all=-N -l", "-o", "{built}", "{source}"]
JDWP = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,quiet=y,address=127.0.0.1:"
_GDB = f"{NATIVE} goto goto_targets loaded_sources"

LANGUAGES = [
    Language(
        "Python",
        "debugpy",
        "python/{}.py",
        "set_function_breakpoints goto goto_targets modules completions",
        "IndexError",
        sys.executable,
    ),
    Language(
        "Go",
        "dlv",
        "go/{}/main.go",
        "set_function_breakpoints set_data_breakpoints data_breakpoint_info read_memory disassemble",
        "panic",
        "go",
        function="main.fee",
        attach=_GO_BUILD,
    ),
    Language("C, C++", "lldb-dap", can=NATIVE, **_C),
    Language("C, C++", "lldb-dap", can=NATIVE, command="lldb-dap-19", **_C),
    Language("C, C++", "gdb", can=_GDB, **_C),
    Language("Rust", "codelldb", can=f"{NATIVE} goto goto_targets", **_RUST),
    Language("Rust", "lldb-dap", can=NATIVE, **_RUST),
    Language("Rust", "gdb", can=_GDB, **_RUST),
    Language(
        "JavaScript",
        "js-debug",
        "js/{}.js",
        "restart_frame loaded_sources completions read_memory",
        "TypeError",
        "node",
        memory="new Int32Array([f])",
        attach=["node", "--inspect-port=0", "{source}"],
    ),
    Language("Ruby", "rdbg", "ruby/{}.rb", "set_function_breakpoints completions", "IndexError", "ruby"),
    Language(
        "Java",
        "jdi",
        "java/{}/Main.java",
        "set_function_breakpoints restart_frame set_data_breakpoints data_breakpoint_info",
        "ArrayIndexOutOfBoundsException",
        "javac",
        watched=("calls", "3"),
        attach=["java", f"{JDWP}0", "{source}"],
    ),
    Language(
        ".NET",
        "netcoredbg",
        "dotnet/{}/Program.cs",
        "set_function_breakpoints",
        "IndexOutOfRangeException",
        "dotnet",
        in_registries=False,
    ),
]

PAGE = PROGRAMS.parent.parent / "docs" / "languages.md"
OPTIONAL = sorted({action for language in LANGUAGES for action in language.can.split()})


def page():
    """The text of docs/languages.md, with its table of actions brought up to date."""
    columns = [each for each in LANGUAGES if not each.command]
    rows = [
        ["Action", *(f"{each.title} ({each.adapter})" for each in columns)],
        ["---"] * (len(columns) + 1),
        *(
            [f"`{action}`", *("yes" * (action in each.can.split()) for each in columns)]
            for action in OPTIONAL
        ),
        ["All the others", *("yes" for _ in columns)],
    ]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return re.sub(r"(?m)^\| Action \|.*\n(\|.*\n)*", table, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
