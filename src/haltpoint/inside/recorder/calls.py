"""The functions, threads and frames of the recorded program, and the variables of each frame."""

from __future__ import annotations

import dis
from itertools import repeat
from operator import is_
from types import FrameType, ModuleType, TracebackType
from typing import Any, Protocol

from .. import frames, tracing
from ..guarded import namespace
from .codes import MAX_VARIABLES, Code
from .entries import View
from .heap import Heap
from .layouts import version_of
from .objects import encode, is_fragile, is_watchable

_NOT_ERRORS = frozenset(map(id, (StopIteration, StopAsyncIteration, GeneratorExit)))
_UNSET, _LET_GO = object(), object()
_RERAISE = dis.opmap["RERAISE"]
_module_dict = vars(ModuleType)["__dict__"].__get__


class Recorder(Protocol):
    """What a call needs of the recorder."""

    heap: Heap
    records: list[str]
    watched: dict[Call, None]
    running: Thread | None

    def locked(self, record: tracing.Tracer, frame: FrameType, event: str, argument: Any) -> Any: ...
    def switch_to(self, thread: Thread) -> None: ...
    def record_moment(self, call: Call, kind: str) -> None: ...
    def raised(self, call: Call, error: BaseException, traceback: TracebackType) -> None: ...
    def leave(self, call: Call) -> None: ...
    def leave_callees(self, call: Call) -> None: ...
    def rest(self) -> None: ...


class Thread:
    """One stack: a thread's, or a greenlet's."""

    def __init__(self, key: int, number: int, name: str) -> None:
        self.key, self.number, self.name = key, number, name
        self.stack: list[Call] = []

    def record(self) -> str:
        top = self.stack[-1] if self.stack else None
        return f"T{self.number} [{top.number if top else 0},{top.line if top else 0},{encode(self.name)}]"


