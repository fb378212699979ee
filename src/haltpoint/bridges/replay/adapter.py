"""The DAP requests, answered from a recording."""

import ast
import contextlib
import itertools
import json
import os
from pathlib import Path
from typing import Any

from haltpoint.bridges import dap_server
from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.expressions import parse
from haltpoint.bridges.replay.travel import Breakpoint, Navigator, Stop
from haltpoint.bridges.replay.values import UNKNOWN, Values
from haltpoint.core.errors import BadRequest, NotSupported, WrongState
from haltpoint.core.sources import source_lines
from haltpoint.dap.types import Body
from haltpoint.inside.probe.syntax import is_named
from haltpoint.recording.archive import Archive
from haltpoint.recording.index import Recording
from haltpoint.recording.records import Described
from haltpoint.recording.state import State

_STEPS = ("next", "stepIn", "stepOut", "stepBack")
_PATH_PARTS = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.UnaryOp, ast.unaryop, ast.Load)
_SUPPORTED = """ConfigurationDoneRequest ConditionalBreakpoints FunctionBreakpoints DataBreakpoints StepBack
ExceptionInfoRequest LoadedSourcesRequest DelayedStackTraceLoading History"""


class Replay:
    """A request is answered by the method `on_COMMAND`, here or in `Values`."""

    recording: Recording
    _navigator: Navigator

    def __init__(self, emit: dap_server.Emit) -> None:
        """`emit` sends an event, after the current request's response."""
        self._emit = emit
        self._open_files = contextlib.ExitStack()
        self._options: Body = {}
        self._values: Values | None = None
        self._breakpoint_ids = itertools.count(1)
        self._sources: dict[str, Body] = {}

    @property
    def values(self) -> Values:
        if self._values is None:
            raise WrongState("The recording is not open yet.")
        return self._values

    @property
    def state(self) -> State:
        return self.values.state

    def answer(self, command: str, arguments: Body) -> Body | None:
        if command in _STEPS:
            self._step(command, arguments)
            return None
        owner = self.values if hasattr(Values, f"on_{command}") else self
        return dap_server.find_handler("A recording", command, owner)(arguments)

    def on_initialize(self, arguments: Body) -> Body:
        return dap_server.capabilities(_SUPPORTED, raised="raised", uncaught="uncaught")

    def on_attach(self, arguments: Body) -> None:
        archive = self._open_files.enter_context(contextlib.closing(Archive(Path(arguments["recording"]))))
        self.recording, self._options = Recording(archive), arguments
        self._navigator = Navigator(self.recording)
        index = self.recording.index
        if arguments.get("sendsOutput"):
            self._emit("output", {"category": "stdout", "output": self.recording.output()})
        if self.recording.start:
            self._note(
                f"The recording passed its limit, so its first {self.recording.start} moments are gone."
            )
        for name in set(arguments.get("packages", ())) - set(index.packages):
            self._note(f"No code of {name} ran. record_packages takes the names that are imported.")
        if index.stopped:
            self._note(f"Recording stopped early: {index.stopped}.")
        for clause in (index.notes or [])[:10]:
            self._note(f"{clause[:1].upper()}{clause[1:300].rstrip('.')}.")
        uncounted = 0 if index.printed is None else index.output_end - index.printed
        if uncounted < 0 or (uncounted and self.recording.failure_moment is None):
            self._note("Some output did not pass through sys.stdout, so the output so far may lag.")
        self._emit("initialized", {})

    def _note(self, text: str) -> None:
        self._emit("output", {"category": "important", "output": text})

    def on_configurationDone(self, arguments: Body) -> None:
        recording, failure = self.recording, self.recording.failure_moment
        stop = Stop(recording.end, "end") if failure is None else Stop(failure, "exception")
        self._note(
            f"Recorded moments {recording.start} to {recording.end}, ended by {recording.index.ending}."
        )
        if self._options.get("stopOnEntry"):
            stop = Stop(recording.start, "entry")
        elif any(self._navigator.breakpoints.values()):
            first = self._navigator.run(recording.start - 1, forwards=True, exceptions=False)
            if first.breakpoint is None:
                self._note("No breakpoint was hit.")
            else:
                stop = first
        self._stop_at(stop)

    def _stop_at(self, stop: Stop) -> None:
        self._values = Values(State(self.recording, stop.moment), self._source)
        index = self.recording.index
        is_over = stop.moment == self.recording.end and stop.reason != "exception"
        printed = max((index.output_end if is_over else self.state.printed) - index.output_start, 0)
        body = {"reason": stop.reason, "threadId": self.state.moment.thread, "allThreadsStopped": True}
        body |= {"moment": stop.moment, "outputEnd": printed + self._options.get("outputBase", 0)}
        if stop.breakpoint:
            body["hitBreakpointIds"] = [stop.breakpoint]
        if stop.warning:
            self._note(stop.warning)
        if stop.description:
            body["description"] = stop.description
        self._emit("stopped", body)

    # Moving

    def on_continue(self, arguments: Body) -> Body:
        self._stop_at(self._navigator.run(self.state.number, forwards=True))
        return {"allThreadsContinued": True}

    def on_pause(self, arguments: Body) -> None:
        """Does nothing, since a recording is always stopped."""

    def on_reverseContinue(self, arguments: Body) -> None:
        self._stop_at(self._navigator.run(self.state.number, forwards=False))

    def _step(self, command: str, arguments: Body) -> None:
        start, thread = self.state.number, arguments["threadId"]
        if thread != self.state.moment.thread:  # It goes on from where that thread last was.
            start = next(self.recording.find_in_thread(start, False, thread), start)
        self._stop_at(self._navigator.step(start, command))

    def on_gotoMoment(self, arguments: Body) -> None:
        recording = self.recording
        if not recording.start <= arguments["moment"] <= recording.end:
            raise BadRequest(f"The recording has the moments {recording.start} to {recording.end}.")
        self._stop_at(Stop(arguments["moment"], "goto"))

    # Breakpoints

    def _make_breakpoint(self, wanted: Body, **place: Any) -> Breakpoint:
        condition = wanted.get("condition")
        return Breakpoint(next(self._breakpoint_ids), parse(condition) if condition else None, **place)

    def _replace_breakpoints(self, group: str, made: list[Breakpoint]) -> Body:
        self._navigator.breakpoints[group] = made
        absent = {
            "verified": False,
            "message": "none of it was recorded. For a library, pass record_packages",
        }
        listed = [{"id": e.id, **({"verified": True} if e.codes or e.watched else absent)} for e in made]
        return {"breakpoints": listed}

    def on_setBreakpoints(self, arguments: Body) -> Body:
        path, wanted = arguments["source"]["path"], arguments.get("breakpoints", [])
        files = self._files_like(path)
        codes = [number for number, code in self.recording.codes.items() if code.file in files]
        made = [self._make_breakpoint(each, codes=codes, line=each["line"]) for each in wanted]
        return self._replace_breakpoints(f"file {path}", made)

    def _files_like(self, path: str) -> list[str]:
        """The recorded file at a path; else, for a saved recording, those whose paths end most like it."""
        files, real = self.recording.files, os.path.realpath(path)
        if same := [file for file in files if os.path.realpath(file) == real]:
            return same

        def shared(file: str) -> int:
            pairs = zip(*(name.replace("\\", "/").split("/")[::-1] for name in (file, path)), strict=False)
            return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))

        most = max(map(shared, files), default=0) if self._options.get("sendsOutput") else 0
        return [file for file in files if most and shared(file) == most]

    def on_setFunctionBreakpoints(self, arguments: Body) -> Body:
        made = []
        for each in arguments["breakpoints"]:
            codes = [n for n, code in self.recording.codes.items() if is_named(code.qualified, each["name"])]
            made.append(self._make_breakpoint(each, codes=codes))
        return self._replace_breakpoints("functions", made)

    def on_setExceptionBreakpoints(self, arguments: Body) -> None:
        self._navigator.exception_filters = arguments["filters"]

    def _bind(self, arguments: Body, node: ast.expr) -> history.Watched | None:
        return history.bind(self.state, *self.values.frame(arguments), node)

    def on_dataBreakpointInfo(self, arguments: Body) -> Body:
        name, reference = arguments["name"], arguments.get("variablesReference")
        members = self.values.members(reference) if reference else ()
        expression = next(
            (each.expression for each in members if each.name == name and each.expression), name
        )
        watched = self._bind(arguments, parse(expression))
        if watched is None:
            return {"dataId": None, "description": "no frame here has that name. Call history, then goto."}
        data_id = json.dumps([expression, watched.scopes])
        return {"dataId": data_id, "description": expression, "accessTypes": ["write"]}

    def on_setDataBreakpoints(self, arguments: Body) -> Body:
        made = []
        for each in arguments["breakpoints"]:
            if each.get("accessType", "write") != "write":
                raise NotSupported("A recording has only writes. Use access_type=write.")
            expression, scopes = json.loads(each["dataId"])
            watched = history.Watched(parse(expression), [tuple(scope) for scope in scopes])
            made.append(self._make_breakpoint(each, watched=watched))
        return self._replace_breakpoints("data", made)

    # Looking

    def on_threads(self, arguments: Body) -> Body:
        known = self.state.threads() if self._values else {}
        return {"threads": [{"id": number, "name": thread.name} for number, thread in known.items()]}

    def _source(self, file: str) -> Body:
        """DAP's source for a file: its path if the file is unchanged, else the recording's copy."""
        if file not in self._sources:
            number, cwd = self.recording.files[file], self.recording.index.cwd
            name = file.removeprefix(cwd).lstrip("/\\") if file.startswith(cwd) else file
            is_saved = self._options.get("sendsOutput")
            differs = is_saved and "\n".join(source_lines(file)) != self.recording.source(number)
            location = {"sourceReference": number + 1} if differs else {"path": file}
            self._sources[file] = {"name": name, **location}
        return dict(self._sources[file])

    def on_source(self, arguments: Body) -> Body:
        copies = dap_server.Handles(UNKNOWN % "source", self.recording.files.values())
        return {"content": self.recording.source(copies[arguments["sourceReference"]])}

    def on_loadedSources(self, arguments: Body) -> Body:
        return {"sources": [self._source(file) for file in self.recording.files]}

    def on_exceptionInfo(self, arguments: Body) -> Body:
        raised = self.state.variables(self.state.moment.frame).get("(exception)")
        text = str(raised.text) if isinstance(raised, Described) else self.recording.failure_text
        kind, _, message = text.partition(": ")
        mode = "unhandled" if self.state.number == self.recording.failure_moment else "always"
        return {"exceptionId": kind, "description": message, "breakMode": mode}

    def on_history(self, arguments: Body) -> Body:
        """The latest changes of an expression, before a moment if one is given; the oldest first."""
        recording, node = self.recording, parse(arguments["expression"])
        if not all(isinstance(each, _PATH_PARTS) for each in ast.walk(node)):
            raise NotSupported("it is not a variable, an attribute or an item")
        before = max(min(arguments.get("before", recording.end + 1) - 1, recording.end), recording.start)
        if watched := self._bind(arguments, node):
            changes = watched.backwards(recording, before, follows_objects=True)
        else:
            changes = history.changes_in_every_call(recording, node, before)
        found = sorted(itertools.islice(changes, arguments["count"] + 1), key=lambda change: change.moment)
        listed, describe = [], self.values.describe_frame
        for change in found[-arguments["count"] :]:
            writer, *callers = history.writing_stack(recording, change.moment)
            listed.append({**change._asdict(), "frame": describe(writer)})
            if callers and writer.code.name != "<module>":
                listed[-1]["caller"] = describe(callers[0])
            if other := history.concurrent_thread(recording, node, change.moment):
                listed[-1]["rival"] = {"thread": other[0], "frame": describe(other[1])}
        return {"changes": listed, "hasEarlier": len(found) > len(listed)}

    def on_disconnect(self, arguments: Body) -> None:
        self._open_files.close()
