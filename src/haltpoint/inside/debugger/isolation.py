"""Gives pydevd and our amendments a standard library of their own.

gevent, eventlet and mocks replace parts of `time`, `socket` and `threading`, and a project may have its own
`queue.py`. So these modules get an `__import__` that hands out copies, and never searches the project.
"""

from __future__ import annotations

import builtins
import contextlib
import marshal
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import BuiltinImporter, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER, module_from_spec
from types import CodeType, ModuleType
from typing import Any

from .. import frames
from . import schema

_PYDEVD = ("pydevd", "_pydevd", "pydev_", "_pydev_")

private: dict[str, ModuleType] = {}
"""What an isolated module gets when it imports one of these names."""
_import = builtins.__import__
_standard_path: list[str] = []


def import_privately(
    name: str, names: Any = None, local_names: Any = None, wanted: Sequence[str] = (), level: int = 0
) -> ModuleType:
    if level or name.startswith(_PYDEVD):
        return _import(name, names, local_names, wanted, level)
    if name not in private:
        if _Finder in sys.meta_path:  # The program has not run yet, or is held.
            return _import(name, names, local_names, wanted, level)
        if "." in name:
            raise ImportError(f"{name} was not loaded when the debugger started", name=name)
        private[name] = fresh(name)
    return private[name if wanted else name.partition(".")[0]]


_builtins = {**vars(builtins), "__import__": import_privately}


def fresh(name: str) -> ModuleType:
    """A new instance of a standard module, isolated, and unknown to `sys.modules`."""
    folders = [os.path.join(each, *name.split(".")[:-1]) for each in _standard_path]
    spec = BuiltinImporter.find_spec(name) or PathFinder.find_spec(name, folders)
    if spec is None or spec.loader is None or spec.submodule_search_locations:
        raise ImportError(f"{name} was not loaded when the debugger started", name=name)
    module = module_from_spec(spec)
    vars(module)["__builtins__"] = _builtins
    spec.loader.exec_module(module)
    return module


def snapshot(name: str, **replaced: object) -> ModuleType:
    """A copy of a module's names. In a process that is already patched, they are those from before."""
    copy = ModuleType(name)
    if name == "socket" and name not in sys.modules:  # It is slow to load, and pydevd needs its constants.
        name = "_socket"
    patcher = sys.modules.get("eventlet.patcher")
    is_green = patcher is not None and patcher.already_patched and name in ("_thread", "time", "socket")
    vars(copy).update(vars(patcher.original(name) if patcher and is_green else _import(name)))
    vars(copy).update(getattr(sys.modules.get("gevent.monkey"), "saved", {}).get(name, {}), **replaced)
    return copy


class _Loader(SourceFileLoader):
    spec: ModuleSpec | None = None
    header = b""
    """How the compiled file of that spec begins, if it is up to date."""

    def get_code(self, name: str) -> CodeType | None:
        if self.spec and self.spec.cached:
            with contextlib.suppress(OSError), open(self.spec.cached, "rb", buffering=0) as file:
                if (data := file.readall()).startswith(self.header):
                    code: CodeType = marshal.loads(memoryview(data)[len(self.header) :])
                    if code.co_filename == self.path:
                        return code
        return super().get_code(name)

    def exec_module(self, module: ModuleType) -> None:
        later = {"__build_class__": schema.LaterClass} if module.__name__ == schema.MODULE else None
        vars(module)["__builtins__"] = _builtins | later if later else _builtins
        super().exec_module(module)


def _source_spec(name: str, folder: str) -> ModuleSpec | None:
    """That of a plain module. `PathFinder` would list its folder, and try it as an archive."""
    file = f"{folder}{os.sep}{name.rpartition('.')[2]}.py"
    try:
        status = os.stat(file)
    except OSError:
        return None
    loader = _Loader(name, file)
    spec = loader.spec = ModuleSpec(name, loader, origin=file)
    spec.has_location = True
    numbers = (0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
    loader.header = MAGIC_NUMBER + b"".join(each.to_bytes(4, "little") for each in numbers)
    return spec


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith((*_PYDEVD, f"{__package__}.")):
            return None
        if path is not None and len(path) == 1 and (spec := _source_spec(name, path[0])):
            return spec
        spec = PathFinder.find_spec(name, path)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


@contextlib.contextmanager
def isolating() -> Iterator[None]:
    """Isolates the modules of pydevd and of this package that are first imported within."""
    library = os.path.dirname(os.__file__)
    _standard_path[:] = [each for each in sys.path if each.startswith(library) or each.endswith("DLLs")]
    sys.meta_path.insert(0, _Finder)
    try:
        yield
    finally:
        sys.meta_path.remove(_Finder)
        for name, module in list(sys.modules.items()):
            # Holding a module of the program's would change the order in which its objects are finalized.
            file = vars(module).get("__file__") if type(module) is ModuleType else ""
            if name != "__main__" and (file is None or frames.is_standard(file)):
                private.setdefault(name, module)
