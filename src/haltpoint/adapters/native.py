"""What the debuggers of C, C++ and Rust share."""

import contextlib
import dataclasses
import functools
import json
import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from haltpoint.adapters import aborts, cargo, compilers
from haltpoint.adapters.base import Adapter, Trap
from haltpoint.adapters.binaries import lacks_debug_information, language_of
from haltpoint.adapters.connection import Connection
from haltpoint.core.conditions import HitCondition
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Target
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.inside.native.calls import MARK
from haltpoint.process.running import executable_of
from haltpoint.process.system import find_program

_SYSTEM = re.compile(
    r"^/(usr/(local/)?(include|lib|src/debug)|lib|rustc|rust/deps|Library/Developer|Applications/Xcode)"
    r"|[\\/](\.cargo[\\/](registry|git)|lib[\\/]rustlib|include[\\/]c\+\+"
    r"|Microsoft Visual Studio|sysdeps)[\\/]"
)
_FOREIGN_SOURCE = re.compile(
    r"(?i)(?!.*[\\/](vctools|minkernel|onecore|crt|glibc[^/]*)[\\/]|/usr/src/)([a-z]:)?[\\/]"
)
_RUST_PATH = re.compile(
    r"^/rustc/\w+/|.*[\\/]rustlib[\\/]src[\\/]rust[\\/]"
    r"|.*[\\/]registry[\\/]src[\\/][^\\/]+[\\/]"
)
_PANIC = re.compile(r"thread '.*?'.* panicked at .*\n((?:(?!note: |stack backtrace:).+\n?)*)")
_LENGTHS = (".len", ".length", ".vec.len", ".base.table.table.items", ".base.map.table.table.items")
"""Where Rust keeps the length of a Vec, a slice, a String, a HashMap and a HashSet."""
_LOADER = """
import sys, types
for name, text in {sources!r}.items():
    module = sys.modules.setdefault("_haltpoint" + name, types.ModuleType("_haltpoint" + name))
    module.__package__, module.__path__ = "_haltpoint", []
    exec(compile(text, "haltpoint" + name, "exec"), vars(module))
{call}
"""


def loader(modules: Sequence[str], call: str = "") -> str:
    """One line of Python that loads modules of `inside/native`, then runs `call` on the last, `module`."""
    texts = {f".{name}": Path(INSIDE, "native", f"{name}.py").read_text(encoding="utf-8") for name in modules}
    code = _LOADER.format(sources={"": "", **texts}, call=call)
    return f"exec(bytes.fromhex('{code.encode().hex()}'), dict(globals()))"


@functools.cache
def rust_scripts() -> Path | None:
    """The folder of the toolchain's value printers."""
    rustc = find_program("rustc")
    done = rustc and subprocess.run(
        [rustc, "--print", "sysroot"], capture_output=True, text=True, check=False
    )
    folder = Path(done.stdout.strip(), "lib", "rustlib", "etc") if done else None
    return folder if folder and folder.is_dir() else None


