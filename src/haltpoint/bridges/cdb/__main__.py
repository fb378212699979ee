"""Speaks DAP on the standard streams. If they close, as when the server dies, it disconnects."""

import contextlib
import os
import queue
import signal
import sys
import threading

from haltpoint.bridges import dap_server
from haltpoint.bridges.cdb.adapter import Bridge
from haltpoint.bridges.cdb.console import DebuggerExited
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.types import Body

_QUIT: Body = {"seq": 0, "command": "disconnect"}


class _Server:
    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[Body] = queue.SimpleQueue()
        self._wakeup = threading.Event()
        self._bridge = Bridge(self._emit, self._wakeup.set)
        self._current: Body | None = None
        self._cancelled: Body | None = None
        self._opening: Body | None = None
        """The request to launch or attach, until the debugger's first prompt."""
        self._is_disconnecting = False

    def serve(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=self._accept, args=[_QUIT]).start())
        try:
            while self._serve_once():
                pass
        except (HaltpointError, DebuggerExited) as error:
            if self._opening:
                dap_server.fail(self._opening, str(error))
            else:
                print(error, file=sys.stderr, flush=True)
        finally:
            self._bridge.on_disconnect({})

    def _serve_once(self) -> bool:
        """Waits for requests or output, and handles them. Returns False after a disconnect."""
        self._wakeup.wait()
        self._wakeup.clear()
        while not self._requests.empty():
            request = self._requests.get()
            self._handle(request)
            if request["command"] == "disconnect":
                return False
        if self._bridge.is_open and not self._bridge.control.has_exited:
            control = self._bridge.control
            control.console.poll()
            if self._opening and not control.console.is_busy:
                self._bridge.begin()
                dap_server.succeed(self._opening)
                self._opening = None
            elif control.move and not control.console.is_busy:
                control.handle_prompt()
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
        except HaltpointError as error:
            dap_server.fail(request, "cancelled" if self._cancelled is request else str(error))
        finally:
            self._current = None
            if self._bridge.is_open and not self._is_disconnecting:
                self._bridge.control.console.cancelled.clear()
            dap_server.send_deferred()

    def _emit(self, event: str, body: Body) -> None:
        if self._current and event != "output":
            dap_server.defer_event(event, body)
        else:
            dap_server.send_event(event, body)

    def _read(self) -> None:
        with contextlib.suppress(OSError, HaltpointError):
            for request in dap_server.requests():
                self._accept(request)
        self._accept(_QUIT)

    def _accept(self, request: Body) -> None:
        """Queues a request from another thread. A cancel or a disconnect interrupts the current command."""
        current, cancelled = self._current, (request.get("arguments") or {}).get("requestId")
        is_first_disconnect = request.get("command") == "disconnect" and not self._is_disconnecting
        self._is_disconnecting |= is_first_disconnect
        is_cancel = current is not None and current["seq"] == cancelled
        self._cancelled = current if is_cancel else self._cancelled
        if self._bridge.is_open and (is_first_disconnect or is_cancel):
            self._bridge.control.console.cancel()
        self._requests.put(request)
        self._wakeup.set()


if __name__ == "__main__":
    _Server().serve()
    os._exit(0)  # A thread is still reading.
