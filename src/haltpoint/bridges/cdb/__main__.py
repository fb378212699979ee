"""Speaks DAP on the standard streams. If they close, as when the server dies, the target is let go."""

import contextlib
import os
import queue
import signal
import sys
import threading

from haltpoint.bridges import dap_server
from haltpoint.bridges.cdb.adapter import Bridge
from haltpoint.bridges.cdb.console import Ended
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.types import Body

_LEAVE: Body = {"seq": 0, "command": "disconnect"}


class _Server:
    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[Body] = queue.SimpleQueue()
        self._news = threading.Event()
        self._bridge = Bridge(self._emit, self._news.set)
        self._current: Body | None = None
        self._cancelled: Body | None = None
        self._opening: Body | None = None
        self._held_back: list[tuple[str, Body]] = []
        self._is_leaving = False

    def serve(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=self._accept, args=[_LEAVE]).start())
        try:
            while self._turn():
                pass
        except HaltpointError as error:
            if self._opening:
                dap_server.fail(self._opening, str(error))
            else:
                print(error, file=sys.stderr, flush=True)
        finally:
            self._bridge.on_disconnect({})

    def _turn(self) -> bool:
        """Whether to go on."""
        self._news.wait()
        self._news.clear()
        while not self._requests.empty():
            request = self._requests.get()
            self._handle(request)
            if request["command"] == "disconnect":
                return False
        if self._bridge.is_open and not self._bridge.control.has_exited:
            control = self._bridge.control
            control.console.attend()
            if self._opening and not control.console.is_busy:
                self._bridge.begin()
                dap_server.succeed(self._opening)
                self._opening = None
            elif control.move and not control.console.is_busy:
                control.arrived()
        return True

    def _handle(self, request: Body) -> None:
        command, arguments = request["command"], request.get("arguments") or {}
        if command in ("launch", "attach"):
            self._opening = request
            self._bridge.open(arguments)
            return
        self._current = request
        try:
            dap_server.succeed(request, self._bridge.answer(command, arguments))
        except Ended:
            raise
        except HaltpointError as error:
            dap_server.fail(request, "cancelled" if self._cancelled is request else str(error))
        finally:
            self._current = None
            if self._bridge.is_open and not self._is_leaving:
                self._bridge.control.console.give_up.clear()
            for event in self._held_back:
                dap_server.send_event(*event)
            self._held_back = []

    def _emit(self, event: str, body: Body) -> None:
        """An event follows the response to the request that caused it."""
        if self._current and event != "output":
            self._held_back.append((event, body))
        else:
            dap_server.send_event(event, body)

    def _read(self) -> None:
        with contextlib.suppress(OSError, HaltpointError):
            for request in dap_server.requests():
                self._accept(request)
        self._accept(_LEAVE)

    def _accept(self, request: Body) -> None:
        current, cancelled = self._current, (request.get("arguments") or {}).get("requestId")
        is_first_leave = request.get("command") == "disconnect" and not self._is_leaving
        self._is_leaving |= is_first_leave
        is_cancel = current is not None and current["seq"] == cancelled
        self._cancelled = current if is_cancel else self._cancelled
        if self._bridge.is_open and (is_first_leave or is_cancel):
            self._bridge.control.console.hurry()
        self._requests.put(request)
        self._news.set()


if __name__ == "__main__":
    _Server().serve()
    os._exit(0)  # A thread is still reading.