class NativeConnection(Connection, ABC):
    background: Callable[[Awaitable[None]], None]
    is_rust = False
    is_local = False
    """The program is a process on this machine."""
    extras: ClassVar[frozenset[str]] = frozenset()
    """The operations that `call` offers beyond those of every debugger."""

    @abstractmethod
    async def evaluate(self, arguments: Body) -> Body: ...

    async def do_evaluate(self, arguments: Body) -> Body:
        """No debugger can call a Rust method that has been inlined, as `len` always is."""
        try:
            return await self.evaluate(arguments)
        except Refused:
            text = arguments["expression"]
            for member in _LENGTHS if self.is_rust and ".len()" in text else ():
                with contextlib.suppress(Refused):
                    return await self.evaluate({**arguments, "expression": text.replace(".len()", member)})
            raise

    @abstractmethod
    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        """The output of a command in the debugger's own language."""

    @abstractmethod
    async def load_machine(self) -> None:
        """Adds the machine-level operations to those that `call` offers."""

    async def load_passes(self) -> None:
        """Adds `record_passes` to the functions that `call` offers."""
        raise NotSupported("This debugger cannot record a breakpoint's passes.")

    async def call(self, function: str, frame_id: int | None = None, /, **arguments: Any) -> Any:
        """The result of a function of `inside/native`."""
        printed = await self.run_command(
            f"haltpoint {json.dumps([function, arguments]).encode().hex()}", frame_id
        )
        if MARK not in printed:
            raise NotSupported(
                f"This needs the debugger's Python scripting, which failed: {printed.strip()[-300:]}"
            )
        reply = json.loads(printed.rpartition(MARK)[2].partition("\n")[0])
        if "error" in reply:
            raise Refused(function, reply["error"])
        return reply["result"]

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await self.client.request("stackTrace", arguments)
        for frame in body.get("stackFrames") or ():
            frame["name"] = short_name(frame.get("name") or "??")
            source = frame.get("source") or {}
            if (
                not frame.get("line")
                or not source.get("path")
                or "`" in source["path"]
                or source["path"][0] == "@"
            ):
                frame.pop("source", None)  # It is a disassembly.
            elif "sourceReference" in source:
                del source["sourceReference"]
        return body


def short_name(name: str) -> str:
    """A function's name without its parameters, template arguments and Rust's hash."""
    if "operator" in name or len(name) > 5000:
        return name[:200]
    if name.startswith("___lldb_unnamed_symbol"):
        return "??"
    name = re.sub(r"::h[0-9a-f]{16}$", "", name).replace("(anonymous namespace)::", "")
    for _ in range(20):
        name = re.sub(r"(?:::|(?<=[\w}]))<[^<>]*>", "", name)
    return re.sub(r"(?<=\w)\([^()]*(\([^()]*\)[^()]*)*\)( const)?$", "", name)


def stub_address(target: Target) -> str:
    """The `host:port` to connect to, fit to go in a debugger's command."""
    host, port = target.connect or ("", 0)
    if not re.fullmatch(r"[\w.:-]+", host):
        raise BadRequest(f"{host[:100]!r} is no host name. Use host:port.")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def assignment(arguments: Body) -> Body:
    """`setExpression` as `evaluate`."""
    text = f"{arguments['expression']} = ({arguments['value']})"
    return {"expression": text, "frameId": arguments.get("frameId"), "context": "watch"}


