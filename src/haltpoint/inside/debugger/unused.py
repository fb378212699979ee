"""Keeps pydevd from importing what a session does not use, which would be a quarter of its start."""

from __future__ import annotations

import codecs
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

from .isolation import fresh, private, snapshot

_NEVER_STANDARD = ("xmlrpc.client", "xmlrpc.server", "http.server", "code", "pathlib")
"""They serve its console, and its rewriting of a child's command line."""
_NEVER_OWN = (
    "pydevconsole",
    "_pydev_bundle._pydev_calltip_util",
    "_pydev_bundle.fsnotify",
    "_pydev_bundle.pydev_console_utils",
    "_pydevd_bundle.pydevd_bytecode_utils",
    "_pydevd_bundle.pydevd_concurrency_analyser.pydevd_concurrency_logger",
    "_pydevd_bundle.pydevd_concurrency_analyser.pydevd_thread_wrappers",
    "_pydevd_bundle.pydevd_console",
    "_pydevd_bundle.pydevd_extension_utils",
    "_pydevd_bundle.pydevd_process_net_command",
    "_pydevd_bundle.pydevd_reload",
    "_pydevd_bundle.pydevd_runpy",
)
"""Its console, plug-ins for values, older protocol, running and reloading of code, and steps into a call."""
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_load = functools.cache(fresh)


def _open_source(path: str) -> Any:
    """As `tokenize.open`, which is needed only if the first two lines may name an encoding."""
    with open(path, "rb") as file:
        head = file.readline() + file.readline()
    if b"coding" in head or not head.isascii():
        return _load("tokenize").open(path)
    return open(path, encoding="utf-8")


_SELDOM: dict[str, dict[str, object]] = {
    "getpass": {},
    "glob": {},
    "inspect": {"CO_COROUTINE": 0x80, "isclass": lambda value: isinstance(value, type)},
    "locale": {},
    **({} if sys.platform == "win32" else {"ntpath": {}}),
    "pickle": {},
    "pkgutil": {"extend_path": lambda path, name: path},
    "platform": {"python_implementation": lambda: "CPython"} if sys.implementation.name == "cpython" else {},
    "shutil": {},
    "string": {"ascii_letters": _LETTERS + _LETTERS.upper(), "digits": "0123456789"},
    "subprocess": {},
    "textwrap": {},
    "tokenize": {"open": _open_source},
    "urllib.parse": {},
}
"""Each is loaded when pydevd first uses more of it than is given here."""
_IMPORTED_BY_NAME = ("getfullargspec", "normcase", "quote", "quote_plus", "unquote_plus")
"""Their functions that count as used only when they are called."""


def _never(name: str) -> ModuleType:
    def refuse(*args: object, **options: object) -> NoReturn:
        raise NotImplementedError(f"haltpoint does not load {name} for pydevd.")

    return _stand_in(name, lambda attribute: refuse)


def _seldom(name: str) -> ModuleType:
    def find(attribute: str) -> Any:
        if attribute in _IMPORTED_BY_NAME:
            return lambda *args, **options: getattr(_load(name), attribute)(*args, **options)
        return getattr(_load(name), attribute)

    module = _stand_in(name, find)
    vars(module).update(_SELDOM[name])
    return module


def _stand_in(name: str, find: Callable[[str], Any]) -> ModuleType:
    def look_up(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return find(attribute)

    module = ModuleType(name)
    vars(module)["__getattr__"] = look_up
    return module


@contextlib.contextmanager
def left_out() -> Iterator[None]:
    """An isolated module that imports one of them within gets a stand-in."""
    standard = {name: _never(name) for name in _NEVER_STANDARD} | {name: _seldom(name) for name in _SELDOM}
    for name, module in list(standard.items()):
        package, _, child = name.partition(".")
        if child:
            setattr(standard.setdefault(package, ModuleType(package)), child, module)
    # It loads the codec for host names beforehand, and ours is a number.
    standard["codecs"] = snapshot("codecs")
    vars(standard["codecs"])["lookup"] = lambda name: None if name == "idna" else codecs.lookup(name)
    own = {name: _never(name) for name in _NEVER_OWN}
    vars(own["pydevconsole"])["IPYTHON"] = False
    vars(own["_pydevd_bundle.pydevd_extension_utils"])["extensions_of_type"] = lambda kind: []
    with _added(private, standard), _added(sys.modules, own):
        yield


@contextlib.contextmanager
def _added(modules: dict[str, ModuleType], stand_ins: dict[str, ModuleType]) -> Iterator[None]:
    missing = {name: module for name, module in stand_ins.items() if name not in modules}
    modules.update(missing)
    try:
        yield
    finally:
        for name in missing:
            del modules[name]
