"""The state that tests share: where it is, what has changed in it, and which changes to show first."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .. import boot, frames
from ..guarded import full_name
from .pollution_snapshots import (
    ABSENT,
    PROCESS,
    Copier,
    Copy,
    Difference,
    Path,
    Step,
    differences,
    key_text,
    names_of,
    part_of,
    text_of,
)
from .stacks import Data

_OWN_DEPTH, _INSTALLED_DEPTH, _STANDARD_DEPTH = 7, 3, 2
_OWN_ROOM, _LIBRARY_ROOM, _MAX_CHANGES, _MAX_FILES = 200_000, 200_000, 12, 200
_RUNNERS = (boot.PACKAGE, "_pytest", "pytest", "pluggy", "xdist", "execnet", "unittest", "__main__")
_READ_ELSEWHERE = {
    "sys": (
        "modules",
        "path",
        "path_importer_cache",
        "last_value",
        "last_type",
        "last_traceback",
        "last_exc",
    ),
    "os": ("environ", "environb"),
    "posix": ("environ",),
    "logging": ("root", "Logger", "_handlers", "_handlerList"),
    "warnings": ("filters", "_showwarnmsg_impl", "showwarning"),
}
_stat = os.stat


class State:
    """A path into it begins with a root: a `module`, a `fixture`, a piece of the `process`, or `loaded`."""

    def __init__(self, packages: Iterable[str]) -> None:
        self._packages = tuple(f"-packages{os.sep}{each.replace('-', '_')}" for each in packages)
        self.fixtures: dict[str, object] = {}
        self.is_partial = False
        """Some of the user's state was too large to copy."""
        self._before: dict[Step, Copy] = {}
        self._used: set[str] = set()
        """The libraries that are looked into. Of the others, only what their globals are bound to counts."""
        self._latest: dict[Step, Copy] = {}
        self._changes: list[Difference] = []
        self._files: dict[str, tuple[Any, Data]] = {}
        self._changed_files: list[Data] = []

    def is_own(self, file: str) -> bool:
        if frames.is_library(file):
            return any(each + os.sep in file or file.endswith(f"{each}.py") for each in self._packages)
        return not (frames.is_ours(file) or file.startswith("<"))

    def _is_own_module(self, name: Any) -> bool:
        file = names_of(sys.modules.get(name)).get("__file__") if type(name) is str else None
        return type(file) is str and self.is_own(file)

    def begin(self) -> None:
        self._used = {*self._used_libraries(), *(each.rpartition(os.sep)[2] for each in self._packages)}
        self._before = self._copies([*sys.modules])
        self._latest = self._own_copies([*sys.modules])

    def _used_libraries(self) -> Iterator[str]:
        for name in filter(self._is_own_module, [*sys.modules]):
            for key, value in list(names_of(sys.modules[name]).items()):
                kind = value if issubclass(type(value), type) else type(value)
                if key[:1] not in "_@":
                    yield str(names_of(value).get("__name__") or full_name(kind)).partition(".")[0]

    def just_changed(self) -> list[Path]:
        """Where the user's state and the process's have changed since this was last asked."""
        before = self._latest
        now = self._latest = self._own_copies([name for kind, name in before if kind == "module"])
        return [each.path for each in _between(before, now)]

    def add_module(self, name: Any) -> None:
        """A module has been imported meanwhile, so its state begins now."""
        if self._is_own_module(name) and ("module", name) not in self._before:
            copy = self._module(Copier(_OWN_ROOM, self._is_own_module), name)
            self._before["module", name] = self._latest["module", name] = copy

    def add_fixture(self, name: str, value: object) -> None:
        self.fixtures[name] = value
        copy = Copier(_OWN_ROOM, self._is_own_module).copy(value, _OWN_DEPTH)
        self._before["fixture", name] = self._latest["fixture", name] = copy

    def add_file(self, path: str, writer: Data) -> None:
        """The file is about to be written or removed."""
        if path in self._files or len(self._files) < _MAX_FILES:
            self._files[path] = (self._files[path][0] if path in self._files else _file_facts(path), writer)

    def _module(self, copier: Copier, name: str, depth: int = _OWN_DEPTH) -> Copy:
        if name in _READ_ELSEWHERE:
            held = dict(names_of(sys.modules[name]))
            parts = {
                (".", key): copier.copy(each, depth - 1)
                for key, each in held.items()
                if key not in _READ_ELSEWHERE[name] and key[:2] != "__"
            }
            return Copy("object", "module", None, parts, id(sys.modules[name]))
        return Copy("object", "module", None, copier.parts(sys.modules[name], depth), id(sys.modules[name]))

    def _own_copies(self, modules: list[str]) -> dict[Step, Copy]:
        own, found = Copier(_OWN_ROOM, self._is_own_module), {}
        for name in filter(self._is_own_module, _without_runners(modules)):
            found["module", name] = self._module(own, name)
        for name, value in self.fixtures.items():
            found["fixture", name] = own.copy(value, _OWN_DEPTH)
        self.is_partial |= own.room <= 0
        for name in PROCESS:
            if (value := value_at(self, (("process", name),))) is not ABSENT:
                found["process", name] = Copier(_OWN_ROOM).copy(value, 2)
        return found

    def _copies(self, modules: list[str]) -> dict[Step, Copy]:
        found, room = self._own_copies(modules), _LIBRARY_ROOM
        for name, module in list(sys.modules.items()):
            found["loaded", name] = Copier(0).copy(module, 0)
        for name in (each for each in _without_runners(modules) if ("module", each) not in found):
            is_installed = frames.is_installed(str(names_of(sys.modules[name]).get("__file__")))
            copier = Copier(room, lambda module, name=name: type(module) is str and module == name)  # type: ignore[misc]
            depth = _INSTALLED_DEPTH if is_installed else _STANDARD_DEPTH
            depth = depth if name.partition(".")[0] in self._used else 1
            found["module", name], room = self._module(copier, name, depth), copier.room
        return found

    def end(self) -> None:
        after = self._copies([name for kind, name in self._before if kind == "module"])
        self._changes = [*filter(_is_no_import, _between(self._before, after))]
        for path, (facts, writer) in self._files.items():
            if (latest := _file_facts(path)) != facts:
                was, left = _file_text(facts), _file_text(latest)
                change = {"name": path, "before": was, "after": left + " (written again)" * (was == left)}
                self._changed_files.append(change | {"writer": writer})
        self._before, self._latest, self.fixtures = {}, {}, {}

    def report(self, names: set[str]) -> list[Data]:
        """The changes, those first that go by `names`: the words in the code that the failing test ran."""
        ranked = [*self._ranked(names)]
        for each in self._changed_files:
            is_named = any(os.path.basename(each["name"]) == os.path.basename(name) for name in names)
            ranked.append((1.5 if is_named else 0, each | {"is_named": is_named, "is_library": False}))
        return [each for _, each in sorted(ranked, key=lambda each: -each[0])[:_MAX_CHANGES]]

    def _ranked(self, names: set[str]) -> Iterator[tuple[float, Data]]:
        for change in self._changes:
            (kind, root), *steps = change.path
            words = [
                key.rpartition(" ")[2] for _, key in steps if type(key) is str and key != "cached results"
            ]
            share = sum(each in names for each in words) / max(len(words), 1)
            if kind == "process":
                is_named = share > 0 if root == "os.environ" else not PROCESS[root][1].isdisjoint(names)
            else:
                is_named = not names.isdisjoint([*(words[:1] if kind == "module" else [root]), *words[-1:]])
            is_library = kind == "module" and not self._is_own_module(root)
            is_patch = any(each and each.form in ("mock", "definition") for each in change[1:])
            if is_library and not (is_named or is_patch):
                continue  # such as a cache of its own
            secret_name = next((key for _, key in reversed(steps) if _is_secret(key)), "")
            texts = {key: text_of(getattr(change, key), secret_name) for key in ("before", "after")}
            report = {"name": _label(change.path), "path": change.path, **texts}
            yield is_named + share - is_library / 4, report | {"is_named": is_named, "is_library": is_library}