class Native(Adapter):
    needs_source = False
    is_rust = False
    records_passes = False
    """Its connection has `load_passes`."""
    _is_test = False

    async def built(self) -> Target:
        """The target, with its source built into an executable."""
        target = self.target
        program, env = target.program, target.environment()
        if target.module:
            raise BadRequest(f"{self.name} runs no module. Pass program.")
        if target.runtime:
            raise BadRequest(f"{self.name} takes no runtime. To choose a compiler, set CC or CXX in env.")
        if target.attaching or self.is_remote:
            program = program or (executable_of(target.process_id) if target.process_id else None)
        elif target.test:
            program, args, cwd = await cargo.build_test(self.host, target.test, target.cwd, env)
            variables = {"CARGO_MANIFEST_DIR": str(cwd), **target.env}  # Tests find their data by it.
            target = dataclasses.replace(
                target, test=None, cwd=cwd, args=(*args, *target.args), env=variables
            )
            self._is_test = True
        elif program:
            is_rust_source = program.suffix == ".rs" or program.name == "Cargo.toml" or program.is_dir()
            manifest = cargo.manifest_for(program) if is_rust_source else None
            if manifest and (made := await cargo.build_program(self.host, program, manifest, env)):
                program = made
            elif program.suffix.lower() in (*compilers.C, *compilers.CPP, *compilers.RUST):
                program = await compilers.compile_file(self.host, program, env)
        if program and not (self.is_remote or target.dump) and lacks_debug_information(program):
            self.host.note(
                f"{program.name} has no debug information, so it has no lines or variables to show. "
                "Build it with -g and do not strip it, or pass its source as program."
            )
        self.is_rust = bool(program and language_of(program) == "rust")
        return dataclasses.replace(target, program=program if not target.attaching else target.program)

    def what_to_launch(self, built: Target) -> Body:
        return {"program": self.there(built.program), "args": list(built.args), "cwd": self.there(built.cwd)}

    def variables(self, built: Target) -> Mapping[str, str]:
        """The program's whole environment; on another machine, what is added to the one over there."""
        added = {name: value for name, value in built.env.items() if value is not None}
        return added if self.is_remote else built.environment()

    def what_to_attach_to(self, built: Target) -> Body:
        program = self.there(built.program)
        return {"program": program, "pid": built.process_id, "stopOnEntry": built.stop_on_entry}

    def fitted(self, connection: NativeConnection) -> Connection:
        connection.background, connection.is_rust = self.host.background, self.is_rust
        connection.is_local = not (self.is_remote or self.target.connect or self.target.postmortem)
        return connection

    def traps(self) -> Sequence[Trap]:
        entry = [Trap("main", "entry")] if self.target.stop_on_entry and not self.target.attaching else []
        if entry and self._is_test:
            entry = [Trap((self.target.test or "").rpartition("::")[2], "entry")]
        return entry + [Trap("rust_panic", "exception")] * self.is_rust

    def is_trap_stop(self, trap: Trap, frames: Sequence[Body]) -> bool:
        # rustc wraps the user's main in a C one.
        frame = frames[0]
        return not (
            self.is_rust and trap.reason == "entry" and frame.get("name") == "main" and self.is_library(frame)
        )

    def explain_trap(self, output: str) -> tuple[str, str]:
        return "panic", ["", *_PANIC.findall(output)][-1]

    def explain_exception(self, exception: Body, output: str) -> Body:
        """A program that aborts has just said why."""
        if exception.get("exceptionId") != "SIGABRT":
            return exception
        if thrown := aborts.uncaught_exception(output):
            return {"exceptionId": thrown[0], "description": thrown[1] or "uncaught"}
        return {**exception, "description": said} if (said := aborts.reason(output)) else exception

    def hit_condition(self, condition: HitCondition) -> str | None:
        return None  # To these debuggers it is a number of hits to ignore.

    def as_register(self, name: str) -> str:
        """The expression for a register."""
        return f"${name}"

    def as_condition(self, expression: str) -> str:
        return expression if self.is_rust else f"!!({expression})"

    def is_library(self, frame: Body) -> bool:
        path = (frame.get("source") or {}).get("path")
        if (dump := self.target.postmortem) and not (path and os.path.isfile(path)):
            # A dump's source is seldom here.
            is_unnamed = any(frame["name"].startswith(f"{name}+") for name, _, _ in dump.modules[:1])
            return not (_FOREIGN_SOURCE.match(path) and not _SYSTEM.search(path) if path else is_unnamed)
        return not path or bool(_SYSTEM.search(path)) or not (self.is_remote or os.path.isfile(path))

    is_machinery = is_library

    def is_assigned(self, name: str, frame: Body) -> bool:
        """Goes by the source: a name that the function first mentions on this line or later is not."""
        lines, line = source_lines((frame.get("source") or {}).get("path") or ""), frame.get("line") or 0
        if self.is_rust or not 1 < line <= len(lines) or not name.isidentifier():
            return True
        word = re.compile(rf"\b{name}\b")
        if re.search(r"\b(for|while)\b|\)\s*\{", lines[line - 1]) and word.search(lines[line - 1]):
            return True
        for text in reversed(lines[max(line - 2000, 0) : line - 1]):
            if word.search(text):
                return True
            if text.startswith("}"):
                break
        return not any(word.search(text) for text in lines[line - 1 : line + 2000])

    def short_path(self, path: str) -> str:
        return _RUST_PATH.sub("", path, count=1)
