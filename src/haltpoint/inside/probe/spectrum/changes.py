"""The small changes to a statement that experiments try, and how one is put into a running program."""

from __future__ import annotations

import ast
import copy
import gc
import itertools
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ...hidden import without_warnings
from ...importing import rewrite_with
from ...masking import mask
from .. import syntax
from ..imports import codes_in
from ..sites import share
from .statements import Statement, source_of

_SKIPPABLE = (ast.Expr, ast.Assign, ast.AugAssign, ast.Delete, ast.Raise, ast.Break, ast.Continue, ast.Return)
_OTHER_OPERATOR: dict[type, Any] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Div: ast.FloorDiv,
    ast.FloorDiv: ast.Div,
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_SINGLE_PASSES = 4


class Change(NamedTuple):
    text: str
    old: Any
    new: Callable[[], Any]
    is_repair: bool = True
    """False if no edit of the source could do the same, so that other tests cannot be tried with it."""


def changes_of(statement: Statement, passes: int, is_one_way: bool) -> Iterator[Change]:
    """The likeliest to tell first. `is_one_way` says that the same statement always came next."""
    node = statement.node
    if not any(isinstance(each, syntax.FUNCTIONS) for each in statement.owners):
        return
    if isinstance(node, ast.If):
        yield from _forced(node.test, "this condition")
    elif isinstance(node, _SKIPPABLE):
        # The dead code keeps a generator one, and the function's variables as they are.
        yield Change("this is skipped", node, lambda: ast.If(ast.Constant(False), [node], []))
    for part in syntax.header(node):
        yield from _of_expression(part)
    if isinstance(node, (ast.Assign, ast.Return)) and node.value:
        yield from _of_result(node.value)
    if isinstance(node, (ast.If, ast.While)) and passes > 1:
        last = range(passes, max(passes - (2 if is_one_way else _SINGLE_PASSES), 1), -1)
        for number in (*last, 1):
            text = f"this condition is reversed at pass {number} of {passes}"
            yield Change(text, node.test, _through(node.test, _reversing(number)), is_repair=False)


def _quoted(node: Any) -> str:
    text = ast.unparse(node)
    return f"`{text}`" if len(text) <= 40 else f"`{mask(text)[:39]}…`"


def _forced(test: Any, name: str) -> Iterator[Change]:
    for outcome in (True, False):
        yield Change(f"{name} is forced to {outcome}", test, _through(test, _giving(outcome)))


def _giving(outcome: bool) -> Callable[[Any], bool]:
    return lambda value: outcome


def _reversing(number: int) -> Callable[[Any], bool]:
    passes = itertools.count(1)
    return lambda value: bool(value) != (next(passes) == number)


def _through(node: Any, function: Callable[[Any], Any]) -> Callable[[], Any]:
    return lambda: ast.Call(ast.parse(share(function), mode="eval").body, [node], [])


def _swap(old: Any, new: Any) -> Change:
    return Change(f"{_quoted(old)} becomes {_quoted(new)}", old, lambda: new)


def _with(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _of_expression(node: Any) -> Iterator[Change]:
    if isinstance(node, ast.IfExp):
        yield from _forced(node.test, _quoted(node.test))
    elif isinstance(node, ast.comprehension):
        for test in node.ifs:
            yield from _forced(test, _quoted(test))
    elif isinstance(node, ast.BoolOp):
        for dropped in node.values:
            rest = [each for each in node.values if each is not dropped]
            kept = _with(node, values=rest) if len(rest) > 1 else rest[0]
            yield _swap(node, kept)._replace(text=f"{_quoted(dropped)} is left out")
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in _OTHER_OPERATOR:
        yield _swap(node, _with(node, ops=[_OTHER_OPERATOR[type(node.ops[0])](), *node.ops[1:]]))
    elif isinstance(node, ast.BinOp):
        yield _swap(node, node.left)
        yield _swap(node, node.right)
        if type(node.op) in _OTHER_OPERATOR:
            yield _swap(node, _with(node, op=_OTHER_OPERATOR[type(node.op)]()))
    elif isinstance(node, ast.Constant) and type(node.value) is bool:
        yield _swap(node, ast.Constant(not node.value))
    elif isinstance(node, ast.Constant) and type(node.value) is int:
        yield from (_swap(node, ast.Constant(node.value + step)) for step in (1, -1))
    elif isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", "") != "self":
            yield _swap(node, node.func.value)
        if len(node.args) == 1 and not isinstance(node.args[0], ast.Starred):
            yield _swap(node, node.args[0])
        if isinstance(node.func, ast.Name) and node.func.id in _OPPOSITES:
            yield _swap(node.func, _with(node.func, id=_OPPOSITES[node.func.id]))


def _of_result(value: Any) -> Iterator[Change]:
    if isinstance(value, (ast.Compare, ast.BoolOp)):
        yield from _forced(value, "its value")
    elif isinstance(value, (ast.Call, ast.BinOp, ast.Subscript, ast.Attribute)):
        for step in (1, -1):
            yield Change(f"its value is changed by {step:+}", value, _through(value, _adding(step)))


def _adding(step: int) -> Callable[[Any], Any]:
    return lambda value: value + step if type(value) is int or type(value) is float else value


def loaded_functions(files: set[str]) -> dict[str, list[FunctionType]]:
    found: dict[str, list[FunctionType]] = {}
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__code__.co_filename in files:
            found.setdefault(each.__code__.co_filename, []).append(each)
    return found


def apply(change: Change, file: str, statement: Statement, loaded: list[FunctionType]) -> None:
    """Alters the file's tree and its functions for good, so call it only in a fork."""
    tree = source_of(file).tree
    assert tree
    outermost = next(each for each in statement.owners if isinstance(each, syntax.FUNCTIONS))
    new = change.new()
    for part in syntax.walk(new):
        if "lineno" in part._attributes:
            ast.copy_location(part, change.old)
    _replace(outermost, change.old, new)
    rewrite_with(lambda code, module: _compiled(tree, file) if code.co_filename == file else code)
    # Its classes give a function its private names and its `super()`. The rest would only take time.
    alone = outermost
    for owner in reversed(statement.owners[: statement.owners.index(outermost)]):
        alone = _with(owner, body=[alone])
    future = [each for each in tree.body if getattr(each, "module", "") == "__future__"]
    module = _compiled(ast.Module([*future, alone], []), file)
    fresh = {(each.co_name, each.co_firstlineno): each for each in codes_in(module)}
    for function in loaded:
        code = fresh.get((function.__code__.co_name, function.__code__.co_firstlineno))
        if code and code.co_freevars == function.__code__.co_freevars:
            function.__code__ = code


def _compiled(tree: ast.Module, file: str) -> CodeType:
    with without_warnings():
        return compile(tree, file, "exec", dont_inherit=True)


def _replace(root: ast.AST, old: Any, new: Any) -> None:
    for node in syntax.walk(root):
        for name, value in ast.iter_fields(node):
            if value is old:
                setattr(node, name, new)
                return
            if isinstance(value, list) and old in value:
                value[value.index(old)] = new
                return
