"""A `dataclass` that generates each method when it is first used.

The standard one compiles up to six methods for every class at import, most of which a short command never
calls. A frozen subclass of such a class needs this decorator too.
"""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any


class _Generated:
    """Stands for one method until it is used. It then takes the method from a standard dataclass."""

    def __init__(self, owner: type, name: str, is_frozen: bool) -> None:
        self._owner, self._name, self._is_frozen = owner, name, is_frozen

    def __get__(self, instance: object, kind: type | None = None) -> Any:
        owner, name = self._owner, self._name
        shared = {each: getattr(owner, each) for each in ("__doc__", "__post_init__") if hasattr(owner, each)}
        twin = dataclasses.make_dataclass(
            owner.__name__,
            [(each.name, each.type, copy.copy(each)) for each in dataclasses.fields(owner)],
            namespace=shared,
            init=name == "__init__",
            repr=name == "__repr__",
            eq=name in ("__eq__", "__hash__"),
            frozen=self._is_frozen,
        )
        method = vars(twin)[name]
        setattr(owner, name, method)
        return method.__get__(instance, kind)


def declare(
    cls: type, frozen: bool = False, kw_only: bool = False, eq: bool = True, repr: bool = True
) -> type:
    """Makes the class a dataclass, with the standard decorator's options."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or one would be made from its signature.
    dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
    wanted = {
        "__init__": True,
        "__repr__": repr,
        "__eq__": eq,
        "__hash__": eq and frozen,
        "__setattr__": frozen,
        "__delattr__": frozen,
    }
    for name, is_wanted in wanted.items():
        if is_wanted and name not in vars(cls):
            setattr(cls, name, _Generated(cls, name, frozen))
    if eq and "__hash__" not in vars(cls):
        cls.__hash__ = None  # type: ignore[assignment]
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:

    def dataclass(cls=None, /, **options):
        return declare(cls, **options) if cls else lambda cls: declare(cls, **options)
