"""Limits on evaluating one expression. Work is counted beforehand, as native code cannot be interrupted."""

import ast
import decimal
from collections.abc import Collection, Sequence
from typing import Any

from haltpoint.core.errors import OverLimit

MAX_STEPS = 500_000
"""A step is a part of the expression, an item that it handles, or a few characters of text."""
MAX_BITS = 10_000
MAX_DEPTH = 100
"""The nesting of the expression, and of each value in it."""

_CHARS_PER_STEP = 16


class TooCostly(OverLimit):
    def __init__(self, excess: str) -> None:
        super().__init__(f"a recording will not compute this: {excess}")


class Budget:
    def __init__(self) -> None:
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooCostly(f"it takes over {MAX_STEPS:,} steps")

    def spend_on_value(self, value: Any, times: int = 1, depth: int = 0) -> None:
        """Spends a value's size as it would be printed, in which what is shared counts each time."""
        if isinstance(value, list | tuple | set | frozenset | dict):
            check_depth(depth + 1)
            self.spend(len(value) * times)
            for item in (*value, *value.values()) if isinstance(value, dict) else value:
                self.spend_on_value(item, times, depth + 1)
        elif isinstance(value, int):
            _check_bits(value.bit_length())
            self.spend(value.bit_length() // 64 * times)
        elif isinstance(value, str | bytes):
            self.spend(len(value) * times // _CHARS_PER_STEP)
        elif isinstance(value, range):
            self.spend_on_value(max(abs(value.start), abs(value.stop)))
            self.spend(len(value[: MAX_STEPS + 1]) * (1 + (value.stop - value.start).bit_length() // 64))
        elif isinstance(value, decimal.Decimal):
            _check_bits(4 * max(abs(value.adjusted()), len(str(value))))

    def spend_on_operator(self, sign: ast.operator, left: Any, right: Any) -> None:
        """Spends for an operator whose result can outgrow its operands."""
        if isinstance(left, int) and isinstance(right, int):
            if isinstance(sign, ast.Pow):
                _check_bits((left.bit_length() - 1) * right if left else 0)
            elif isinstance(sign, ast.LShift):
                _check_bits(right)
        elif isinstance(sign, ast.Mult):
            for repeated, times in ((left, right), (right, left)):
                if isinstance(times, int) and isinstance(repeated, str | bytes | list | tuple):
                    self.spend_on_value(repeated, max(times, 0))

    def spend_on_call(self, name: str, owner: Any, arguments: Sequence[Any]) -> None:
        """Spends for a function or method whose work can outgrow its arguments."""
        first, last = (arguments[0], arguments[-1]) if arguments else (None, None)
        if name in ("join", "strip", "lstrip", "rstrip") and isinstance(first, Collection):
            self.spend_on_value(owner, len(first))
        elif name == "sum" and arguments[1:] and isinstance(first, Collection):
            if isinstance(last, list | tuple):
                self.spend_on_value([first, last], len(first))
        elif name == "round" and len(arguments) > 1:
            _check_bits(4 * abs(last) if isinstance(last, int) else 0)
        elif name in ("decode", "str") and any(map(_is_slow_codec, arguments)):
            for text in (owner, *arguments):
                self.spend_on_value(text, len(text) if isinstance(text, bytes) else 0)


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooCostly(f"it is nested over {MAX_DEPTH} deep")


def _check_bits(bits: int) -> None:
    if bits > MAX_BITS:
        raise TooCostly(f"it has a number of over {MAX_BITS:,} bits")


def _is_slow_codec(name: object) -> bool:
    return isinstance(name, str) and name.lower().strip(" -_") in ("punycode", "idna")