class Call:
    """One frame, from its start to its end, through any suspensions."""

    def __init__(self, recorder: Recorder, number: int, code: Code) -> None:
        self.recorder, self.number, self.code = recorder, number, code
        self.frame: Any = None
        self.thread: Any = None
        self.start_record = self.suffix = ""
        self.line = 0
        self.kind = "c"  # of its latest event: call, line or exception (x)
        self.values: dict[str, str] = {}
        """Each variable as it was last recorded."""
        self.views: dict[str, View] = {}
        self.locals: dict[str, Any] = {}
        self.globals: list[Any] = []
        self.globals_version: Any = None
        self.globals_seen: Any = None
        """Unless this equals `globals_version`, its globals must be read."""
        self.fragile: set[str] = set()
        self.rested_at = -1
        """The line for which `rest` has looked at all of `fragile`."""
        self.is_resting = False
        self.kept: list[int] = []
        """The ids of the objects that its own variables held, when it was last watched."""

    def trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        try:
            if self.frame is not None:
                self.recorder.locked(self._record, frame, event, argument)
        except BaseException as error:  # from a signal handler of the program's
            frames.drop_our_entries(error)
            tracing.survive(frame, self.trace)
            raise
        return tracing.after_return(frame, self.trace) if event == "return" else self.trace

    def _record(self, frame: FrameType, event: str, argument: Any) -> None:
        recorder = self.recorder
        if self.thread is not recorder.running:
            recorder.switch_to(self.thread)
        if self.thread.stack[-1] is not self:
            recorder.leave_callees(self)
        self.line = frame.f_lineno or self.line
        if event == "line":
            recorder.record_moment(self, "c" if self.kind == "c" else "l")
            self.kind = "l"
        elif event == "return":
            is_unwinding = self.kind == "x" or self.code.bytecode[frame.f_lasti] == _RERAISE
            if not (is_unwinding and argument is None):
                self.assign("(return)", argument)
                recorder.record_moment(self, "r")
                made = "self" if frame.f_code.co_name == "__init__" else "(return)"
                if made in self.views:
                    recorder.heap.hand_back(self.views[made].entries)
            recorder.leave(self)
        elif event == "exception" and argument[2] is not None and id(argument[0]) not in _NOT_ERRORS:
            recorder.raised(self, argument[1], argument[2])
        if recorder.heap.has_fragile:
            recorder.rest()

    def assign(self, name: str, value: Any) -> None:
        """Records a variable's new value, or its deletion for `_UNSET`. A global's name starts with `g:`."""
        heap, view, values = self.recorder.heap, self.views.pop(name, None), self.values
        is_global, is_viewed = name[:2] == "g:", False
        is_scalar = False
        if value is _UNSET or (is_global and frames.is_definition(value)):
            if values.pop(name, None):
                self.recorder.records.append(f"={self.number} {name} -")
        elif len(values) < 2 * MAX_VARIABLES or name in values:
            text = encode(value, name)
            if values.get(name) != text:
                values[name] = text
                self.recorder.records.append(f"={self.number} {name} {text}")
            is_scalar = text[0] != "["
            if is_viewed := not is_scalar and text[2] == "#":
                self.views[name] = heap.watch(value, name, self.frame.f_globals if is_global else None)
        if not (is_viewed or is_scalar) and is_fragile(value, is_variable=True):
            self.fragile.add(name)
            self.rested_at = -1
            heap.has_fragile = True
        if view:
            heap.release(view)

    def read_locals(self) -> None:
        now, before = frames.read_locals(self.frame), self.locals
        if type(now) is not dict and not self.frame.f_code.co_flags & 1:
            return  # A class body's namespace may be the program's own mapping.
        for name, value in now.items():
            if before.get(name, _UNSET) is not value:
                before[name] = value
                if type(name) is str and name.isidentifier():
                    self.assign(name, value)
        if len(before) != len(now):
            for name in [name for name in before if name not in now]:
                del before[name]
                self.assign(str(name), _UNSET)

    def read_globals(self) -> None:
        if self.globals_version is not None:
            self.globals_seen = bytearray(self.globals_version)
        names = self.code.globals
        now = list(map(self.frame.f_globals.get, names, repeat(_UNSET)))
        if not all(map(is_, now, self.globals)):
            for name, value, before in zip(names, now, self.globals):
                if value is not before:
                    self.assign(f"g:{name}", value)
            self.globals = now

    def _watch_attributes(self) -> None:
        """Watches the data that the code reaches through a module or a class, as in `settings.DEFAULTS`."""
        for name, attribute in self.code.attributes:
            owner, key = self.frame.f_globals.get(name), f"{name}.{attribute}"
            is_module = issubclass(type(owner), ModuleType)
            if key in self.views or not (is_module or issubclass(type(owner), type)):
                continue
            names = _module_dict(owner) if is_module else namespace(owner)
            file = names.get("__file__") if is_module else ""
            if type(file) is str and not frames.is_library(file) and is_watchable(names.get(attribute)):
                self.views[key] = self.recorder.heap.watch(names[attribute], attribute, names)

    def note_fragile_views(self) -> None:
        for name, view in self.views.items():
            if view.is_fragile and name not in self.fragile:
                self.fragile.add(name)
                self.rested_at = -1

    def rest(self) -> None:
        """Lets go of the fragile values that the line may drop, which are read again at the next moment."""
        rebinding, line = self.code.rebinding_lines, self.line
        self.rested_at = line
        for name in [name for name in self.fragile if name not in rebinding or line in rebinding[name]]:
            self.fragile.remove(name)
            if name in self.views:
                self.recorder.heap.release(self.views.pop(name), is_resting=True)
            if name in self.locals:
                self.locals[name], self.is_resting = _LET_GO, True
            elif name.startswith("g:"):
                self.globals[self.code.globals.index(name[2:])] = _LET_GO
                self.globals_seen = False

    def watch(self) -> None:
        if self in self.recorder.watched:
            return
        self.globals = [_UNSET] * len(self.code.globals)
        if self.globals:
            self.globals_version, self.globals_seen = version_of(self.frame.f_globals), False
        if self.kept:
            self.recorder.heap.hand_back(self.kept)
        if not self.code.is_module:
            self.read_locals()
        if self.code.attributes:
            self._watch_attributes()
        self.recorder.watched[self] = None

    def unwatch(self, is_leaving: bool) -> None:
        """Stops watching the frame. If it lives on, its globals and cells are recorded as unknown."""
        self.recorder.watched.pop(self, None)
        self.kept = []
        for name, view in self.views.items():
            if name in self.locals and name not in self.code.cells:
                self.kept.append(id(view.root))
            self.recorder.heap.release(view)
        self.views, self.globals, self.globals_version, self.globals_seen = {}, [], None, None
        self.fragile.clear()
        if is_leaving:
            self.values, self.locals = {}, {}
            return
        self.locals = dict.fromkeys(self.locals, _LET_GO)
        for name in [name for name in self.values if name.startswith("g:") or name in self.code.cells]:
            del self.values[name]
            self.recorder.records.append(f'={self.number} {name} ["?","",""]')
