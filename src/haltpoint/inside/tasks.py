"""Finds a program's asyncio tasks, pending and dead, without running or marking any of them."""

from __future__ import annotations

import gc
import os
import sys
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any, NamedTuple

from . import frames
from .guarded import exception_text, type_name
from .preview import preview

Place = tuple[FrameType, int]
_STEPS = {
    CoroutineType: ("cr_frame", "cr_await"),
    GeneratorType: ("gi_frame", "gi_yieldfrom"),
    AsyncGeneratorType: ("ag_frame", "ag_await"),
}
_WRAPPERS = ("async_generator_asend", "async_generator_athrow", "coroutine_wrapper", "anext_awaitable")
_MAX_LINES, _MAX_FRAMES, _MAX_VALUES, _VALUE_CHARS = 8, 3, 6, 70


class Abandoned(BaseException):
    """Ends a task that an evaluated `await` began and cannot finish."""


class Death(NamedTuple):
    """A task that an exception has ended, and how many more ended alike."""

    task: Any
    error: BaseException
    places: list[Place]
    more: int

    @property
    def title(self) -> str:
        unread = ", which nothing has retrieved" if self.task._log_traceback else ""
        return f"task {self.task.get_name()} died of {exception_text(self.error)}{unread}{_alike(self.more)}"


def _alike(more: int) -> str:
    return f" (and {more} more like it)" if more else ""


def every_task() -> list[Any]:
    """In the order of their names. Only the garbage collector lists those that have ended."""
    module = sys.modules.get("asyncio.tasks")
    kinds = tuple(filter(None, (getattr(module, name, None) for name in ("_CTask", "_PyTask"))))
    found = [each for each in gc.get_objects() if issubclass(type(each), kinds)] if kinds else []
    begun = [each for each in found if getattr(each, "_coro", None) is not None]
    return sorted(begun, key=lambda task: (len(task.get_name()), task.get_name()))


def suspended(tasks: list[Any]) -> list[Any]:
    """Those that wait in a running loop."""
    return [
        task
        for task in tasks
        if not task.done() and task.get_loop().is_running() and not getattr(task._coro, "cr_running", False)
    ]


def awaits(task: Any) -> list[Place]:
    """A task's pending awaits, the innermost first. `Task.get_stack` gives only the outermost."""
    places: list[Place] = []
    step = task.get_coro()
    while True:
        if type_name(type(step)) in _WRAPPERS:
            step = next(iter(gc.get_referents(step)), None)
            continue
        names = _STEPS.get(type(step), _STEPS[CoroutineType])
        frame = getattr(step, names[0], None)
        if frame is None:
            return places
        places.insert(0, (frame, frame.f_lineno))
        step = getattr(step, names[1], None)


def deaths(tasks: list[Any]) -> list[Death]:
    """One for each kind and place of exception. Those that nothing has retrieved come first."""
    groups: dict[object, Death] = {}
    for task in sorted(tasks, key=lambda task: not task._log_traceback):
        error = task._exception  # `exception()` would keep asyncio from logging it later.
        if error is None or isinstance(error, Abandoned):
            continue
        places = list(frames.walk_traceback(error.__traceback__))[::-1]
        key = (type(error), *((frame.f_code, line) for frame, line in places[:1]))
        first = groups.get(key)
        groups[key] = first._replace(more=first.more + 1) if first else Death(task, error, places, 0)
    return list(groups.values())


def summary() -> list[str]:
    """A line for each way in which tasks have died, and for each place where some wait in the user's code."""
    tasks = every_task()
    lines = [f"{each.title}, at {_stack_text(_own(each.places) or each.places)}" for each in deaths(tasks)]
    groups: dict[object, list[Any]] = {}
    for task in suspended(tasks):
        if places := _own(awaits(task)):
            groups.setdefault(tuple((frame.f_code, line) for frame, line in places), []).append(task)
    for first, *alike in groups.values():
        lines.append(
            f"task {first.get_name()}{_alike(len(alike))} waits at {_stack_text(_own(awaits(first)))}"
        )
    left = len(lines) - _MAX_LINES
    return lines[:_MAX_LINES] + ([f"Tasks at {left} more places are left out."] if left > 0 else [])


def _own(places: list[Place]) -> list[Place]:
    return [each for each in places if not frames.is_library(each[0].f_code.co_filename)]


def _stack_text(places: list[Place]) -> str:
    texts = []
    for frame, line in places[:_MAX_FRAMES]:
        shown = frames.shown_variables(frames.read_locals(frame), is_module=True)
        values = [f"{name}={preview(value, _VALUE_CHARS, name)}" for name, value in shown[:_MAX_VALUES]]
        values += ["…"] if len(shown) > _MAX_VALUES else []
        where = f"{frame.f_code.co_name} {os.path.basename(frame.f_code.co_filename)}:{line}"
        texts.append(f"{where} with {'  '.join(values)}" if values else where)
    return "; from ".join(texts) or "no known place"
