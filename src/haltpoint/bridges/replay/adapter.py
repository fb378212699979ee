"""The DAP requests, answered from a recording."""

import ast
import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.archive import Archive
from haltpoint.bridges.replay.errors import Refusal
from haltpoint.bridges.replay.expressions import Evaluator, parse
from haltpoint.bridges.replay.recording import Recording
from haltpoint.bridges.replay.records import Described, Reference
from haltpoint.bridges.replay.state import Frame, State, render
from haltpoint.bridges.replay.travel import Arrival, Point, Travel
from haltpoint.core.sources import source_lines
from haltpoint.dap.types import Body
from haltpoint.inside.probe.syntax import is_named

_LISTED_CHARS, _EVALUATED_CHARS = 100, 2000
_STEPS = ("next", "stepIn", "stepOut", "stepBack")
_PATH_PARTS = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.UnaryOp, ast.unaryop, ast.Load)
_SUPPORTED = """ConfigurationDoneRequest ConditionalBreakpoints FunctionBreakpoints DataBreakpoints StepBack
ExceptionInfoRequest LoadedSourcesRequest"""
CAPABILITIES: Body = {
    **{f"supports{name}": True for name in _SUPPORTED.split()},
    "supportsHistory": True,
    "exceptionBreakpointFilters": [{"filter": name, "label": name} for name in ("raised", "uncaught")],
}


