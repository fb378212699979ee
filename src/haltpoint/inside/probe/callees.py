"""The calls that a followed frame makes, and to some depth the calls that those make."""

from __future__ import annotations

import opcode
import os
from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic
from types import FrameType
from typing import Any

from .. import frames, tracing
from ..guarded import type_name
from ..preview import passing_exception_text
from . import branches, stacks, timing
from .captured import capture, text_of
from .stacks import Data

_MAX_CALLS, _MAX_PASSED, _MAX_KEPT = 4, 6, 3000
_CALLEE_CHARS = 40
_LOOKUPS = ("__get__", "__getattr__", "__getattribute__")
_COMPREHENSIONS = ("comp>", "<genexpr>")
_ASSERTIONS = os.path.join("_pytest", "assertion", "")
_IS_COROUTINE, _STAR_ARGUMENTS = 0x80 | 0x100, (0x04, 0x08)


def outcome(frame: FrameType, is_unwinding: bool) -> str:
    """What a `return` event means: returned, yielded, awaits or raised."""
    code, at = frame.f_code.co_code, frame.f_lasti
    name, following = opcode.opname[code[at]], opcode.opname[code[min(at + 2, len(code) - 2)]]
    if name.startswith("RETURN"):
        return "returned"
    if is_unwinding or not (name in ("YIELD_VALUE", "RESUME", "YIELD_FROM") or following == "YIELD_FROM"):
        return "raised"
    return "awaits" if frame.f_code.co_flags & _IS_COROUTINE else "yielded"


def arguments(frame: FrameType) -> list[tuple[str, Any]]:
    code, values = frame.f_code, frames.read_locals(frame)
    starred = sum(bool(code.co_flags & flag) for flag in _STAR_ARGUMENTS)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
    return [(name, values[name]) for name in names if name in values]


def _call_arguments(frame: FrameType) -> list[tuple[str, str, Any]]:
    """A callee's first arguments as a call would spell them: each a label, a name and a value."""
    code = frame.f_code
    plain = code.co_argcount + code.co_kwonlyargcount
    passed: list[tuple[str, str, Any]] = []
    keywords: list[tuple[str, str, Any]] = []
    for index, (name, value) in enumerate(arguments(frame)):
        if index >= plain and type(value) is tuple:
            passed += [("", name, each) for each in value[:_MAX_PASSED]]
        elif index >= plain and type(value) is dict:
            keywords += [(f"{key}=", key, each) for key, each in islice(value.items(), _MAX_PASSED)]
        elif index >= code.co_argcount:
            keywords.append((f"{name}=", name, value))
        elif name not in ("self", "cls"):
            passed.append(("", name, value))
    return [*passed, *keywords][:_MAX_PASSED]


class Callees:
    """With a depth of 1, a step keeps its first few. With more, they make a tree, and repeats are folded."""

    def __init__(self, root: FrameType, depth: int, packages: Iterable[str]) -> None:
        self._depth, self._packages = depth, {each.replace("-", "_").lower() for each in packages}
        if frames.is_library(root.f_code.co_filename):
            self._packages.add(_package(root))
        self.running: dict[FrameType, tuple[Data, int]] = {}
        """Each frame's call, and its level."""
        self._kept = 0

    def _is_entered(self, frame: FrameType) -> bool:
        return not frames.is_library(frame.f_code.co_filename) or _package(frame) in self._packages

    def _caller(self, frame: FrameType, root: FrameType) -> FrameType | None:
        """The frame under which a call is shown. What a library calls back goes under the library's call."""
        code, caller = frame.f_code, frame.f_back
        is_implied = code.co_name.endswith(_COMPREHENSIONS) or code.co_filename.startswith("<frozen")
        # To its user, a library's descriptor or proxy is a plain attribute.
        is_implied |= code.co_name in _LOOKUPS and frames.is_library(code.co_filename)
        if is_implied or frames.is_ours(code.co_filename) or _ASSERTIONS in code.co_filename:
            return None
        may_be_callback = self._depth > 1 and self._is_entered(frame) and code.co_name != "<module>"
        while caller is not None and caller is not root and caller not in self.running:
            is_between = may_be_callback and not self._is_entered(caller)
            if _ASSERTIONS in caller.f_code.co_filename or not (
                is_between or caller.f_code.co_name.endswith(_COMPREHENSIONS)
            ):
                return None
            caller = caller.f_back
        return caller if caller is root or may_be_callback or (caller and self._is_entered(caller)) else None

    def begin(self, frame: FrameType, root: FrameType, step: Data) -> Any:
        """Notes a call if it belongs here, and then returns the frame's trace function."""
        caller = self._caller(frame, root)
        holder, level = (step, 0) if caller is root else self.running.get(caller, (step, self._depth))  # type: ignore[arg-type]
        if level >= self._depth:
            return None
        call: Data = {"name": stacks.name_of(frame).removesuffix(".__init__"), "passed": ()}
        if len(holder.get("calls", ())) >= _MAX_CALLS if self._depth == 1 else level and self._is_full:
            holder["more_calls"] = holder.get("more_calls", 0) + 1
            return None
        if self._depth == 1:
            holder.setdefault("calls", []).append(call)
        elif (displaced := branches.add(holder, call)) is None:
            return None
        else:
            self._kept += 1 - sum(map(branches.size, displaced))
        passed = _call_arguments(frame)
        call["passed"] = [(label, name, capture(value, name, _CALLEE_CHARS)) for label, name, value in passed]
        self.running[frame] = (call, level + 1)
        tracing.skip_lines(frame)
        call["began"] = monotonic()
        return self.on_event

    @property
    def _is_full(self) -> bool:
        return self._kept > _MAX_KEPT

    def recount(self, steps: Callable[[], Iterable[Data]]) -> None:
        """Frees the room of the calls in the rounds that have been folded."""
        if self._is_full:
            self._kept = sum(branches.size(call) for step in steps() for call in step.get("calls", ()))

    def give_up(self) -> None:
        """No more calls will be noted."""
        for call, level in self.running.values():
            if level < self._depth:
                call["unfollowed"] = True

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        call = self.running.get(frame, (None,))[0]
        if call is not None and event == "exception":
            is_brief = self._depth == 1
            call["error"] = type_name(argument[0]) if is_brief else passing_exception_text(argument[1])
        elif call is not None and event == "return":
            timing.note_time(call, monotonic() - call["began"])
            ending = outcome(frame, False)
            if ending == "raised":
                call["raised"] = call.get("error", "?").partition("\n")[0][: 3 * _CALLEE_CHARS]
            elif ending != "awaits" and not (argument is None and frame.f_code.co_name == "__init__"):
                call["result"] = capture(argument, "", 2 * _CALLEE_CHARS)
            if ending != "awaits":
                del self.running[frame]
            return tracing.after_return(frame, self.on_event)
        return self.on_event


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0].lower()


def report(call: Data) -> Data:
    """The call with its captured values turned into text."""
    made = {key: value for key, value in call.items() if key not in ("passed", "error", "began")}
    if "passed" in call:
        texts = [label + text_of(captured, name, _CALLEE_CHARS) for label, name, captured in call["passed"]]
        made["arguments"] = ", ".join(texts)
    if "result" in call:
        made["result"] = text_of(call["result"], "", 2 * _CALLEE_CHARS)
    if "calls" in call:
        made["calls"] = [report(each) for each in call["calls"]]
    return made
