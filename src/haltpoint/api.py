"""The tools, from Python. Each takes the parameters of the tool of the same name."""

import asyncio
import json
import os
import threading
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict, TypeVar, Unpack

from haltpoint.core import errors
from haltpoint.core.errors import HaltpointError
from haltpoint.core.settings import load_settings
from haltpoint.process.system import user_name
from haltpoint.session.registry import Registry
from haltpoint.tools.compare import COMPARE
from haltpoint.tools.debug import DEBUG
from haltpoint.tools.definition import Tool
from haltpoint.tools.dispatch import call_tool
from haltpoint.tools.evidence import DIAGNOSE, TRACE_CALL, TRACE_VALUES
from haltpoint.tools.profile import PROFILE
from haltpoint.tools.reply import text_of

__all__ = [
    "Answer",
    "Debugger",
    "HaltpointError",
    "compare",
    "diagnose",
    "profile",
    "trace_call",
    "trace_values",
]

_Path = str | os.PathLike[str]
_Result = TypeVar("_Result")


class _Target(TypedDict, total=False):
    module: str
    test: str
    command: Sequence[str] | str
    runner: str
    launch_config: str
    args: Sequence[str] | str
    cwd: _Path
    env: Mapping[str, str | None]
    stdin: str
    runtime: _Path
    adapter: str
    adapter_args: Mapping[str, Any]
    inputs: Mapping[str, str]
    path_map: Mapping[str, str]
    timeout_ms: int


@dataclass(frozen=True)
class Answer:
    data: dict[str, Any]
    """The reply as `format: "json"` gives it."""

    @property
    def text(self) -> str:
        """The reply as an agent reads it."""
        return text_of(self.data)

    def __str__(self) -> str:
        return self.text


class Debugger:
    """Holds sessions for as long as it is open. Keywords are settings, over the user's own."""

    def __init__(self, **settings: Any) -> None:
        self._registry = Registry(load_settings(None, settings))
        # Programs run on between calls, so the sessions need an event loop that always runs.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="haltpoint", daemon=True)
        self._thread.start()

    def debug(self, action: str, **arguments: Any) -> Answer:
        """One action of the `debug` tool. Raises HaltpointError, whose `code` is the error's."""
        return self._call(DEBUG, {"action": action, **arguments})

    def close(self) -> None:
        """Ends launched programs, and lets attached ones go."""
        if not self._loop.is_closed():
            self._await(self._finish())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    async def _finish(self) -> None:
        await self._registry.close()
        if interrupted := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(interrupted, timeout=5)
        await self._loop.shutdown_default_executor()

    def _await(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def _call(self, tool: Tool, arguments: Mapping[str, Any]) -> Answer:
        if self._loop.is_closed():
            raise errors.WrongState("This Debugger is closed. Make another.")
        plain = json.loads(json.dumps({**arguments, "format": "json"}, default=os.fspath))
        data = self._await(call_tool(tool, plain, self._registry, user_name())).data or {}
        if failure := data.get("error"):
            kinds = {each.code: each for each in HaltpointError.__subclasses__()}
            raise kinds.get(failure["code"], HaltpointError)(failure["message"])
        return Answer(data)


def _once(tool: Tool, arguments: Mapping[str, Any]) -> Answer:
    with Debugger() as debugger:
        return debugger._call(tool, arguments)


def diagnose(
    program: _Path | None = None,
    *,
    process_id: int | None = None,
    dump: _Path | None = None,
    symbol_paths: Sequence[_Path] | None = None,
    **target: Unpack[_Target],
) -> Answer:
    """Why a program crashes, hangs or fails its tests."""
    given = {"program": program, "process_id": process_id, "dump": dump, "symbol_paths": symbol_paths}
    return _once(DIAGNOSE, {**given, **target})


def compare(
    program: _Path | None = None,
    *,
    passing: Sequence[str] | str | None = None,
    passing_args: Sequence[str] | str | None = None,
    passing_env: Mapping[str, str | None] | None = None,
    packages: Sequence[str] | str | None = None,
    runs: int | None = None,
    **target: Unpack[_Target],
) -> Answer:
    """Why a test fails when others pass."""
    given = {"passing": passing, "passing_args": passing_args, "passing_env": passing_env}
    return _once(COMPARE, {"program": program, **given, "packages": packages, "runs": runs, **target})


def profile(
    program: _Path | None = None,
    *,
    what: str | None = None,
    packages: Sequence[str] | str | None = None,
    save: _Path | None = None,
    process_id: int | None = None,
    **target: Unpack[_Target],
) -> Answer:
    """Where a program's time goes or, with `what="memory"`, what grows and stays."""
    asked = {"what": what, "packages": packages, "save": save, "process_id": process_id}
    return _once(PROFILE, {"program": program, **asked, **target})


def trace_values(
    program: _Path | None = None,
    *,
    at: Sequence[str] | str,
    expressions: Sequence[str] | str | None = None,
    when: str | None = None,
    expect: str | None = None,
    **target: Unpack[_Target],
) -> Answer:
    """The values at some lines, summed up over a whole run."""
    given = {"program": program, "at": at, "expressions": expressions, "when": when, "expect": expect}
    return _once(TRACE_VALUES, {**given, **target})


def trace_call(
    program: _Path | None = None,
    *,
    function: str,
    when: str | None = None,
    call: int = 1,
    depth: int = 1,
    packages: Sequence[str] | None = None,
    **target: Unpack[_Target],
) -> Answer:
    """The whole life of one call."""
    asked = {"function": function, "when": when, "call": call, "depth": depth, "packages": packages}
    return _once(TRACE_CALL, {"program": program, **asked, **target})
