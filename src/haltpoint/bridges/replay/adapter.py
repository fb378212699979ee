"""The DAP requests, answered from a recording."""

import ast
import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.expressions import parse
from haltpoint.bridges.replay.travel import Arrival, Point, Travel
from haltpoint.bridges.replay.values import Values, numbered
from haltpoint.core.sources import source_lines
from haltpoint.dap.types import Body
from haltpoint.inside.probe.syntax import is_named
from haltpoint.recording.archive import Archive
from haltpoint.recording.errors import Refusal
from haltpoint.recording.index import Recording
from haltpoint.recording.records import Described
from haltpoint.recording.state import Frame, State

_STEPS = ("next", "stepIn", "stepOut", "stepBack")
_PATH_PARTS = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.UnaryOp, ast.unaryop, ast.Load)
_SUPPORTED = """ConfigurationDoneRequest ConditionalBreakpoints FunctionBreakpoints DataBreakpoints StepBack
ExceptionInfoRequest LoadedSourcesRequest DelayedStackTraceLoading"""
CAPABILITIES: Body = {
    **{f"supports{name}": True for name in _SUPPORTED.split()},
    "supportsHistory": True,
    "exceptionBreakpointFilters": [{"filter": name, "label": name} for name in ("raised", "uncaught")],
}


