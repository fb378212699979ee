"""Finds the state that one test leaves changed for another, and the lines that wrote it.

The config's `pollution` has the ids `polluter` and `victim`, which are run in that order, and `packages`.
A run reports the changes, and who wrote them if the user's state is small enough to compare at each line.
A run that is given the `paths` of some changes watches only those. An id that ends in `::` or `.` stands
for the import of a test module.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Generator, Iterator
from time import monotonic
from types import CodeType, FrameType
from typing import Any

from .. import frames, testing, tracing
from ..importing import after_import
from . import stacks
from .pollution_changes import State, value_at
from .pollution_snapshots import ABSENT, Copier, Copy, Path, differences
from .stacks import Data

_WRITES = os.O_WRONLY | os.O_RDWR
_MAX_CALLERS, _COMPARING_SECONDS = 3, 1.5


class Pollution:
    def __init__(self, question: Data, send: Callable[..., None]) -> None:
        self._send, self._seconds = send, question["seconds"]
        self._polluter, self._victim = (testing.unnumbered(question[key]) for key in ("polluter", "victim"))
        self._on_import = self._polluter.endswith(("::", "."))
        self._state = State(question.get("packages", ()))
        self._paths: list[Path] = [_as_tuples(each) for each in question.get("paths", ())]
        self._stage = "waiting"
        """Then watching, watched, reading and over."""
        self._report: Data = {}
        self._names: set[str] = set()
        self._codes: set[CodeType] = set()
        self._values: list[Copy | None] = []
        self._writers: list[Data | None] = [None] * len(self._paths)
        self._place: tuple[FrameType, int] | None = None
        self._import: FrameType | None = None
        self._has_threads = False
        self._deadline = 0.0
        self._writes: dict[Path, Data | None] | None = None if self._paths else {}
        """The latest last. None unless every line has been compared."""

    def install(self) -> None:
        pollution = self

        class Fixtures:
            def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
                outcome = yield
                if fixturedef.scope != "function" and not outcome.excinfo and pollution._stage == "watching":
                    pollution._state.add_fixture(fixturedef.argname, outcome.get_result())
                    pollution._values = pollution._read()

        testing.add_pytest_plugin(Fixtures())
        testing.around_each_test(self._around)
        sys.addaudithook(self._on_audit)
        tracing.stand_in()
        if self._on_import:
            self._trace()
        else:
            after_import("unittest.suite", self._watch_class_fixtures)

    def _trace(self) -> None:
        tracing.install(self._on_call, lambda: self._report.update(displaced=True))

    def _watch_class_fixtures(self, module: Any) -> None:
        """unittest sets classes and modules up, and tears them down, outside any test."""
        tear_down, set_up = module.TestSuite._tearDownPreviousClass, module.TestSuite._handleClassSetUp

        def before_test(suite: Any, test: Any, result: Any) -> Any:
            if test is not None and test.id() == self._polluter:
                self._begin()
            return tear_down(suite, test, result)

        def before_class(suite: Any, test: Any, result: Any) -> Any:
            if test.id() == self._victim:
                self._end()
            return set_up(suite, test, result)

        module.TestSuite._tearDownPreviousClass = before_test
        module.TestSuite._handleClassSetUp = before_class

    @contextlib.contextmanager
    def _around(self, test: str) -> Iterator[None]:
        test = testing.unnumbered(test)
        if test == self._polluter and not self._on_import:
            self._begin()
        elif test == self._victim:
            self._end()
        if test != self._victim or self._stage != "watched":
            yield
            return
        self._stage = "reading"
        self._trace()
        try:
            yield
        finally:
            tracing.uninstall()
            self._stage = "over"
            self._report |= {
                "changes": [*map(self._add_writer, self._state.report(self._names))],
                "writers": self._writers,
            }
            self._send(trace={"pollution": self._report | {"is_partial": self._state.is_partial}})

    def _begin(self) -> None:
        if self._stage == "waiting":
            if not self._paths:
                self._state.begin()
            self._values, self._deadline = self._read(), monotonic() + self._seconds
            if not self._paths:
                self._deadline = min(self._deadline, monotonic() + _COMPARING_SECONDS)
            self._stage = "watching"
            self._trace()

    def _end(self) -> None:
        if self._stage == "watching":
            tracing.uninstall()
            self._check(None)
            self._stage = "watched"
            if not self._paths:
                self._state.end()

    def _is_polluters_module(self, frame: FrameType) -> bool:
        file, separator, _ = self._polluter.partition("::")
        if separator:
            return frame.f_code.co_filename.replace(os.sep, "/").endswith(f"/{file}")
        return self._polluter[:-1] == frame.f_globals.get("__name__")

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_name == "start" and frame.f_globals.get("__name__") == "threading":
            self._has_threads = True
        if not self._state.is_own(code.co_filename):
            return None
        if self._stage == "reading" and code not in self._codes:
            self._codes.add(code)
            self._names.update(code.co_names, code.co_freevars, code.co_varnames, [code.co_name])
            self._names.update(each for each in code.co_consts if type(each) is str)
        if self._stage == "waiting" and code.co_name == "<module>" and self._is_polluters_module(frame):
            self._import = frame
            self._begin()
        if self._stage != "watching" or not (
            self._paths or self._writes is not None or code.co_name == "<module>"
        ):
            return None
        self._check(frame)
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._stage != "watching":
            return None
        if event != "return":
            self._check(frame)
            return self._on_event
        self._check(next(self._own_frames(frame.f_back), None))
        if frame is self._import:
            self._import = None
            self._end()
        elif frame.f_code.co_name == "<module>" and not self._paths:
            self._state.add_module(frame.f_globals.get("__name__"))
        return tracing.after_return(frame, self._on_event)

    def _own_frames(self, frame: FrameType | None) -> Iterator[FrameType]:
        """The user's frames within the test: not a script such as manage.py, which started the runner."""
        for each in frames.callers(frame):
            if self._state.is_own(each.f_code.co_filename) and each.f_globals.get("__name__") != "__main__":
                yield each

    def _read(self) -> list[Copy | None]:
        copier, found = Copier(5000), (value_at(self._state, path) for path in self._paths)
        return [None if each is ABSENT else copier.copy(each, 1) for each in found]

    def _check(self, frame: FrameType | None) -> None:
        """Puts any change down to the line that has been running. `frame` runs next."""
        if self._writes is not None:
            self._compare_all(self._writes)
        elif self._paths and "ran_out" not in self._report:
            self._compare_paths()
        self._place = frame and (frame, frame.f_lineno)

    def _compare_all(self, writes: dict[Path, Data | None]) -> None:
        if monotonic() > self._deadline:
            self._writes = None
            return
        for path in self._state.just_changed():
            writes.pop(path, None)
            writes[path] = self._place and self._writer(*self._place)

    def _add_writer(self, change: Data) -> Data:
        path = change.get("path", ())
        for written, writer in reversed((self._writes or {}).items()) if path else ():
            if written[: len(path)] == path[: len(written)] and "displaced" not in self._report:
                return change | {"writer": writer}
        return change

    def _compare_paths(self) -> None:
        if monotonic() > self._deadline:  # A later line may be the one that counts.
            self._report["ran_out"], self._writers = True, [None] * len(self._paths)
            return
        values = self._read()
        for index, (before, after) in enumerate(zip(self._values, values)):
            if before != after and any(differences(before, after, (), set())):
                self._writers[index] = self._place and self._writer(*self._place)
        self._values = values

    def _writer(self, frame: FrameType, line: int) -> Data:
        callers = [(each, each.f_lineno) for each in self._own_frames(frame.f_back)]
        callers = callers if len(callers) <= _MAX_CALLERS else [*callers[: _MAX_CALLERS - 1], callers[-1]]
        has_threads = self._has_threads or len(getattr(sys.modules.get("threading"), "_active", ())) > 1
        return {"frames": [stacks.named(each) for each in [(frame, line), *callers]], "unsure": has_threads}

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._stage != "watching" or event not in ("open", "os.remove", "os.mkdir", "os.rename"):
            return
        if (event == "open" and not arguments[2] & _WRITES) or self._paths:
            return
        path = arguments[event == "os.rename"]
        is_relative_to_descriptor = event != "open" and arguments[-1] not in (None, -1)
        is_path = type(path) is str or type(path).__module__.startswith("pathlib")
        frame = next(self._own_frames(sys._getframe(1)), None)
        if frame and is_path and not is_relative_to_descriptor and "__pycache__" not in os.fspath(path):
            with contextlib.suppress(OSError, ValueError):
                self._state.add_file(os.path.abspath(path), self._writer(frame, frame.f_lineno))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if type(value) is list else value
