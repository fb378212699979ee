"""A C++ exception at the moment that it is thrown, read from memory as the Itanium ABI lays it out."""

from __future__ import annotations

from collections.abc import Callable

_WITH_MESSAGE = ("std::runtime_error", "std::logic_error")
_MAX_BASES = 20


def describe(
    thrown: int,
    type_info: int,
    word: Callable[[int, int], int],
    text: Callable[[int], str],
    symbol: Callable[[int], str],
) -> dict[str, str]:
    """The exception's type and message. `word(address, n)` reads the nth pointer at an address."""

    def name(info: int) -> str:
        return symbol(info).partition("typeinfo for ")[2].partition("@")[0]

    kind, message = name(type_info) or "C++ exception", "thrown"
    if kind in ("char const*", "const char*"):
        message = text(word(thrown, 0))
    for _ in range(_MAX_BASES):
        if name(type_info) in _WITH_MESSAGE:
            message = text(word(thrown, 1))  # It follows the vtable, in libstdc++ and libc++ alike.
        if message != "thrown" or "__si_class_type_info" not in symbol(word(type_info, 0)):
            break
        type_info = word(type_info, 2)
    return {"exceptionId": kind, "description": message}
