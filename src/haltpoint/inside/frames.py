"""What a Python frame holds, and whose code it runs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType, TracebackType
from typing import Any

from .interpreter import read_locals as read_locals

_OURS = os.path.dirname(os.path.abspath(__file__)) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
import_standard: Callable[[str], Any] = __import__
"""A host may replace it with one that cannot find a module of the project's by the same name."""


def is_ours(file: str) -> bool:
    return file.startswith(_OURS)


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def is_standard(file: str) -> bool:
    return file.startswith("<frozen ") or (file.startswith(_STANDARD) and not is_installed(file))


def is_library(file: str) -> bool:
    return is_standard(file) or is_installed(file)


def is_test_runner(frame: FrameType) -> bool:
    """Whether the frame belongs to a test runner or an assertion helper, and not to the test."""
    names = frame.f_globals
    return (
        "__unittest" in names
        or str(names.get("__name__")).partition(".")[0] in ("_pytest", "pluggy", "unittest")
        or read_locals(frame).get("__tracebackhide__") is True
    )


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame, then its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def walk_traceback(traceback: TracebackType | None) -> Iterator[tuple[FrameType, int]]:
    """Each frame of a traceback and its line, ending with the one that raised."""
    while traceback is not None:
        yield traceback.tb_frame, traceback.tb_lineno
        traceback = traceback.tb_next


def drop_our_entries(error: BaseException) -> None:
    """Takes our frames off the start of an error's traceback. A bare `raise` does not put them back."""
    while error.__traceback__ and is_ours(error.__traceback__.tb_frame.f_code.co_filename):
        error.__traceback__ = error.__traceback__.tb_next


def qualified_name(frame: FrameType) -> str:
    """`module.Class.function`. Before Python 3.11 the class is found through the first argument."""
    code = frame.f_code
    name = getattr(code, "co_qualname", None)
    if name is None:
        name = code.co_name
        first = read_locals(frame).get(code.co_varnames[0]) if code.co_argcount else None
        for owner in (first if isinstance(first, type) else type(first)).__mro__:
            member = vars(owner).get(name)
            if getattr(getattr(member, "__func__", member), "__code__", None) is code:
                name = f"{owner.__qualname__}.{name}"
                break
    module = str(frame.f_globals.get("__name__"))
    if module in ("__main__", "__mp_main__"):
        stem = os.path.splitext(os.path.basename(code.co_filename))[0]
        module = getattr(frame.f_globals.get("__spec__"), "name", stem)
    return f"{module}.{name}".replace(".<locals>", "")


def is_named(frame: FrameType, name: str) -> bool:
    """Whether `name`, bare or qualified by any of the enclosing names, is the frame's function."""
    *qualifiers, function = name.split(".")
    if function != frame.f_code.co_name:
        return False
    enclosing = iter(qualified_name(frame).split(".")[:-1])
    if qualifiers[:1] == ["__main__"] and frame.f_globals.get("__name__") == "__main__":
        del qualifiers[0]
    return all(qualifier in enclosing for qualifier in qualifiers)


def shown_variables(names: Any, is_module: bool) -> list[tuple[str, object]]:
    """A namespace's items, without Python's own, and in a module without imports and definitions."""
    return [
        (name, value)
        for name, value in list(names.items())
        if isinstance(name, str)
        and name.isidentifier()  # pytest keeps `@py_assert1`, and comprehensions `.0`
        and not (name.startswith("__") and name.endswith("__"))
        and not (is_module and is_definition(value))
    ]


def is_definition(value: object) -> bool:
    """Whether the value is a module, function, class or the like, and not data."""
    kind = type(value)
    return (
        issubclass(kind, (ModuleType, FunctionType, type))
        or kind is type(len)
        or getattr(kind, "__module__", "") in ("typing", "__future__", "_pytest.fixtures")
    )


def mangle_private_names(expression: str, frame: FrameType) -> str:
    """The expression with names such as `self.__items` spelt as in the frame's class."""
    if not re.search(r"\b__\w*(?<!__)\b", expression):
        return expression
    ast = import_standard("ast")
    owner = _innermost_node(frame, frame.f_lineno, "ClassDef")
    if owner is None:
        return expression
    try:
        tree = ast.parse(expression.strip())
    except SyntaxError:
        return expression
    for node in ast.walk(tree):
        field = "attr" if isinstance(node, ast.Attribute) else "id"
        name = getattr(node, field, "")
        if name.startswith("__") and not name.endswith("__"):
            setattr(node, field, f"_{owner.name.lstrip('_')}{name}")
    return str(ast.unparse(tree))


def evaluate(code: CodeType, frame: FrameType, extra: dict[str, object] | None = None) -> Any:
    """The value of a compiled expression in a frame."""
    if extra or any(type(constant) is CodeType for constant in code.co_consts):
        # A comprehension or lambda in the expression sees globals only.
        return eval(code, {**frame.f_globals, **read_locals(frame), **(extra or {})})
    return eval(code, frame.f_globals, read_locals(frame))


def deleted_except_variable(frame: FrameType, error: BaseException | None) -> dict[str, object]:
    """The `e` of `except ... as e` by its name, if Python deleted it as `error` left the frame."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        handled = error.__context__
        if handled and handled.__traceback__ and handled.__traceback__.tb_frame is frame:
            lines = [line for each, line in walk_traceback(error.__traceback__) if each is frame]
            handler = _innermost_node(frame, lines[-1], "ExceptHandler") if lines else None
            name = handler and handler.name
            if name and name not in read_locals(frame):
                return {name: handled}
        error = handled
    return {}


def _innermost_node(frame: FrameType, line: int, kind: str) -> Any:
    """The innermost syntax node of a kind around a line of the frame's file, or None."""
    ast, linecache = import_standard("ast"), import_standard("linecache")
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))
    except (SyntaxError, ValueError, RecursionError):
        return None
    nodes: list[Any] = [node for node in ast.walk(tree) if type(node).__name__ == kind]
    return next((node for node in reversed(nodes) if node.lineno <= line <= node.end_lineno), None)
