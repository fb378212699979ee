"""Finds the two sides of a comparison that failed, to say where they first differ. Nothing is run again."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from typing import Any

from .. import frames, interruptions, masking
from ..differences import first_difference
from . import stacks, syntax
from .peeking import Unreadable, peek

_HELPERS = frozenset(
    {f"assert{kind}Equal" for kind in ("", "List", "Tuple", "Sequence", "Dict", "Set", "MultiLine")}
    | {f"assert_{kind}equal" for kind in ("", "array_", "frame_", "series_")}
)
_FUNCTIONS = ("array_equal", "equal", "equals")
_last_in_pytest: list[Any] = []
"""The place of the last `==` that pytest explained, and its difference."""


def note_pytest(operators: Sequence[str], results: Sequence[Any], texts: Any, sides: Sequence[Any]) -> None:
    """Takes the arguments with which pytest explains a comparison. Only then are calls' results at hand."""
    frame = next(
        each for each in frames.callers(sys._getframe()) if not frames.is_ours(each.f_code.co_filename)
    )
    _last_in_pytest.clear()
    if tuple(operators) == ("==",) and results[0] is not True:
        name = _secret_name(stacks.statement_at((frame, frame.f_lineno)))
        _last_in_pytest[:] = (id(frame), frame.f_lineno), _difference(sides[0], sides[1], name)


def _secret_name(node: Any) -> str:
    """A name in the syntax that sounds like a secret's, by which the texts are then masked."""
    nodes: list[Any] = [] if node is None else list(syntax.walk(node))
    parts = [getattr(each, "id", None) or getattr(each, "attr", None) for each in nodes]
    parts += [each.slice.value for each in nodes if type(getattr(each, "slice", 0)) is ast.Constant]
    return next((each for each in parts if type(each) is str and masking.may_hold_secret(each)), "")


def of_failure(error: BaseException, place: stacks.Place) -> str | None:
    """The first difference behind an `AssertionError`. `place` is the innermost in the user's code."""
    statement = stacks.statement_at(place)
    name = _secret_name(statement)
    called = [frame for frame, _ in frames.walk_traceback(error.__traceback__)]
    if helpers := called[called.index(place[0]) + 1 :]:
        for frame in helpers:
            if frame.f_code.co_name in _HELPERS:
                values, code = frames.read_locals(frame), frame.f_code
                sides = [values.get(each) for each in code.co_varnames[: code.co_argcount] if each != "self"]
                return _difference(sides[0], sides[1], name) if len(sides) > 1 else None
    elif isinstance(statement, ast.Assert):
        if _last_in_pytest and _last_in_pytest[0] == (id(place[0]), place[1]) and _last_in_pytest[1]:
            return str(_last_in_pytest[1])
        return of_condition(statement.test, place)
    return None


def of_condition(test: Any, place: stacks.Place) -> str | None:
    """The difference behind a false `a == b`, `(a == b).all()`, `a.equals(b)` or `array_equal(a, b)`."""
    sides = []
    method = getattr(getattr(test, "func", None), "attr", "")
    if method == "all":
        test = test.args[0] if test.args else test.func.value
    if isinstance(test, ast.Compare) and [type(each) for each in test.ops] == [ast.Eq]:
        sides = [test.left, *test.comparators]
    elif method in _FUNCTIONS:
        sides = [test.func.value, *test.args][-2:]
    try:
        left, right = (_value(each, stacks.scopes_of(place[0])) for each in sides)
    except (Unreadable, ValueError, TypeError):
        return None
    return _difference(left, right, _secret_name(test))


def _value(node: Any, scopes: Any) -> Any:
    try:
        return peek(node, scopes)
    except Unreadable:
        return ast.literal_eval(node)


def _difference(left: object, right: object, name: str) -> str | None:
    try:
        return first_difference(left, right, name)
    except Exception:  # The failure is worth reporting without it.
        interruptions.pass_on()
        return None
