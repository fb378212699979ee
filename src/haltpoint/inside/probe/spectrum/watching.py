"""Notes the lines that run, in order, and the values that chosen statements see."""

from __future__ import annotations

import ast
import itertools
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from ... import frames, tracing
from ...preview import preview
from .. import peeking, syntax

_FIRST_PASSES, _LAST_PASSES, _MAX_NAMES, _VALUE_CHARS = 3, 2, 6, 60
_PARTS_OF_STATEMENTS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_FREE_TOOLS = (4, 3)

Steps = dict[tuple[int, int], list[int]]
"""For a line and the next in its frame: how often, and when last. 0 stands for outside the frame."""


class Sampler:
    """Describes what a statement reads, just before its first and last passes."""

    def __init__(self, statement: Any, expected_passes: int) -> None:
        self.first, self.last = syntax.span(statement)
        nodes = list(syntax.header(statement))
        updated = statement.target if isinstance(statement, ast.AugAssign) else None
        reads = (
            each if isinstance(each.ctx, ast.Load) or each is updated else getattr(each, "value", None)
            for each in syntax.used(nodes)
        )
        self._chains = [each for each in reads if each]
        self._expected, self._passes = expected_passes, 0
        self.seen: list[dict[str, str]] = []

    def sample(self, frame: FrameType) -> None:
        self._passes += 1
        if self._passes <= _FIRST_PASSES or 0 <= self._expected - self._passes < _LAST_PASSES:
            found = dict(peeking.values_of(self._chains, (frames.read_locals(frame), frame.f_globals)))
            names = list(found)[:_MAX_NAMES]
            self.seen.append({n: preview(found[n], _VALUE_CHARS, n) for n in names})


def _is_imported(frame: FrameType) -> bool:
    return frame.f_back is not None and "importlib" in frame.f_back.f_code.co_filename


class Watcher:
    def __init__(self, wants: Callable[[str], bool], on_code: Callable[[FrameType], None] | None = None):
        """`on_code` gets the first frame of each wanted function."""
        self._wants, self._on_code = wants, on_code
        self._is_wanted: dict[str, bool] = {}
        self._codes: set[int] = set()
        self._previous: dict[int, int] = {}
        self._importing = 0
        self._clock = itertools.count(1)
        self._tool: int | None = None
        self.steps: dict[str, Steps] = {}
        self.samplers: dict[str, dict[int, Sampler]] = {}
        """By file, and by each line of the statement."""
        self.skips_imports = self.was_displaced = False

    def start(self) -> None:
        self.steps, self._previous, self._importing = {}, {}, 0
        monitoring = getattr(sys, "monitoring", None)
        self._tool = next((n for n in _FREE_TOOLS if monitoring and not monitoring.get_tool(n)), None)
        if monitoring and self._tool:
            events, wanted = monitoring.events, 0
            monitoring.use_tool_id(self._tool, "haltpoint")
            for event, callback in (
                (events.LINE, self._on_line),
                (events.PY_RETURN, self._on_return),
                (events.PY_YIELD, self._on_return),
                (events.PY_UNWIND, self._on_unwind),
            ):
                monitoring.register_callback(self._tool, event, callback)
                wanted |= event
            monitoring.set_events(self._tool, wanted)
        else:
            self._trace_new_threads(self._on_call)
            tracing.install(self._on_call, lambda: setattr(self, "was_displaced", True))

    def stop(self) -> None:
        if self._tool:
            monitoring = vars(sys)["monitoring"]
            monitoring.set_events(self._tool, 0)
            monitoring.free_tool_id(self._tool)
        else:
            tracing.uninstall()
            self._trace_new_threads(None)

    def _trace_new_threads(self, tracer: Any) -> None:
        threading: Any = sys.modules.get("threading")
        if threading and threading._trace_hook in (None, self._on_call):
            threading.settrace(tracer)

    def _watches(self, code: CodeType) -> bool:
        is_wanted = self._is_wanted.get(code.co_filename)
        if is_wanted is None:
            is_wanted = self._is_wanted[code.co_filename] = self._wants(code.co_filename)
        return is_wanted and code.co_name not in _PARTS_OF_STATEMENTS

    def _step(self, frame: FrameType, line: int) -> None:
        code, previous = frame.f_code, self._previous.pop(id(frame), 0)
        if line:
            self._previous[id(frame)] = line
        if (self._importing or code.co_name == "<module>") and self._is_importing(frame, line):
            return
        if not previous and self._on_code and id(code) not in self._codes:
            self._codes.add(id(code))
            self._on_code(frame)
        entry = self.steps.setdefault(code.co_filename, {}).setdefault((previous, line), [0, 0])
        entry[0] += 1
        entry[1] = next(self._clock)
        if self.samplers:
            sampler = self.samplers.get(code.co_filename, {}).get(line)
            if sampler and not sampler.first <= previous <= sampler.last:
                sampler.sample(frame)

    def _is_importing(self, frame: FrameType, line: int) -> bool:
        """Whether a module's body is running. Only the first test to import it would be seen to run it."""
        if not (self._importing or (self.skips_imports and _is_imported(frame))):
            return False
        if not line and self._importing == id(frame):
            self._importing = 0
        elif line and not self._importing:
            self._importing = id(frame)
        return True

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._on_event if self._watches(frame.f_code) else None

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            self._step(frame, frame.f_lineno or 0)
        elif event == "return":
            self._step(frame, 0)
        return self._on_event

    def _on_line(self, code: CodeType, line: int) -> Any:
        if not self._watches(code):
            return vars(sys)["monitoring"].DISABLE
        return self._step(sys._getframe(1), line)

    def _on_return(self, code: CodeType, offset: int, value: object) -> Any:
        if not self._watches(code):
            return vars(sys)["monitoring"].DISABLE
        return self._step(sys._getframe(1), 0)

    def _on_unwind(self, code: CodeType, offset: int, error: BaseException) -> None:
        if self._watches(code):
            self._step(sys._getframe(1), 0)