class Replay:
    """A request is answered by the method `on_COMMAND`, here or in `Values`."""

    recording: Recording
    travel: Travel

    def __init__(self, emit: Callable[[str, Body], None]) -> None:
        """`emit` sends an event, after the current request's response."""
        self._emit = emit
        self._held = contextlib.ExitStack()
        self._options: Body = {}
        self._values: Values | None = None
        self._point_numbers = itertools.count(1)
        self._sources: dict[str, Body] = {}

    @property
    def values(self) -> Values:
        if self._values is None:
            raise Refusal("The recording is not open yet.")
        return self._values

    @property
    def state(self) -> State:
        return self.values.state

    def answer(self, command: str, arguments: Body) -> Body | None:
        if command in _STEPS:
            self._step(command, arguments)
            return None
        name = f"on_{command}"
        handle: Callable[[Body], Body | None] | None = getattr(
            self.values if hasattr(Values, name) else self, name, None
        )
        if handle is None:
            raise Refusal(f"A recording cannot do {command}.")
        return handle(arguments)

    def on_initialize(self, arguments: Body) -> Body:
        return CAPABILITIES

    def on_attach(self, arguments: Body) -> None:
        archive = self._held.enter_context(contextlib.closing(Archive(Path(arguments["recording"]))))
        self.recording, self._options = Recording(archive), arguments
        self.travel = Travel(self.recording)
        about = self.recording.about
        if arguments.get("sendsOutput"):
            self._emit("output", {"category": "stdout", "output": self.recording.text("output")})
        if self.recording.start:
            self._tell(
                f"The recording passed its limit, so its first {self.recording.start} moments are gone."
            )
        for name in set(arguments.get("packages", ())) - set(about["packages"]):
            self._tell(f"No code of {name} ran. record_packages takes the names that are imported.")
        if about.get("stopped"):
            self._tell(f"Recording stopped early: {about['stopped']}.")
        uncounted = 0 if about.get("printed") is None else about["output_end"] - about["printed"]
        if uncounted < 0 or (uncounted and self.travel.failure is None):
            self._tell("Some output did not pass through sys.stdout, so the output so far may lag.")
        self._emit("initialized", {})

    def _tell(self, text: str) -> None:
        self._emit("output", {"category": "important", "output": text})

    def on_configurationDone(self, arguments: Body) -> None:
        recording, travel = self.recording, self.travel
        last = (
            Arrival(recording.end, "end") if travel.failure is None else Arrival(travel.failure, "exception")
        )
        self._tell(
            f"Recorded moments {recording.start} to {recording.end}, ended by {recording.about['ending']}."
        )
        if self._options.get("stopOnEntry"):
            self._arrive(Arrival(recording.start, "entry"))
        elif any(travel.points.values()):
            filters, travel.filters = travel.filters, []
            first = travel.run(recording.start - 1, forwards=True)
            travel.filters = filters
            if first.breakpoint is None:
                self._tell("No breakpoint was hit.")
            self._arrive(last if first.breakpoint is None else first)
        else:
            self._arrive(last)

    def _arrive(self, arrival: Arrival) -> None:
        self._values = Values(State(self.recording, arrival.moment), self._source)
        about = self.recording.about
        is_over = arrival.moment == self.recording.end and arrival.reason != "exception"
        printed = max((about["output_end"] if is_over else self.state.printed) - about["output_start"], 0)
        stop = {"reason": arrival.reason, "threadId": self.state.moment.thread, "allThreadsStopped": True}
        stop |= {"moment": arrival.moment, "outputEnd": printed + self._options.get("outputBase", 0)}
        if arrival.breakpoint:
            stop["hitBreakpointIds"] = [arrival.breakpoint]
        if arrival.remark.startswith("The condition"):
            self._tell(arrival.remark)
        elif arrival.remark:
            stop["description"] = arrival.remark
        self._emit("stopped", stop)

    # Moving

    def on_continue(self, arguments: Body) -> Body:
        self._arrive(self.travel.run(self.state.number, forwards=True))
        return {"allThreadsContinued": True}

    def on_pause(self, arguments: Body) -> None:
        """It is always stopped."""

    def on_reverseContinue(self, arguments: Body) -> None:
        self._arrive(self.travel.run(self.state.number, forwards=False))

    def _step(self, command: str, arguments: Body) -> None:
        start, thread = self.state.number, arguments["threadId"]
        if thread != self.state.moment.thread:  # It goes on from where that thread last was.
            pattern = re.compile(rb"\n@\d+ \d+ \d+ %d " % thread)
            start = next(self.recording.find(pattern, start, forwards=False), start)
        self._arrive(self.travel.step(start, command))

    def on_gotoMoment(self, arguments: Body) -> None:
        recording = self.recording
        if not recording.start <= arguments["moment"] <= recording.end:
            raise Refusal(f"The recording has the moments {recording.start} to {recording.end}.")
        self._arrive(Arrival(arguments["moment"], "goto"))

    # Breakpoints

    def _set(self, group: str, wanted: list[Body], place: Callable[[Body], Body]) -> Body:
        points = [
            Point(
                next(self._point_numbers),
                parse(each["condition"]) if each.get("condition") else None,
                **place(each),
            )
            for each in wanted
        ]
        self.travel.points[group] = points
        absent = {
            "verified": False,
            "message": "none of it was recorded. For a library, pass record_packages",
        }
        return {
            "breakpoints": [
                {"id": each.number, **({"verified": True} if each.codes or each.watched else absent)}
                for each in points
            ]
        }

    def on_setBreakpoints(self, arguments: Body) -> Body:
        path = arguments["source"]["path"]
        files = self._files_like(path)
        codes = [number for number, code in self.recording.codes.items() if code.file in files]
        return self._set(
            f"file {path}",
            arguments.get("breakpoints", []),
            lambda each: {"codes": codes, "line": each["line"]},
        )

    def _files_like(self, path: str) -> list[str]:
        """The recorded file at a path; else, as on another machine, those with the most of its ending."""
        if same := [
            file for file in self.recording.files if os.path.realpath(file) == os.path.realpath(path)
        ]:
            return same

        def shared(file: str) -> int:
            pairs = zip(*(name.replace("\\", "/").split("/")[::-1] for name in (file, path)), strict=False)
            return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))

        most = max(map(shared, self.recording.files), default=0) if self._options.get("sendsOutput") else 0
        return [file for file in self.recording.files if most and shared(file) == most]

    def on_setFunctionBreakpoints(self, arguments: Body) -> Body:
        def place(wanted: Body) -> Body:
            return {
                "codes": [
                    n for n, code in self.recording.codes.items() if is_named(code.qualified, wanted["name"])
                ]
            }

        return self._set("functions", arguments["breakpoints"], place)

    def on_setExceptionBreakpoints(self, arguments: Body) -> None:
        self.travel.filters = arguments["filters"]

    def _bind(self, arguments: Body, node: ast.expr) -> history.Watched | None:
        return history.bind(self.state, *self.values.frame(arguments), node)

    def on_dataBreakpointInfo(self, arguments: Body) -> Body:
        name, reference = arguments["name"], arguments.get("variablesReference")
        members = self.values.members(reference) if reference else iter(())
        expression = next((path for called, _, path in members if called == name and path), name)
        watched = self._bind(arguments, parse(expression))
        if watched is None:
            return {"dataId": None, "description": "no frame here has that name. Call history, then goto."}
        return {
            "dataId": json.dumps([expression, watched.scopes]),
            "description": expression,
            "accessTypes": ["write"],
        }

    def on_setDataBreakpoints(self, arguments: Body) -> Body:
        def place(wanted: Body) -> Body:
            if wanted.get("accessType", "write") != "write":
                raise Refusal("A recording has only writes. Use access_type=write.")
            expression, scopes = json.loads(wanted["dataId"])
            return {"watched": history.Watched(parse(expression), [tuple(each) for each in scopes])}

        return self._set("data", arguments["breakpoints"], place)

    # Looking

    def on_threads(self, arguments: Body) -> Body:
        known = self.state.threads() if self._values else {}
        return {"threads": [{"id": number, "name": place[2]} for number, place in known.items()]}

    def _source(self, file: str) -> Body:
        """The file on disk if it is as it was, else the recording's copy."""
        if file not in self._sources:
            number, cwd = self.recording.files[file], self.recording.about["cwd"]
            name = file.removeprefix(cwd).lstrip("/\\") if file.startswith(cwd) else file
            is_saved = self._options.get("sendsOutput")
            differs = is_saved and "\n".join(source_lines(file)) != self.recording.text(f"sources/{number}")
            self._sources[file] = {"name": name} | (
                {"sourceReference": number + 1} if differs else {"path": file}
            )
        return dict(self._sources[file])

    def on_source(self, arguments: Body) -> Body:
        number = numbered(list(self.recording.files.values()), arguments["sourceReference"], "source")
        return {"content": self.recording.text(f"sources/{number}")}

    def on_loadedSources(self, arguments: Body) -> Body:
        return {"sources": [self._source(file) for file in self.recording.files]}

    def on_exceptionInfo(self, arguments: Body) -> Body:
        raised = self.state.variables(self.state.moment.frame).get("(exception)")
        text = (
            raised.text
            if isinstance(raised, Described)
            else (self.recording.about.get("failure") or {}).get("failure", "exception")
        )
        kind, _, message = str(text).partition(": ")
        mode = "unhandled" if self.state.number == self.travel.failure else "always"
        return {"exceptionId": kind, "description": message, "breakMode": mode}

    def on_history(self, arguments: Body) -> Body:
        """The latest changes of an expression, before a moment if one is given; the oldest first."""
        recording, node = self.recording, parse(arguments["expression"])
        if not all(isinstance(each, _PATH_PARTS) for each in ast.walk(node)):
            raise Refusal("it is not a variable, an attribute or an item")
        before = max(min(arguments.get("before", recording.end + 1) - 1, recording.end), recording.start)
        watched = self._bind(arguments, node)
        changes = (
            watched.backwards(recording, before)
            if watched
            else history.in_every_call(recording, node, before)
        )
        found = sorted(itertools.islice(changes, arguments["count"] + 1), key=lambda change: change.moment)
        listed = []
        for change in found[-arguments["count"] :]:
            listed.append({**change._asdict(), "frame": self._place(history.cause(recording, change.moment))})
            if other := history.rival(recording, node, change.moment):
                listed[-1]["rival"] = {"thread": other[0], "frame": self._place(other[1])}
        return {"changes": listed, "hasEarlier": len(found) > len(listed)}

    def _place(self, frame: Frame) -> Body:
        return {"name": frame.code.name, "line": frame.line, "source": self._source(frame.code.file)}

    def on_disconnect(self, arguments: Body) -> None:
        self._held.close()