def value_at(state: State, path: Path) -> Any:
    """What is there now, or `ABSENT`."""
    (kind, name), value = path[0], ABSENT
    with contextlib.suppress(KeyError, OSError, RuntimeError, AttributeError):
        value = (
            PROCESS[name][0]()
            if kind == "process"
            else (state.fixtures if kind == "fixture" else sys.modules)[name]
        )
        for step in path[1:]:
            value = value if value is ABSENT else part_of(value, step)
    return value


def _between(before: dict[Step, Copy], after: dict[Step, Copy]) -> Iterator[Difference]:
    seen: set[object] = set()
    for root in {**before, **after}:
        if (root in before and root in after) or root[0] == "loaded":
            # The process's state is read into new objects, whose ids say nothing.
            yield from differences(
                before.get(root), after.get(root), (root,), set() if root[0] == "process" else seen
            )


def _without_runners(modules: list[str]) -> list[str]:
    return [e for e in modules if names_of(sys.modules.get(e)) and e.partition(".")[0] not in _RUNNERS]


def _is_secret(key: object) -> bool:
    return type(key) is str and text_of(Copy("scalar", "str", "text"), key) != "'text'"


def _is_no_import(change: Difference) -> bool:
    """Importing adds a module to `sys.modules` and to its package."""
    if change.before is not None or change.after is None or change.after.kind != "module":
        return True
    kind, name = change.path[0]
    return kind == "loaded" and names_of(sys.modules.get(name)).get("__spec__") is None and "." not in name


def _label(path: Path) -> str:
    (kind, root), *steps = path
    text: str = {"fixture": f"fixture {root}", "loaded": f"sys.modules[{root!r}]"}.get(kind, str(root))
    for way, key in steps:
        text += f".{key}" if way == "." else f"[{key_text(key)}]" if way == "[" else f"({key})"
    return text.replace(".__func__", "")


def _file_facts(path: str) -> tuple[bool, int, int] | None:
    try:
        found = _stat(path)
    except OSError:
        return None
    is_file = stat.S_ISREG(found.st_mode)
    return is_file, is_file * found.st_size, is_file * found.st_mtime_ns


def _file_text(facts: tuple[bool, int, int] | None) -> str:
    return "absent" if facts is None else f"a file of {facts[1]} bytes" if facts[0] else "a folder"
