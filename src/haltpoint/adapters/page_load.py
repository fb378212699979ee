"""Follows a page that we have opened until it has loaded, and runs the caller's script in it."""

import asyncio
import contextlib

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Disconnected, Refused
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body

EVENTS = (
    *(f"Network.{e}" for e in ("requestWillBeSent", "responseReceived", "loadingFinished", "loadingFailed")),
    "Page.loadEventFired",
    "Page.javascriptDialogOpening",
    "Inspector.targetCrashed",
)
_PATIENCE_SECONDS = 3.0
_RENDERED = "new Promise((done) => requestIdleCallback(() => setTimeout(done, 50), { timeout: 1000 }))"
_REMEDIES = {
    "CONNECTION_REFUSED": "Nothing listens there: start the project's server, or correct the port.",
    "NAME_NOT_RESOLVED": "Check the host's name.",
    "UNSAFE_PORT": "Browsers refuse that port: serve the page on another.",
    "FILE_NOT_FOUND": "Check the path.",
    "CERT_": 'To trust its certificate, pass args=["--ignore-certificate-errors"].',
    "SSL_PROTOCOL": "Try http instead of https.",
    "ABORTED": "The answer is a download or is empty: pass the address of a page.",
}


class PageLoad:
    def __init__(self, target: Launch, host: Host, tools: DevTools, is_driven: bool) -> None:
        """If `is_driven`, another reader of the page runs the script, and reports on what it does."""
        self._target, self._host, self._tools, self._is_driven = target, host, tools, is_driven
        self._document: str | None = None
        self._problem: str | None = None
        self._open: set[str] = set()
        self._is_answered = self._has_loaded = False
        self._changed = asyncio.Event()
        tools.on_event = self._on_event
        tools.send("Network.enable")
        tools.send("Page.enable")

    def _on_event(self, event: str, body: Body) -> None:
        name, key = event.partition(".")[2], str(body.get("requestId"))
        is_document = key == self._document and not self._has_loaded and not self._problem
        if name == "requestWillBeSent":
            if body.get("type") == "Document":
                self._document = self._document or key
            elif body.get("type") in ("Script", "Fetch", "XHR"):
                self._open.add(key)
        elif name == "loadEventFired":
            self._has_loaded = self._document is not None
        elif name == "javascriptDialogOpening":
            self._answer_dialog(body)
        elif name == "targetCrashed":
            if not self._is_driven:
                self._host.note("The browser's process for the page died. Call restart.")
        else:
            self._open.discard(key)
            if is_document and name == "loadingFailed" and not self._is_answered:
                why = str(body.get("errorText"))
                remedy = next((text for code, text in _REMEDIES.items() if code in why), "Check the url.")
                self._problem = f"{why.removeprefix('net::')}. {remedy}"
            elif is_document and name == "responseReceived":
                self._check_response(body["response"])
        self._changed.set()

    def _check_response(self, response: Body) -> None:
        status = response["status"]
        self._is_answered = status >= 400 or (status != 204 and "html" in response.get("mimeType", ""))
        if status >= 400 and not (self._is_driven or self._target.adapter_args.get("anyStatus")):
            step = "See the server's output" if status >= 500 else "Check the url"
            self._problem = (
                f'the server answered {status}. {step}, or pass adapter_args={{"anyStatus": true}} '
                "to debug the error page."
            )

    def _answer_dialog(self, dialog: Body) -> None:
        """With no window, nobody else could, and the page would wait for ever."""
        if not self._is_driven and self._target.adapter_args.get("headless") is not False:
            self._tools.send(
                "Page.handleJavaScriptDialog", accept=True, promptText=dialog.get("defaultPrompt", "")
            )
            self._host.note(f"The page's {dialog['type']}({dialog['message'][:100]!r}) was answered with OK.")

    async def _next_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _requests_answered(self) -> None:
        while self._open:
            await self._next_change()

    async def follow(self) -> None:
        """Returns once the page has loaded and the script has ended. Raises if the page does not load."""
        while not (self._has_loaded or self._problem):
            await self._next_change()
        if self._problem:
            raise BadRequest(f"The page {str(self._target.url)[:200]} did not load: {self._problem}")
        if self._is_driven:
            return
        with contextlib.suppress(Disconnected):  # The session says how the browser went away.
            for _ in range(2):  # Frameworks render after `load`, and again once their data has come.
                await first_of(self._requests_answered(), seconds=_PATIENCE_SECONDS)
                with contextlib.suppress(Refused):  # It has gone to another document.
                    await self._tools.send("Runtime.evaluate", expression=_RENDERED, awaitPromise=True)
            if self._target.script:
                await self._run(self._target.script)

    async def _run(self, script: str) -> None:
        code = f"(async () => {{{script}\n}})()\n//# sourceURL=haltpoint:script"
        try:
            answer = await self._tools.send(
                "Runtime.evaluate", expression=code, awaitPromise=True, userGesture=True
            )
        except Refused:
            self._host.note("The page navigated while script was running, which ended script.")
            return
        if details := answer.get("exceptionDetails"):
            thrown = details.get("exception") or {}
            said = str(thrown.get("description") or thrown.get("value") or details.get("text"))
            self._host.note(f"script failed: {said.splitlines()[0][:300]}")
