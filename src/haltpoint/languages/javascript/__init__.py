"""JavaScript and TypeScript, on Node."""

import dataclasses
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame
from haltpoint.core.locations import Location
from haltpoint.core.target import Attach, Launch, Target
from haltpoint.languages.base import Language, Toolchain, Unbound
from haltpoint.languages.javascript import node, rules, syntax, unbound
from haltpoint.languages.javascript.collector import NodeCollector
from haltpoint.languages.javascript.coverage import NodeCoverage
from haltpoint.languages.javascript.values import Values
from haltpoint.languages.profiling import Profiler

_FROM_TOP_LEVEL = r"/ModuleJob\.run|at (async )?file:\S+(\s+at process\.processTicks.*)?$/.test(error?.stack)"
_FROM_REQUIRED = r"/Module\._compile/.test(error?.stack)"
# A stack's text has ten frames, and so may end before it says where it began.
_IS_CUT_SHORT = r"/^(?!.*node_modules|.*node:)    at .*(\n    at .*){9}/m.test(error?.stack)"
_IS_IN_A_TEST = (
    "/Assertion/.test(error?.name + error?.constructor?.name) || typeof describe === 'function'"
    " || !!globalThis.__vitest_worker__ || !!globalThis.process?.env.NODE_TEST_CONTEXT"
)
_TOOLS = re.compile(
    r"node_modules[\\/](@?vitest|vite-node|tinypool|@jest|jest-[\w-]+|expect(\.js)?|chai|mocha|should"
    r"|tsx|ts-node)[\\/]"
)
_LOADS_TYPESCRIPT = re.compile(r"node_modules[\\/](tsx|ts-node)[\\/]")
_LOADERS = ("bootloader.js", os.path.join("inside", "node", "environment.cjs"))
_EXPECTS_ERROR = re.compile(r"toThrow|[tT]hrows$|getActual|waitForActual")


class JavaScript(Language):
    name = "javascript"
    title = "JavaScript, TypeScript"
    aliases = ("node", "typescript", "js", "ts")
    adapters = ("js-debug",)
    toolchain = Toolchain(("node",), "Install Node.js.")
    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
    project_files = ("package.json",)
    runtimes = ("node",)
    ports = (9229,)
    grammars = syntax.GRAMMARS
    starts_from_source = True
    collector = NodeCollector()
    coverage = NodeCoverage()
    values = Values()
    failures = rules.Failures()
    waits = rules.Waits()
    calls = rules.Calls

    async def prepare(self, target: Target, host: Host) -> Target:
        if isinstance(target, Attach) and not target.address:
            return dataclasses.replace(target, address=("127.0.0.1", await node.open_inspector(host, target)))
        if not isinstance(target, Launch):
            return target
        if target.module:
            raise BadRequest("Node runs no module by name. Pass its file as program.")
        # js-debug's own entry is the first code in the file, even inside a function, and stays for good.
        if (
            target.stop_on_entry
            and target.program
            and (line := self.outline(target.program).first_statement())
        ):
            target = dataclasses.replace(target, entry=Location(file=str(target.program), line=line))
        if self.is_remote:
            return target
        target = dataclasses.replace(target, runtime=str(node.find_runtime(target)))
        if target.program and not target.adapter_args.get("runtimeArgs"):
            program, flags = await node.runnable(
                host, target.program, str(target.runtime), target.environment()
            )
            return dataclasses.replace(target, program=program, runtime_args=(*target.runtime_args, *flags))
        return target

    @classmethod
    def profiler(cls) -> type[Profiler]:
        from haltpoint.languages.javascript.profiler import NodeProfiler

        return NodeProfiler

    @classmethod
    def variables_for_command(cls, target: Launch) -> Mapping[str, str]:
        tools = node.project_tools(target.cwd)
        folders = [*os.get_exec_path(target.environment()), *map(str, tools)]
        return {"PATH": os.pathsep.join(folders)} if tools else {}

    def breakpoint_column(self, file: Path, line: int) -> int | None:
        if file.suffix not in (".ts", ".cts", ".tsx"):
            return None
        code = self.outline(file)
        around = code.function_at(line)
        stop = rules.first_stop(around, code) if around else None
        return stop[1] if stop and stop[0] == line else None

    def why_unbound(self, asked: Unbound) -> str | None:
        return unbound.explain(asked, self.root)

    def as_condition(self, expression: str) -> str:
        return f"!!({expression}\n)"

    def is_library(self, frame: StackFrame) -> bool:
        path = frame.file
        return not path or "node_modules" in path or path.endswith(_LOADERS) or frame.is_subtle

    def is_runtime(self, frame: StackFrame) -> bool:
        return not frame.file or bool(_TOOLS.search(frame.file))

    def caught_by_runtime(self) -> str | None:
        """V8 takes an error to be caught when Node's test runner or its loader of modules catches it."""
        target = self.target
        if isinstance(target, Launch) and (target.test or target.command):
            return "true" if target.test else _IS_IN_A_TEST
        program = target.program
        # `--import` has the loader of ES modules run a CommonJS program too.
        if program and "--import" in node.typescript_loader(program):
            return f"{_FROM_TOP_LEVEL} || {_FROM_REQUIRED} || {_IS_CUT_SHORT}"
        is_module = program and (program.suffix in (".mjs", ".mts") or self.outline(program).is_module())
        return _FROM_TOP_LEVEL if is_module else None

    def is_harmless(self, stack: Sequence[StackFrame], wants_caught: bool) -> bool:
        if all(map(self.is_library, stack)) or str(stack[0].source_name).startswith("node:internal/modules"):
            return True
        if self.is_runtime(stack[0]) and stack[0].name.endswith("handleError"):
            return True  # jest throws a failed `expect` a second time.
        if not wants_caught and any(
            _EXPECTS_ERROR.search(each.name) and self.is_library(each) for each in stack
        ):
            return True
        # A loader catches its own errors, such as a miss in its cache, and lets the program's pass.
        inner = itertools.takewhile(self.is_library, stack)
        catchers = [each for each in inner if _LOADS_TYPESCRIPT.search(each.file or "")]
        catchers += [each for each in stack if not self.is_runtime(each)]
        return not wants_caught and any(self.outline(str(e.file)).is_guarded(e.line) for e in catchers)
