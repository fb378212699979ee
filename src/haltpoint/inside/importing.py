"""Acts on a module as soon as it has been imported."""

from __future__ import annotations

import builtins
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False  # `relaunch` uses this, and must be quick.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

_actions: dict[str, list[Callable[[Any], None]]] = {}
_rewriters: list[Callable[[CodeType, str], CodeType]] = []
_load = SourceFileLoader.get_code


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` with a module: now if it is loaded, or else as soon as it is."""
    if name in sys.modules or name == "runpy":  # which is frozen, and so has no such loader
        action(sys.modules.get(name) or __import__(name))
    else:
        _actions.setdefault(name, []).append(action)


def rewrite_with(rewriter: Callable[[CodeType, str], CodeType]) -> None:
    """`rewriter` gets the code and the name of each module that is loaded, and returns the code to run."""
    _rewriters.append(rewriter)


def _get_code(loader: Any, name: str) -> CodeType | None:
    try:
        code = _load(loader, name)
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise
    for rewriter in _rewriters:
        code = code and rewriter(code, name)
    if code and name in _actions and name in sys.modules:
        vars(sys.modules[name]).setdefault("__builtins__", vars(builtins))  # Or it would get our copy.
        exec(code, vars(sys.modules[name]))
        for action in _actions.pop(name):
            action(sys.modules[name])
        return compile("", code.co_filename, "exec")
    return code


# Not `source_to_code`, whose result is written to the `.pyc` file.
SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]
