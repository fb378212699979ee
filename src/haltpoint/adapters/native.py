"""What the debuggers of C, C++ and Rust share."""

import base64
import contextlib
import functools
import json
import re
import subprocess
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.target import Attach, Launch, is_served
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.inside.native.calls import MARK
from haltpoint.inside.native.parsing import needs_help, parse
from haltpoint.process.spawn import Process
from haltpoint.process.system import find_program

CHILD = BlindSpot("process", "the program started a child process, and children are not followed")
EXPRESSIONS = ("parsing", "objects", "methods", "expressions")
"""The modules of our own evaluator, which every debugger loads."""
_UNREADABLE = (
    "Names, members, indexing, arithmetic, comparisons and simple methods such as v.len() and "
    's.starts_with("a") work; closures, macros and most other calls do not'
)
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
    # lldb-dap 21 dies of a message that is longer than a pipe's 64 KiB.
    packed = base64.b64encode(zlib.compress(code.encode())).decode()
    return f"exec(__import__('zlib').decompress(__import__('base64').b64decode('{packed}')), dict(globals()))"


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
    counts_hits = False  # To these debuggers, a hit condition is a number of hits to ignore.
    _has_passes = False
    is_rust = False
    is_local = False
    """The program is a process on this machine."""
    extras: ClassVar[frozenset[str]] = frozenset()
    """The operations that `call` offers beyond those of every debugger."""

    @abstractmethod
    async def evaluate(self, arguments: Body) -> Body: ...

    async def do_evaluate(self, arguments: Body) -> Body:
        """Strings, containers and smart pointers go to our own evaluator, and the rest to the debugger's."""
        text = arguments["expression"]
        ours = await self._work_out(arguments, False) if needs_help(text, self.is_rust) else {"why": ""}
        if "why" not in ours:
            return ours
        try:
            return await self._in_full(arguments, await self.evaluate(arguments))
        except Refused as refusal:
            why, is_parsed = ours["why"], parse(text, self.is_rust) is not None
            if not why and is_parsed and not text.isidentifier():
                ours = await self._work_out(arguments, True)
                if "why" not in ours:
                    return ours
            if not why:
                why = one_line(str(refusal))
                if self.is_rust and not is_parsed and re.search(r"\w!?\(", text):
                    why = f"{why.partition('; ')[0].rstrip('.')}. {_UNREADABLE}"
            raise Refused("evaluate", why) from None

    async def _in_full(self, arguments: Body, body: Body) -> Body:
        """lldb's adapters sum up a struct in a few words."""
        is_cut = body.get("variablesReference") and "...}" in str(body.get("result"))
        if is_cut and not arguments.get("format") and parse(arguments["expression"], self.is_rust):
            with contextlib.suppress(Refused):
                fuller = await self._work_out(arguments, True)
                return {**body, "result": fuller.get("result", body["result"])}
        return body

    async def _work_out(self, arguments: Body, has_failed: bool) -> Body:
        """The answer to `evaluate`, or `why` there is none."""
        asked = {"text": arguments["expression"], "is_rust": self.is_rust, "has_failed": has_failed}
        if arguments.get("frameId") is None:
            return {"why": ""}
        try:
            found: Body = await self.call("work_out", arguments["frameId"], **asked)
        except NotSupported:  # The debugger has no Python.
            return {"why": ""}
        if name := found.pop("expression", None):  # By its name the debugger can list its members.
            try:
                listable = await self.evaluate(
                    {**arguments, "expression": self.register_expression(name[1:])}
                )
                return {**listable, **found}
            except Refused:
                if not found:
                    raise
        return found

    def has_our_condition(self, breakpoint: Body, request: Body) -> bool:
        """Whether the condition of a DAP breakpoint is one for our own evaluator."""
        is_c = str((request.get("source") or {}).get("path")).endswith(".c")
        return needs_help(breakpoint.get("condition") or "", self.is_rust, is_c)

    @abstractmethod
    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        """The output of a command in the debugger's own language."""

    @abstractmethod
    async def load_machine(self) -> None:
        """Adds the machine-level operations to those that `call` offers."""

    async def load_futures(self) -> None:
        """Adds `pending_futures` to the functions that `call` offers, in a debugger that has it."""

    def register_expression(self, name: str) -> str:
        return f"${name}"

    @functools.cached_property
    def whole_lines(self) -> set[int]:
        """The ids of breakpoints that stop once for each pass of their line, however many parts it has."""
        return set()

    def with_pass(self, stopped: Body) -> Body:
        """A `stopped` event, marked if the session need not guess whether it begins a pass."""
        is_known = self.whole_lines.intersection(stopped.get("hitBreakpointIds") or ())
        return {**stopped, "isNewPass": True} if is_known else stopped

    async def record_passes(self, frame_id: int, **site: object) -> None:
        if not self._has_passes:
            self._has_passes = True
            await self.load_passes()
        self.whole_lines.update(await self.call("record_passes", frame_id, **site))

    async def load_passes(self) -> None:
        """Adds `record_passes` to the functions that `call` offers, in a debugger that has it."""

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


def one_line(error: str) -> str:
    """A debugger's complaint, without its traceback or its picture of the source."""
    error = re.sub(r"(?m)^ *\d* +\|.*$", "", error).strip()
    if "Traceback (most recent" in error:
        error = error.splitlines()[-1]
    errors = re.findall(r"error: (?:<user expression \d+>:[\d:]+ )?(.+)", error)
    return "; ".join(errors) or " ".join(error.split())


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


def stub_address(target: Attach) -> str:
    """The `host:port` to connect to, fit to go in a debugger's command."""
    host, port = target.address or ("", 0)
    if not re.fullmatch(r"[\w.:-]+", host):
        raise BadRequest(f"{host[:100]!r} is no host name. Use host:port.")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def assignment(arguments: Body) -> Body:
    """`setExpression` as `evaluate`."""
    text = f"{arguments['expression']} = ({arguments['value']})"
    return {"expression": text, "frameId": arguments.get("frameId"), "context": "watch"}


class Native(Adapter):
    recorder = "gdb"
    needs_source = False

    @property
    def is_rust(self) -> bool:
        return self.language == "rust"

    def connection(
        self, client: Client, process: Process | None, request: str, arguments: Body
    ) -> Connection:
        connection = super().connection(client, process, request, arguments)
        assert isinstance(connection, NativeConnection)
        connection.is_rust = self.is_rust
        is_live = isinstance(self.target, Launch | Attach)
        connection.is_local = is_live and not (self.is_remote or is_served(self.target))
        return connection

    def what_to_launch(self, target: Launch) -> Body:
        return {
            "program": self.there(target.program),
            "args": list(target.args),
            "cwd": self.there(target.cwd),
        }

    def what_to_attach_to(self, target: Attach) -> Body:
        return {
            "program": self.there(target.program),
            "pid": target.process_id,
            "stopOnEntry": target.stop_on_entry,
        }

    def variables(self, target: Launch) -> Mapping[str, str]:
        """The program's whole environment; on another machine, what is added to the one over there."""
        added = {name: value for name, value in target.env.items() if value is not None}
        return added if self.is_remote else target.environment()
