"""Follows a page that we have opened until it has loaded, and runs the caller's script in it."""

import asyncio
import contextlib

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Refused
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body

EVENTS = (
    *(f"Network.{e}" for e in ("requestWillBeSent", "responseReceived", "loadingFinished", "loadingFailed")),
    "Page.loadEventFired",
    "Page.javascriptDialogOpening",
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


def not_loaded(url: str, error: str) -> BadRequest:
    """`error` is the browser's code for a failed navigation."""
    remedy = next((text for code, text in _REMEDIES.items() if code in error), "Check the url.")
    return BadRequest(f"The page {url[:200]} did not load: {error.removeprefix('net::')}. {remedy}")


class PageLoad:
    def __init__(self, target: Launch, host: Host, tools: DevTools) -> None:
        self._target, self._host, self._tools = target, host, tools
        self._status: int | None = None
        self._open: set[str] = set()
        self._has_loaded = False
        self._changed = asyncio.Event()
        tools.on_event = self._on_event

    def _on_event(self, event: str, body: Body) -> None:
        name, key = event.partition(".")[2], str(body.get("requestId"))
        if name == "requestWillBeSent":
            if body.get("type") in ("Script", "Fetch", "XHR"):
                self._open.add(key)
        elif name == "loadEventFired":
            self._has_loaded = self._status is not None
        elif name == "javascriptDialogOpening":
            self._answer_dialog(body)
        else:
            self._open.discard(key)
            if name == "responseReceived" and body.get("type") == "Document" and self._status is None:
                self._status = body["response"]["status"]
        self._changed.set()

    async def _navigate(self) -> None:
        url = str(self._target.url)
        await asyncio.gather(self._tools.send("Network.enable"), self._tools.send("Page.enable"))
        try:
            error = (await self._tools.send("Page.navigate", url=url)).get("errorText")
        except Refused as refusal:
            error = str(refusal)
        if error and "HTTP_RESPONSE" not in error:
            raise not_loaded(url, error)
        while self._status is None:
            await self._next_change()
        if self._status >= 400 and not self._target.adapter_args.get("anyStatus"):
            step = "See the server's output" if self._status >= 500 else "Check the url"
            raise BadRequest(
                f"The page {url[:200]} did not load: the server answered {self._status}. {step}, or pass "
                'adapter_args={"anyStatus": true} to debug the error page.'
            )

    def _answer_dialog(self, dialog: Body) -> None:
        """With no window, nobody else could, and the page would wait for ever."""
        if self._target.adapter_args.get("headless") is not False:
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
        await self._navigate()
        while not self._has_loaded:
            await self._next_change()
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
