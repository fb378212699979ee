"""Keeps pydevd from importing XML-RPC and HTTP, which are slow to load and serve only its console."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import ModuleType

from .isolation import private

_CHECKED_NAMES = {
    "xmlrpc.client": ("ServerProxy", "Marshaller", "Server"),
    "xmlrpc.server": ("SimpleXMLRPCServer",),
    "http.server": ("BaseHTTPRequestHandler",),
}


@contextlib.contextmanager
def left_out() -> Iterator[None]:
    """An isolated module that imports one of them within gets an empty stand-in."""
    stand_ins: dict[str, ModuleType] = {}
    for name, checked in _CHECKED_NAMES.items():
        package, _, child = name.partition(".")
        module = stand_ins[name] = ModuleType(name)
        vars(module).update(dict.fromkeys(checked))
        setattr(stand_ins.setdefault(package, ModuleType(package)), child, module)
    private.update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del private[name]
