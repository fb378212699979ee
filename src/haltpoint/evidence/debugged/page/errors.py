"""Joins the errors that a page reports to the frames and values that were read when they were thrown.

A framework may catch an error and report it later, so only the report tells a failure from a caught error.
"""

import contextlib
import json
import re
import time
from collections import Counter
from dataclasses import dataclass, field

from haltpoint.core.errors import HaltpointError
from haltpoint.core.frames import StackFrame
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames
from haltpoint.evidence.debugged.page import inline
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Stack
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session
from haltpoint.session.stops import Stop

EVENTS = (
    *inline.EVENTS,
    "Debugger.paused",
    "Runtime.exceptionThrown",
    "Runtime.exceptionRevoked",
    "Runtime.consoleAPICalled",
)
WATCH = "globalThis[Symbol.for('haltpoint.page')]"
"""What `inside/page/watch.js` defines."""
OURS = "haltpoint:"
SCRIPT = f"{OURS}script"
_MAX_STOPS, _READING_SECONDS = 100, 2.5
"""How often and how long caught errors may hold the page up, in all."""
_READS_OF_A_PLACE, _MAX_REPORTS, _STACK_FRAMES, _MAX_CAUSES = 12, 40, 40, 3
_PRINTED_FRAME = re.compile(r"(?m)^ +at (?:async )?(?:(.*) \()?(\S+?):(\d+):(\d+)\)?$")
_STACK_LINE = re.compile(r"(?m)^ {4}(?:--- .* ---|at .*:\d+:\d+\)?(?: \{stack: .*)?)\n")
_IDENTIFY = (
    "function () { const ids = [];"
    f" for (let e = this; Object(e) === e && ids.length <= {_MAX_CAUSES};"
    f" e = Object.getOwnPropertyDescriptor(e, 'cause')?.value) ids.push({WATCH}.identify(e));"
    " return ids }"
)


@dataclass(eq=False)
class Realm:
    """A page, a frame of another process, or a worker."""

    debuggee: Debuggee
    tools: DevTools
    is_worker: bool = False
    scripts: inline.InlineScripts = field(default_factory=inline.InlineScripts)
    pause: Body = field(default_factory=dict)
    """The browser's own account of the last stop."""

    async def identify(self, thrown: Body) -> list[object]:
        """What tells a thrown value from others, and then the same for its causes."""
        with contextlib.suppress(HaltpointError, KeyError):
            asked = {"objectId": thrown["objectId"], "returnByValue": True, "silent": True}
            answer = await self.tools.send("Runtime.callFunctionOn", functionDeclaration=_IDENTIFY, **asked)
            return list(answer["result"]["value"])
        return [_text(thrown)]


@dataclass(eq=False)
class Report:
    """An error that reached the top, or was logged."""

    how: str
    details: Body
    """As `Runtime.ExceptionDetails`."""
    realm: Realm
    stack: Stack = field(default_factory=lambda: Stack("", []))
    causes: list[Stack] = field(default_factory=list)
    is_scripts: bool = False
    """It comes from the caller's script, and passed through none of the page's code."""

    def finding(self) -> Finding:
        where = "in a worker: " if self.realm.is_worker else ""
        return Finding("exception", f"{where}{self.how} {self.stack.title}", self.stack.frames, self.causes)


