"""Runs an evaluated `await` to its end while the program's own tasks stay where they are.

In a stopped asyncio loop, only the callbacks that the evaluation has scheduled are run. They are told from
the program's by a context variable. Locks and queues so stay bound to the program's loop.
"""

from __future__ import annotations

import contextlib
import contextvars
import heapq
import sys
import time
from collections.abc import Coroutine, Iterator
from typing import Any

from ..tasks import Abandoned

_SECONDS = 5.0
_evaluation: contextvars.ContextVar[object] = contextvars.ContextVar("haltpoint")
_Coroutine = Coroutine[Any, Any, Any]


class CannotAwait(Exception):
    def __init__(self, why: str = "for the program's event loop, which cannot turn for it") -> None:
        super().__init__(
            f"it waits {why}, and was given up there. Step over an await in the program instead."
        )


def result_of(coroutine: _Coroutine) -> Any:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if asyncio and loop is None:
        return _in_new_loop(asyncio, coroutine)
    if hasattr(loop, "_scheduled"):
        return _StoppedLoop(asyncio, loop).run(coroutine)
    try:  # Another kind of loop, whose queues cannot be read.
        awaited = coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    if getattr(awaited, "_asyncio_future_blocking", False):
        awaited._asyncio_future_blocking = False
    coroutine.close()
    raise CannotAwait


class _StoppedLoop:
    def __init__(self, asyncio: Any, loop: Any) -> None:
        self._asyncio, self._loop = asyncio, loop

    def run(self, coroutine: _Coroutine) -> Any:
        context = contextvars.copy_context()
        context.run(_evaluation.set, self)
        with self._outside_current_task():
            task = context.run(self._asyncio.Task, coroutine, loop=self._loop, name="evaluate")
            try:
                self._run_until_done(task)
            finally:
                if not task.done():
                    self._abandon()
        if isinstance(task._exception, self._asyncio.TimeoutError):
            task.exception()
            raise CannotAwait("until a timeout of its own, while the program's event loop cannot turn")
        return task.result()

    @contextlib.contextmanager
    def _outside_current_task(self) -> Iterator[None]:
        current = self._asyncio.current_task(self._loop)
        if current:
            self._asyncio.tasks._leave_task(self._loop, current)
        try:
            yield
        finally:
            if current:
                self._asyncio.tasks._enter_task(self._loop, current)

    def _is_ours(self, context: Any) -> bool:
        return context.get(_evaluation) is self

    def _run_ready(self) -> bool:
        ready = [each for each in list(self._loop._ready) if self._is_ours(each._context)]
        for handle in ready:
            self._loop._ready.remove(handle)
            if not handle.cancelled():
                handle._run()
        return bool(ready)

    def _run_until_done(self, task: Any) -> None:
        loop, end = self._loop, time.monotonic() + _SECONDS
        while not task.done():
            has_run = self._run_ready()
            timers = [
                each for each in loop._scheduled if self._is_ours(each._context) and not each.cancelled()
            ]
            timer = min(timers, default=None)
            if not (has_run or timer):
                raise CannotAwait
            delay = 0 if has_run or timer is None else max(timer.when() - loop.time(), 0)
            if not task.done() and time.monotonic() + delay > end:
                raise CannotAwait(f"for over {_SECONDS:g} s")
            time.sleep(delay)
            if timer and (not has_run or timer.when() <= loop.time()):
                loop._scheduled[:] = [each for each in loop._scheduled if each is not timer]
                heapq.heapify(loop._scheduled)
                timer._scheduled = False
                loop._ready.append(timer)

    def _abandon(self) -> None:
        """Throws into our tasks. To cancel them would cancel what they await, which may be the program's."""
        for _ in range(20):  # Their cleaning up may await again.
            for task in self._asyncio.all_tasks(self._loop):
                waiter: Any = task._fut_waiter
                for callback, context in list(getattr(waiter, "_callbacks", None) or ()):
                    owner: Any = getattr(callback, "__self__", None)
                    if self._is_ours(context) and owner is task:
                        waiter.remove_done_callback(callback)
                        failed = self._loop.create_future()
                        failed.set_exception(Abandoned())
                        task.add_done_callback(
                            lambda done: done.cancelled() or done.exception(), context=context
                        )
                        self._loop.call_soon(callback, failed, context=context)
                        if type(waiter).__name__ == "_GatheringFuture":
                            waiter.add_done_callback(lambda done: done.exception(), context=context)
            if not self._run_ready():
                return


def _in_new_loop(asyncio: Any, coroutine: _Coroutine) -> Any:
    """For a thread that runs no loop."""
    loop, bound = asyncio.SelectorEventLoop(), []
    mixin = getattr(sys.modules.get("asyncio.mixins"), "_LoopBoundMixin", ())

    def create_future() -> Any:
        caller = sys._getframe(1)
        if str(caller.f_globals.get("__name__")).startswith("asyncio."):
            bound.append(caller.f_locals.get("self"))
        return asyncio.Future(loop=loop)

    loop.create_future = create_future
    task = asyncio.Task(coroutine, loop=loop, name="evaluate")
    try:
        task.add_done_callback(lambda _: loop.stop())
        loop.call_later(_SECONDS, loop.stop)
        loop.run_forever()
        if not task.done():
            raise CannotAwait(f"for over {_SECONDS:g} s")
        if isinstance(task.exception(), RuntimeError) and " a different " in str(task.exception()):
            raise CannotAwait
        return task.result()
    finally:
        left = asyncio.all_tasks(loop)
        for each in left:
            each.cancel()
        if left:
            loop.call_later(0.05, loop.stop)
            loop.run_forever()
        for each in bound:  # A lock or a queue keeps the first loop that it waits in.
            if isinstance(each, mixin) and vars(each).get("_loop") is loop:
                del each._loop
        loop.close()
