"""Machine-level access to a native debugger.

An engine is a `NativeConnection` whose `call` offers these operations, on the selected thread:

- `info`, `threads`, `select_thread`, `stack`, `modules`, `regions`
- `registers`, `register`, `set_register` (`pc` and `sp` work everywhere)
- `read`, `write`, `disassemble`, `symbol_at`, `symbols`
- `add_point`, `change_point`, `remove_points`, `list_points`, `take_stopper`, `open_captures`, `capture_now`

One may also have `extras`: `environment_block`, `handles`, `analysis` and `without_symbols`.

`inside/native` and `bridges/cdb` have their arguments and results. Running goes through the session.
"""

import contextlib
import itertools
import time
import weakref
from typing import Any

from haltpoint.adapters.native import NativeConnection
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported, WrongState
from haltpoint.dap.client import Refused
from haltpoint.machine.captures import Captures
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.run import Run
from haltpoint.session.session import Session
from haltpoint.session.stops import View

_MOVE_SECONDS = 1.0
_ENGINES: weakref.WeakKeyDictionary[Run, "Engine"] = weakref.WeakKeyDictionary()


class Engine:
    def __init__(self, debuggee: Debuggee) -> None:
        self._debuggee = weakref.ref(debuggee)
        self.name = debuggee.adapter.name if debuggee.adapter.name in ("gdb", "dbgeng") else "lldb"
        self.captures = Captures()
        self.facts: dict[str, Any] = {}
        """The result of `info`, once it is known."""
        self.point_numbers = itertools.count()
        self._is_loaded = False
        self._selected: tuple[View, int | None] | None = None
        self._ran_command = False

    @property
    def debuggee(self) -> Debuggee:
        debuggee = self._debuggee()
        if debuggee is None or debuggee.finished:
            raise WrongState("The target has ended. Open another.")
        return debuggee

    @property
    def connection(self) -> NativeConnection:
        connection = self.debuggee.connection
        assert isinstance(connection, NativeConnection)
        return connection

    def offers(self, extra: str) -> bool:
        return extra in self.connection.extras

    async def _prepare(self, keeps_context: bool = False) -> None:
        """Loads our script and selects the thread. `keeps_context` keeps one that a command selected."""
        debuggee, connection = self.debuggee, self.connection
        if self._ran_command and not keeps_context:
            self._selected, self._ran_command = None, False
        if not self._is_loaded:
            await connection.load_machine()
            self._is_loaded = True
        thread = debuggee.view.thread_id
        is_selected = self._selected and self._selected[0] is debuggee.view and self._selected[1] == thread
        if debuggee.stop and not is_selected:
            await connection.call("select_thread", thread=thread)
            self._selected = (debuggee.view, thread)

    async def call(self, operation: str, doing: str = "", **arguments: Any) -> Any:
        """The result of an operation. `doing` completes "Cannot …", should the engine refuse."""
        try:
            with self.debuggee.shared.pending.reading():
                await self._prepare()
                return await self.connection.call(operation, **arguments)
        except Refused as refusal:
            raise _as_error(refusal, f"Cannot {doing or operation}") from None

    async def command(self, session: Session, text: str) -> str:
        """The output of a command in the engine's own language."""
        debuggee = self.debuggee
        try:
            with contextlib.suppress(NotSupported):  # Commands need no scripting.
                await self._prepare(keeps_context=True)
            self._ran_command = True
            output = await self.connection.run_command(text)
        except Refused as refusal:
            raise _as_error(refusal, f"{self.name} says") from None
        finally:
            self.forget_reads()
        # It may have moved the target. Any answer comes after the events that say so.
        with contextlib.suppress(HaltpointError):
            await debuggee.threads()
        if debuggee.stop is None:
            await session.wait(time.monotonic() + _MOVE_SECONDS)
        if debuggee.stop:
            debuggee.stop.seen = True
        return output

    def forget_reads(self) -> None:
        """Drops what the session has read, after registers or memory have been written."""
        if debuggee := self._debuggee():
            debuggee.view.forget_reads()


def _as_error(refusal: Refused, lead: str) -> HaltpointError:
    if str(refusal) == "notStopped":
        return WrongState(f"{lead}: another call has resumed the target. Call again.")
    return BadRequest(f"{lead}: {str(refusal).strip().rstrip('.')}.")


def is_native(session: Session) -> bool:
    main = session.run.main
    return main is not None and isinstance(main.connection, NativeConnection)


def engine_of(session: Session) -> Engine:
    run = session.run
    if run.main is None:
        raise WrongState(f"Session {session.id} is still starting. Call again in a moment.")
    if not is_native(session):
        raise NotSupported(
            f"{run.adapter.name} has no machine level. Launch or attach with adapter=gdb or lldb-dap."
        )
    if run not in _ENGINES:
        _ENGINES[run] = Engine(run.main)
    return _ENGINES[run]
