"""The probe, which gathers evidence from inside a Python program. `inside/probe` is its code."""

import ast
import os
import re
from pathlib import Path

from haltpoint.adapters import python_boot
from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Launch
from haltpoint.inside import commandline
from haltpoint.languages.base import Collector
from haltpoint.languages.python import source
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process

_TERSE_PYTEST = ("--tb=no", "--no-header", "-rN")
_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d+) in (.+)$', re.MULTILINE)
TRACEBACK = (
    r"^(?:Exception in thread .*\n|Process .*:\n)?"
    r"(?: +\+ Exception Group )?Traceback \(most recent call last\):\n(?: .*\n)*(?:\S.*\n)?"
    r"(?:\n(?:During handling|The above exception).*\n\n)?"
)


def _hosted(config: Json) -> Json:
    return config | {
        "host": "probe.spectrum.main" if "spectrum" in config else "probe.main",
        "rewrites": True,
    }


class Probe(Collector):
    adapter_args = ("pythonArgs",)

    def hook(self, host: Host, config: Json) -> Hook:
        return python_boot.hook(host, _hosted(config))

    def direct_start(
        self, target: Launch, env: dict[str, str], hook: Hook
    ) -> tuple[list[str], dict[str, str]]:
        """Spares `python SCRIPT` its second start. A wrapper that is a script gets the words as they are."""
        first, line = target.command[0], commandline.CommandLine(target.command)
        is_plain = line.kind == "script" and not line.is_isolated and os.path.isfile(target.cwd / line.target)
        if is_plain and commandline.is_python(first) and binaries.holds(Path(first), b""):
            return commandline.watched(target.command, env, _hosted({"hook": hook.text}))
        return super().direct_start(target, env, hook)

    async def launch(self, host: Host, target: Launch, config: Json) -> Process:
        return await python_boot.launch(host, target, _hosted(config), _TERSE_PYTEST)

    async def enter(self, host: Host, target: Attach, config: Json) -> None:
        await python_boot.inject(host, target, _hosted(config))

    def check_expression(self, expression: str) -> None:
        source.check_expression(expression)
        for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
            if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
                raise BadRequest(
                    f"`{expression[:200]}` would change the program: leave out :=, yield and await."
                )

    def check_function(self, name: str) -> None:
        if not all(part.isidentifier() for part in re.split(r"::|[:.]", name)):
            raise BadRequest(f"{name[:100]!r} is no function's name. Use f, Class.method or module.f.")

    def last_stack(self, dumped: str, output: str) -> list[StackFrame]:
        """faulthandler writes it."""
        return [
            StackFrame(id=0, thread_id=0, name=name, file=file, line=int(line))
            for file, line, name in _DUMPED_FRAME.findall(dumped or output.partition("Current thread")[2])
            if f"haltpoint{os.sep}inside" not in file
        ]
