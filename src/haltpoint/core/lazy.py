"""Loads code only when it is needed, since most of a short command's time goes to imports."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_T = TypeVar("_T")

_put_off: list[Callable[[], object]] = []
_mutex = threading.Lock()


class Catalog(Mapping[str, _T]):
    """Things by name, in order. Each is at a place, `module:attribute`, and loads when it is looked up."""

    def __init__(
        self, package: str, places: Mapping[str, str], make: Callable[[Any], _T] = lambda found: found
    ) -> None:
        self._package, self._places, self._make = package, places, make
        self._loaded: dict[str, _T] = {}

    def __getitem__(self, name: str) -> _T:
        if name not in self._loaded:
            module, _, attribute = self._places[name].partition(":")
            found = getattr(import_module(f"{self._package}.{module}"), attribute)
            self._loaded.setdefault(name, self._make(found))
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def some(self, names: Iterable[str]) -> "Series[_T]":
        return Series(self, tuple(names))


class Series(Iterable[_T]):
    """Some of a catalog's things. A search loads them only as far as the one that it finds."""

    def __init__(self, catalog: Mapping[str, _T], names: tuple[str, ...]) -> None:
        self._catalog, self.names = catalog, names

    def __getitem__(self, index: int) -> _T:
        return self._catalog[self.names[index]]

    def __contains__(self, thing: object) -> bool:
        return any(each is thing for each in self)

    def __iter__(self) -> Iterator[_T]:
        return map(self._catalog.__getitem__, self.names)


class _StandIn(ModuleType):
    def __getattr__(self, attribute: str) -> Any:
        return getattr(load(self.__name__), attribute)


def defer(*names: str) -> None:
    """Makes `import NAME` free: the module loads when one of its names is used, as by `from NAME import`."""
    for name in names:
        sys.modules.setdefault(name, _StandIn(name))


def load(name: str) -> ModuleType:
    """The module itself, also if it was deferred."""
    with _mutex:
        if isinstance(sys.modules.get(name), _StandIn):
            del sys.modules[name]
    return import_module(name)


def put_off(preparation: Callable[[], object]) -> None:
    """Leaves some work for `catch_up`. Nothing may depend on its being done."""
    _put_off.append(preparation)


def catch_up() -> None:
    """Does what was put off, at a time when we would only be waiting."""
    while _put_off:
        _put_off.pop(0)()