class Replay:
    """A request is answered by the method `on_COMMAND`."""

    recording: Recording
    travel: Travel
    state: State

    def __init__(self, emit: Callable[[str, Body], None]) -> None:
        """`emit` sends an event, after the current request's response."""
        self._emit = emit
        self._held = contextlib.ExitStack()
        self._options: Body = {}
        self._frames: list[tuple[list[Frame], int]] = []
        self._containers: list[Callable[[], Iterator[tuple[str, Any, str]]]] = []
        self._point_numbers = itertools.count(1)
        self._sources: dict[str, Body] = {}

    def answer(self, command: str, arguments: Body) -> Body | None:
        if command in _STEPS:
            self._step(command, arguments)
            return None
        handle: Callable[[Body], Body | None] | None = getattr(self, f"on_{command}", None)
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
        self.state, self._frames, self._containers = State(self.recording, arrival.moment), [], []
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

    def on_continue(self, arguments: Body) -> None:
        self._arrive(self.travel.run(self.state.number, forwards=True))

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
        absent = "none of it was recorded. For a library, pass record_packages"
        return {
            "breakpoints": [
                {"id": each.number, "verified": bool(each.codes or each.watched), "message": absent}
                for each in points
            ]
        }

    def on_setBreakpoints(self, arguments: Body) -> Body:
        path = arguments["source"]["path"]
        files = self._files_like(path)
        codes = [number for number, code in self.recording.codes.items() if code.file in files]
        return self._set(
            f"file {path}", arguments["breakpoints"], lambda each: {"codes": codes, "line": each["line"]}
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
        stack, index = self._frames[arguments["frameId"] - 1]
        return history.bind(self.state, stack, index, node)

    def on_dataBreakpointInfo(self, arguments: Body) -> Body:
        name, reference = arguments["name"], arguments.get("variablesReference")
        members = self._containers[reference - 1]() if reference else iter(())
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
        return {
            "threads": [{"id": number, "name": place[2]} for number, place in self.state.threads().items()]
        }

    def _source(self, file: str) -> Body:
        """The file on disk if it is as it was, else the recording's copy."""
        if file not in self._sources:
            number = self.recording.files[file]
            is_same = not self._options.get("sendsOutput") or "\n".join(
                source_lines(file)
            ) == self.recording.text(f"sources/{number}")
            shown = (
                file.removeprefix(self.recording.about["cwd"]).lstrip("/\\")
                if file.startswith(self.recording.about["cwd"])
                else file
            )
            self._sources[file] = (
                {"path": file} if is_same else {"name": shown, "sourceReference": number + 1}
            )
        return dict(self._sources[file])

    def on_source(self, arguments: Body) -> Body:
        return {"content": self.recording.text(f"sources/{arguments['sourceReference'] - 1}")}

    def on_loadedSources(self, arguments: Body) -> Body:
        return {"sources": [self._source(file) for file in self.recording.files]}

    def on_stackTrace(self, arguments: Body) -> Body:
        stack, start = self.state.stack(arguments["threadId"]), arguments.get("startFrame", 0)
        listed = []
        for index in range(start, min(len(stack), start + (arguments.get("levels") or len(stack)))):
            self._frames.append((stack, index))
            frame = stack[index]
            listed.append(
                {
                    "id": len(self._frames),
                    "name": frame.code.name,
                    "line": frame.line,
                    "column": 1,
                    "source": self._source(frame.code.file),
                }
            )
        return {"stackFrames": listed, "totalFrames": len(stack)}

    def _refer(self, members: Callable[[], Iterator[tuple[str, Any, str]]]) -> int:
        self._containers.append(members)
        return len(self._containers)

    def on_scopes(self, arguments: Body) -> Body:
        stack, index = self._frames[arguments["frameId"] - 1]
        is_module = stack[index].code.name == "<module>"
        found = self.state.variables(stack[index].number)

        def scope(title: str, is_global: bool) -> Body:
            own = [
                (name.removeprefix("g:"), value)
                for name, value in found.items()
                if (name.startswith("g:") and not is_module) == is_global
            ]
            shown = [
                (name, value, name)
                for name, value in own
                if name != "(exception)" and not (is_module and name == "(return)")
            ]
            return {"name": title, "variablesReference": self._refer(lambda: iter(shown)), "expensive": False}

        return {"scopes": [scope("Locals", False), *([] if is_module else [scope("Globals", True)])]}

    def _describe(self, value: Any, path: str, room: int) -> Body:
        kind = value.type if isinstance(value, Reference | Described) else type(value).__name__
        text = render(self.state, value, room)
        has_members = isinstance(value, Reference) and not text.endswith(("not recorded>", "()", "[]", "{}"))
        has_members = has_members or (
            isinstance(value, Reference) and text[0] != "<" and self.state.contents(value).size > 0
        )
        reference = self._refer(lambda: self._members(value, path)) if has_members else 0
        return {"value": text, "type": kind, "variablesReference": reference, "evaluateName": path}

    def _members(self, value: Reference, path: str) -> Iterator[tuple[str, Any, str]]:
        kind, keys, size, _ = self.state.contents(value)
        for index in range(size):
            name = (
                str(index)
                if not keys
                else render(self.state, keys[index], 60)
                if kind == "dict"
                else str(keys[index])
            )
            inner = f"{path}.{name}" if kind in ("object", "namedtuple") else f"{path}[{name}]"
            yield name, self.state.member(value, index), inner

    def on_variables(self, arguments: Body) -> Body:
        members = self._containers[arguments["variablesReference"] - 1]()
        return {
            "variables": [
                {"name": name, **self._describe(value, path, _LISTED_CHARS)} for name, value, path in members
            ]
        }

    def on_evaluate(self, arguments: Body) -> Body:
        scopes = history.scopes_for(*self._frames[arguments["frameId"] - 1])
        value = Evaluator(self.state, scopes).value(parse(arguments["expression"]))
        described = self._describe(value, arguments["expression"], _EVALUATED_CHARS)
        return {**described, "result": described["value"]}

    def on_exceptionInfo(self, arguments: Body) -> Body:
        raised = self.state.variables(self.state.moment.frame).get("(exception)")
        text = (
            raised.text
            if isinstance(raised, Described)
            else (self.recording.about.get("failure") or {}).get("failure", "exception")
        )
        kind, _, message = str(text).partition(": ")
        return {"exceptionId": kind, "description": message, "breakMode": "unhandled"}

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
