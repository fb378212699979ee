"""Finding one's way in a syntax tree."""

from __future__ import annotations

import ast
import functools
import linecache
import warnings
from collections.abc import Iterator
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@functools.lru_cache(maxsize=32)
def tree_of(file: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return (
                ast.parse("".join(linecache.getlines(file)))
                if file.endswith((".py", ".pyw")) or "." not in file[-8:]
                else None
            )
    except (SyntaxError, ValueError, RecursionError):
        return None


def header(statement: ast.AST) -> Iterator[Any]:
    """The nodes of a statement, less those of the blocks under it."""
    for name, value in ast.iter_fields(statement):
        if name not in _BLOCKS:
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from ast.walk(child)


def span(statement: Any) -> tuple[int, int]:
    """The first and last line of a statement, less the blocks under it."""
    if not any(hasattr(statement, name) for name in _BLOCKS):
        return statement.lineno, statement.end_lineno
    lines = [
        line
        for node in header(statement)
        if hasattr(node, "lineno")
        for line in (node.lineno, node.end_lineno)
    ]
    return min([statement.lineno, *lines]), max([statement.lineno, *lines])


def blocks(node: Any) -> Iterator[list[Any]]:
    """The lists of statements directly under a node."""
    for name in _BLOCKS:
        children = getattr(node, name, None)
        if name in ("handlers", "cases"):
            yield from (child.body for child in children or ())
        elif isinstance(children, list) and children:
            yield children


def path_to(tree: ast.AST | None, line: int) -> list[Any]:
    """The statements that hold a line, the outermost first."""
    path: list[Any] = []
    node = tree
    while node is not None:
        inner = (each for block in blocks(node) for each in block)
        node = next((each for each in inner if span(each)[0] <= line <= each.end_lineno), None)
        path += [node] if node else []
        is_one_liner = isinstance(node, FUNCTIONS) and node.body[0].lineno == line
        if node and line <= span(node)[1] and not is_one_liner:
            break
    return path


def statements(function: ast.AST) -> Iterator[Any]:
    """The statements that run in a function's own frame."""
    for block in blocks(function):
        for statement in block:
            yield statement
            if not isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
                yield from statements(statement)


def functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, Any]]:
    """Every function under a node, with its qualified name."""
    for statement in statements(node):
        if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            name = f"{prefix}.{statement.name}"
            if isinstance(statement, FUNCTIONS):
                yield name, statement
            yield from functions(statement, name)


def is_named(qualified: str, wanted: str) -> bool:
    """Whether `wanted` is the function's name, bare or after any of the names that enclose it."""
    *qualifiers, function = wanted.replace(":", ".").split(".")
    *enclosing, name = qualified.split(".")
    remaining = iter(enclosing)
    return name == function and all(each in remaining for each in qualifiers if each not in ("", "__main__"))


def first_runnable(block: list[Any]) -> int:
    """The index past a block's docstring and declarations, before which nothing may go."""
    for index, statement in enumerate(block):
        is_text = isinstance(statement, ast.Expr) and isinstance(getattr(statement.value, "value", 0), str)
        is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
        if not (is_text or is_future or isinstance(statement, (ast.Global, ast.Nonlocal))):
            return index
    return len(block)


def used(nodes: list[Any]) -> list[Any]:
    """The names, and the longest chains of attributes and indexes on names, in the order of the text.

    A name that is called gets the attribute `is_callee`.
    """
    inner = {id(node.value) for node in nodes if isinstance(node, (ast.Attribute, ast.Subscript))}
    callees = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    found = []
    for node in nodes:
        if id(node) not in inner and isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
            chain = node.value if id(node) in callees and isinstance(node, ast.Attribute) else node
            root = chain
            while isinstance(root, (ast.Attribute, ast.Subscript)):
                root = root.value
            if isinstance(root, ast.Name):
                found.append(chain)
                vars(chain).update({"is_callee": True} if id(chain) in callees else {})
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


class Outline:
    """What following a function needs to know of its source."""

    def __init__(self, function: Any) -> None:
        self.head_line = function.lineno
        own = list(statements(function))
        self.first_line = function.body[min(first_runnable(function.body), len(function.body) - 1)].lineno
        self.loops: dict[int, Any] = {
            each.lineno: each.body[-1].end_lineno for each in own if isinstance(each, LOOPS)
        }
        self.withs = {
            each.lineno: each.end_lineno for each in own if isinstance(each, (ast.With, ast.AsyncWith))
        }
        self.starts: dict[int, int] = {}
        """For each line, the line on which its statement starts."""
        self.names: dict[int, set[str]] = {}
        self.items: dict[int, list[Any]] = {}
        """The items, such as `a[i]`, that each statement assigns to."""
        for statement in own:
            first, last = span(statement)
            self.starts.update(dict.fromkeys(range(first, last + 1), first))
            nodes = list(header(statement))
            self.names.setdefault(first, set()).update(
                node.id for node in nodes if isinstance(node, ast.Name)
            )
            stored = [
                node for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            ]
            self.items.setdefault(first, []).extend(stored)
