"""Loads a page, runs the caller's script in it, and waits until it has settled."""

import asyncio
import contextlib
import time
from pathlib import Path

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence import printed
from haltpoint.evidence.debugged import live, sampling, threads
from haltpoint.evidence.debugged.page import errors, network
from haltpoint.evidence.debugged.page.errors import SCRIPT, WATCH, Errors, Realm, Report
from haltpoint.evidence.findings import Evidence, Finding, PageFacts
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session
from haltpoint.session.stops import Stop

_EVENTS = ("Page.frameNavigated", "Page.javascriptDialogOpening", "Inspector.targetCrashed")
_ROUNDS, _RESTLESS_SECONDS = 4, 3.0
"""A page that polls or animates never settles. It is given this many rounds of waiting, and this long."""
_ANSWER_SECONDS = 0.7
_MAX_DIALOGS = 3


def _not_loaded(url: str, error: str) -> BadRequest:
    remedy = "Start its server, or correct url" if url.startswith("http") else "Correct url"
    return BadRequest(f"The page {url[:200]} did not load: {error}. {remedy}.")


class PageVisit:
    def __init__(self, session: Session, url: str, script: str | None) -> None:
        self.is_done = False
        self._session, self._url, self._script = session, url, script
        self._realms: list[Realm] = []
        self._errors, self._network = Errors(session), network.Network(session.settings.redact_secrets)
        self._changed = asyncio.Event()
        self._has_navigated = self._has_crashed = False
        self._stage = "loading"
        self._script_error: Report | None = None
        self._dialogs: list[str] = []
        self._timers: list[float] = []
        self._is_restless = False
        session.run.shared.before_ready.append(self._enter)

    async def _enter(self, debuggee: Debuggee) -> None:
        """Listens to a page or a worker. The page is still blank; a worker may have had a moment to run."""
        tools = await debuggee.connection.open_devtools([*_EVENTS, *errors.EVENTS, *network.EVENTS])
        if tools is None:
            return
        realm = Realm(debuggee, tools)
        tools.on_event = lambda event, body: self._on_event(realm, event, body)
        source = Path(INSIDE, "page", "watch.js").read_text(encoding="utf-8")
        tools.send("Network.enable")
        tools.send("Page.enable")
        try:
            await tools.send("Page.addScriptToEvaluateOnNewDocument", source=source)
        except Refused:
            realm.is_worker = True
        tools.send("Runtime.evaluate", expression=source, silent=True)
        tools.send("Debugger.enable")  # For the account of a stop that came first.
        self._realms.append(realm)
        self._changed.set()

    def _on_event(self, realm: Realm, event: str, body: Body) -> None:
        is_top = realm in self._realms[:1]
        if event in errors.EVENTS:
            self._errors.on_event(realm, event, body)
        elif event in network.EVENTS:
            self._network.on_event(realm, event.removeprefix("Network."), body)
        elif event == "Page.javascriptDialogOpening":
            realm.tools.send(
                "Page.handleJavaScriptDialog", accept=True, promptText=body.get("defaultPrompt", "")
            )
            self._dialogs.append(f"{body['type']}({body['message'][:100]!r})")
        elif event == "Inspector.targetCrashed":
            if is_top:
                self._has_crashed = self.is_done = True
                self._session.updates.changed()
        elif is_top and not body["frame"].get("parentId") and body["frame"]["url"] != "about:blank":
            self._has_navigated = True
            self._network.leave_document(body["frame"]["loaderId"])
        self._changed.set()

    async def run(self) -> None:
        with contextlib.suppress(HaltpointError):  # The session says how the browser went away.
            while not self._realms:
                await self._next_change()
            answer = await self._realms[0].tools.send("Page.navigate", url=self._url)
            if "ERR_HTTP_RESPONSE" not in (error := answer.get("errorText") or "ERR_HTTP_RESPONSE"):
                self._session.run.end(failure=_not_loaded(self._url, error))
                return
            while not self._has_navigated:
                await self._next_change()
            await self._settle()
            if self._script:
                self._stage = "running script"
                self._errors.renew()
                await self._run_script()
                self._stage = "settling after script"
                await self._settle()
            self.is_done = True
        self._session.updates.changed()

    async def _next_change(self) -> None:
        self._changed.clear()
        await first_of(self._changed.wait(), self._session.next_change(1))

    def _progress(self) -> tuple[int, ...]:
        return self._network.begun, len(self._realms), sum(each.debuggee.moves for each in self._realms)

    async def _settle(self) -> None:
        rounds, began, self._is_restless = 0, time.monotonic(), False
        while True:
            code = self._network.code_begun
            for request in self._network.pending():
                while any(each is request for each in self._network.pending()):
                    await self._next_change()
            before = self._progress()
            rests = await asyncio.gather(*(self._rest(e) for e in self._realms if not e.debuggee.finished))
            self._timers = [delay for each in rests for delay in each.get("timers", ())]
            is_starting = any(not each.started for each in self._session.run.debuggees)
            is_busy = is_starting or self._network.pending() or any(each.get("busy") for each in rests)
            if not is_busy and before == self._progress():
                return
            rounds += code == self._network.code_begun and not is_starting
            if rounds >= _ROUNDS and time.monotonic() - began > _RESTLESS_SECONDS:
                self._is_restless = True
                return

    async def _rest(self, realm: Realm) -> Body:
        asked = {"expression": f"{WATCH}?.rest()", "awaitPromise": True, "returnByValue": True}
        answer = realm.tools.send("Runtime.evaluate", **asked)
        while not (answer.done() or realm.debuggee.finished):  # A worker that has ended never answers.
            await first_of(asyncio.shield(answer), self._session.next_change(1))
        if not answer.done() or (answer.exception() and realm is not self._realms[0]):
            return {}
        try:
            return dict(answer.result()["result"].get("value") or {})
        except Refused:  # It has gone to another document.
            return {"busy": True}

    async def _run_script(self) -> None:
        page, code = self._realms[0], f"(async () => {{{self._script}\n}})()\n//# sourceURL={SCRIPT}"
        try:
            answer = await page.tools.send(
                "Runtime.evaluate", expression=code, awaitPromise=True, userGesture=True
            )
        except Refused:
            self._session.note("The page navigated while script was running, which ended script.")
            return
        if details := answer.get("exceptionDetails"):
            self._script_error = await self._errors.of_script(page, details)

    async def note_throw(self, reader: Reader, stop: Stop) -> None:
        while not reader.debuggee.started:
            await self._session.next_change(1)
        with contextlib.suppress(Refused):  # The page may navigate, or the worker be ended.
            for realm in [each for each in self._realms if each.debuggee is reader.debuggee]:
                await self._errors.note_throw(realm, reader, stop)

    async def examine(self) -> Finding | None:
        """Once time is up: what keeps the page from settling."""
        session = self._session
        for realm in [each for each in self._realms if not each.debuggee.finished]:
            answer = realm.tools.send("Runtime.evaluate", expression="0")
            await asyncio.wait([answer], timeout=_ANSWER_SECONDS)
            if not answer.done() and (reader := await live.pause(session, realm.debuggee)):
                if finding := await sampling.sample(reader, await threads.survey(reader)):
                    finding.title += " (in a worker)" if realm.is_worker else ""
                return finding
        if session.state == "stopped" or time.monotonic() - self._errors.last_throw < 2 * _ANSWER_SECONDS:
            return Finding("unfinished", f"time ran out while the page was {self._stage}, slowed by stops")
        waits = ", ".join(map(str, self._network.pending()[:3]))
        return Finding(
            "blocked", f"the page was still {self._stage}" + (waits and f", with no answer to {waits}")
        )

    def add_to(self, evidence: Evidence, hang: Finding | None) -> None:
        """Raises if the caller's script failed, and the page shows no failure that may be why."""
        requests, thrown = self._network, self._errors.findings()
        lost = requests.lost_code and Finding("failed request", requests.lost_code)
        crash = Finding("crash", "the browser's process for the page died") if self._has_crashed else None
        loop, wait = (hang, None) if hang and hang.kind == "busy loop" else (None, hang)
        ordered = [
            crash,
            requests.compile_error,
            loop,
            *thrown,
            None if requests.compile_error else lost,
            wait,
        ]
        evidence.findings = [each for each in ordered if each]
        console = evidence.output.tail(printed.READ_CHARS)[1]
        evidence.output = printed.as_output(errors.without_stacks(console, thrown))
        did = "loaded, ran script" if self._script else "loaded"
        evidence.page = PageFacts(
            f"the page {did} and {'kept busy' if self._is_restless else 'settled'}",
            requests.failed(),
            self._errors.console_errors,
            self._errors.caught(),
        )
        if failed := self._script_error or next((e for e in self._errors.reports if e.is_scripts), None):
            problem = f"script failed: {failed.stack.title.rstrip('.')}."
            if not (evidence.findings or evidence.page.caught):
                hint = " A selector may match no element." if "null" in problem else ""
                listed = ", ".join(f"{e.method} {e.url[:200]} ({e.error})" for e in requests.failed()[:3])
                seen = "No uncaught error was seen in the page" + (listed and f"; these failed: {listed}")
                raise BadRequest(f"{problem}{hint} {seen}. Correct script.")
            evidence.page.ending = "the page loaded, but script failed"
            evidence.notes.append(problem)
        if not self.is_done:
            evidence.page.ending = f"the page was closed while it was {self._stage}"
            if not evidence.timed_out:
                evidence.unseen.add(BlindSpot("end", "the page went away before it had settled"))
        elif self._is_restless:
            evidence.unseen.add(
                BlindSpot("end", "the page was closed while new timers or requests kept coming")
            )
        elif self._timers:
            delay = f"{min(self._timers) / 1000:g} s"
            evidence.unseen.add(BlindSpot("end", f"the page was closed with a timer of {delay} still set"))
        if self._dialogs:
            asked = list(dict.fromkeys(self._dialogs))
            more = ", and more" if len(asked) > _MAX_DIALOGS else ""
            evidence.notes.append(f"Answered OK to {', '.join(asked[:_MAX_DIALOGS])}{more}.")
        if self._errors.has_skipped and any(not (each.top and each.top.locals) for each in thrown):
            evidence.notes.append("The page threw too often for the values of every throw to be read.")