class Errors:
    def __init__(self, session: Session) -> None:
        self.reports: list[Report] = []
        self.logged: list[Report] = []
        self.console_errors = 0
        self.last_throw = 0.0
        self.has_skipped = False
        """Some throws were passed over unread."""
        self._session = session
        self._throws: dict[object, Stack] = {}
        self._reads: Counter[object] = Counter()
        self._stops, self._spent = 0, 0.0
        self._spared: list[Realm] = []

    def on_event(self, realm: Realm, event: str, body: Body) -> None:
        if event in inline.EVENTS:
            realm.scripts.note(body)
        elif event == "Debugger.paused":
            realm.pause = body
            if body.get("reason") in ("exception", "promiseRejection"):
                self._count_throw(realm)
        elif event == "Runtime.exceptionThrown":
            details = body["exceptionDetails"]
            how = "unhandled rejection:" if "(in promise)" in details.get("text", "") else "uncaught"
            self._add(self.reports, Report(how, details, realm))
        elif event == "Runtime.exceptionRevoked":  # A handler came late.
            handled = (realm, body["exceptionId"])
            self.reports = [e for e in self.reports if (e.realm, e.details.get("exceptionId")) != handled]
        elif body.get("type") == "error":
            self.console_errors += 1
            for each in [each for each in body["args"] if each.get("subtype") == "error"][:1]:
                self._add(self.logged, Report("caught and logged", {"exception": each}, realm))

    def _add(self, reports: list[Report], report: Report) -> None:
        thrown = report.details.get("exception")
        is_repeat = thrown and any(_text(e.details.get("exception") or {}) == _text(thrown) for e in reports)
        if len(reports) < _MAX_REPORTS and not (is_repeat and len(reports) > _MAX_REPORTS // 2):
            reports.append(report)
            report.stack.title = (
                _title(thrown) if thrown else report.details["text"].removeprefix("Uncaught ")
            )
            self._session.run.resources.background(self.explain(report))

    async def note_throw(self, realm: Realm, reader: Reader, stop: Stop) -> None:
        began = time.monotonic()
        stack, _ = await reader.debuggee.stack(stop.thread_id, _STACK_FRAMES)
        await realm.tools.send("Runtime.getIsolateId")  # The account of this stop comes before the answer.
        thrown = realm.pause.get("data") or {}
        lines = _calling_lines(realm.pause)
        stack = [each for each in stack[: len(lines) or None] if not _is_ours(each)]
        if place := [(each.file, each.line) for each in stack if not reader.language.is_library(each)][:1]:
            identity, *_ = await realm.identify(thrown)
            kind = (*place, thrown.get("uncaught"))
            if isinstance(identity, str) or identity not in self._throws:  # Else it is thrown on.
                self._throws.pop(identity, None)
                self._reads[kind] += 1
                if self._reads[kind] <= _READS_OF_A_PLACE:
                    self._throws[identity] = Stack(_title(thrown), await frames.stack(reader, stack))
                else:
                    self.has_skipped = True
        self._spent += time.monotonic() - began

    def _count_throw(self, realm: Realm) -> None:
        """Each stop takes milliseconds, so a page that keeps throwing stops only for what is uncaught."""
        self._stops, self.last_throw = self._stops + 1, time.monotonic()
        is_slow = self._spent > _READING_SECONDS and self._stops > _READS_OF_A_PLACE
        if (is_slow or self._stops > _MAX_STOPS) and realm not in self._spared:
            self.has_skipped = True
            self._spared.append(realm)
            realm.tools.send("Debugger.setPauseOnExceptions", state="uncaught")

    def renew(self) -> None:
        """What was thrown during the load must not use up the allowance for the script."""
        self._stops, self._spent = 0, 0.0
        self._reads.clear()
        while self._spared:
            self._spared.pop().tools.send("Debugger.setPauseOnExceptions", state="all")

    async def explain(self, report: Report) -> None:
        """Gives it the frames of its throw, or else those that the error itself names."""
        thrown = report.details.get("exception") or {}
        identity, *causes = await report.realm.identify(thrown)
        report.causes = [
            Stack(f"caused by {cause.title}", cause.frames)
            for each in causes
            if (cause := self._throws.get(each))
        ]
        if known := self._throws.get(identity):
            report.stack.frames = known.frames
            return
        places = _places(report.details)
        report.is_scripts = bool(places) and all(url.startswith(OURS) for _, url, _, _ in places)
        with contextlib.suppress(HaltpointError):
            report.stack.frames = await _mapped(report.realm, places)

    async def of_script(self, page: Realm, details: Body) -> Report | None:
        """The report of what ended the caller's script. None if that was a failure of the page's code."""
        report = Report("script met", details, page, Stack(_title(details.get("exception") or {}), []))
        await self.explain(report)
        if report.stack.frames:
            self.reports.append(report)
        return None if report.stack.frames else report

    def findings(self) -> list[Finding]:
        return _distinct([each for each in self.reports if not each.is_scripts])

    def caught(self) -> list[Finding]:
        """The errors that were only logged, and have frames of the user's."""
        reported = {each.stack.title for each in self.reports}
        return _distinct([e for e in self.logged if e.stack.frames and e.stack.title not in reported])


def without_stacks(output: str, findings: list[Finding]) -> str:
    """The console, less its stacks, and the uncaught errors that the findings give."""

    def unless_given(line: re.Match[str]) -> str:
        return "" if any(line[1][-40:] in each.title for each in findings) else line[0]

    return re.sub(r"(?m)^Uncaught \S+ (.*)\n", unless_given, _STACK_LINE.sub("", output))


def _distinct(reports: list[Report]) -> list[Finding]:
    """A framework may report one error twice, or try the code again."""
    found: dict[object, Finding] = {}
    for each in reports:
        place = [(frame.file, frame.line) for frame in each.stack.frames[:1]]
        if place or not any(
            other.stack.frames and other.stack.title in each.stack.title for other in reports
        ):
            found.setdefault((each.stack.title, *place), each.finding())
    return list(found.values())


def _calling_lines(pause: Body) -> list[int]:
    """The served lines of the frames that led to a stop. A framework may list its components beyond them."""
    lines = [each["location"]["lineNumber"] + 1 for each in pause.get("callFrames") or ()]
    earlier = pause.get("asyncStackTrace")
    while earlier and re.match(r"await|Promise|async|set[TI]", earlier.get("description", "")):
        lines += [each["lineNumber"] + 1 for each in earlier["callFrames"]]
        earlier = earlier.get("parent")
    return lines


def _is_ours(frame: StackFrame) -> bool:
    return bool(re.search(r"haltpoint[:꞉](script|watch)$", frame.file or frame.source_name or ""))


def _text(thrown: Body) -> str:
    if "description" in thrown:
        return str(thrown["description"])
    return json.dumps(thrown["value"], ensure_ascii=False) if "value" in thrown else "undefined"


def _title(thrown: Body) -> str:
    members = (thrown.get("preview") or {}).get("properties")
    if members and thrown.get("subtype") != "error":
        listed = ", ".join(f"{each['name']}: {each.get('value', '…')}" for each in members)
        return f"{_text(thrown)} {{{listed}}}".removeprefix("Object ")
    return re.split(r"\n +at ", _text(thrown))[0]


def _places(details: Body) -> list[tuple[str, str, int, int]]:
    """Names, URLs, lines and columns, counted from 0."""
    printed = _PRINTED_FRAME.findall(_text(details.get("exception") or {}))
    if printed:
        return [(name, url, int(line) - 1, int(column) - 1) for name, url, line, column in printed]
    listed = (details.get("stackTrace") or {}).get("callFrames") or [details]
    return [
        (each.get("functionName", ""), each["url"], each["lineNumber"], each["columnNumber"])
        for each in listed
        if each.get("url")
    ]


async def _mapped(realm: Realm, places: list[tuple[str, str, int, int]]) -> list[Frame]:
    """The user's frames, with source but no values; if there are none, the innermost frame."""
    shown: list[Frame] = []
    debuggee = realm.debuggee
    places = [each for each in places if not each[1].startswith(OURS)]
    for name, url, line, column in places:
        address = realm.scripts.address(url, line, column)
        if found := await debuggee.connection.original_place(address, line, column):
            frame = StackFrame(id=0, thread_id=0, name=name or "<anonymous>", file=found[0], line=found[1])
            await realm.scripts.correct(realm.tools, [frame], [line + 1] if address == url else [])
            is_repeat = any((each.file, each.line) == (frame.file, frame.line) for each in shown)
            if not (is_repeat or debuggee.language.is_library(frame)):
                shown.append(frames.named(frame))
    for top in shown[:1]:
        top.locals = []
    return shown or [Frame(name or "<anonymous>", url, line + 1) for name, url, line, _ in places[:1]]
