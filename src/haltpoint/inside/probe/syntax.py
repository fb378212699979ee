"""Finds statements, functions and names in a Python syntax tree."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from ..hidden import without_warnings

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@functools.lru_cache(maxsize=32)
def tree_of(file: str) -> ast.Module | None:
    if not file.endswith((".py", ".pyw")) and "." in file[-8:]:
        return None
    try:
        with open(file, "rb") as source, without_warnings():
            return ast.parse(source.read())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


def walk(root: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, which imports `collections` at each call, even while that is being rewritten."""
    nodes = [root]
    for node in nodes:
        nodes += ast.iter_child_nodes(node)
        yield node


def header(statement: ast.AST) -> Iterator[Any]:
    """The nodes of a statement, without those of the blocks under it."""
    for name, value in ast.iter_fields(statement):
        if name not in _BLOCKS:
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from walk(child)


def span(statement: Any) -> tuple[int, int]:
    """The first and last line of a statement, without the blocks under it."""
    if not any(hasattr(statement, name) for name in _BLOCKS):
        return statement.lineno, statement.end_lineno
    nodes = [node for node in header(statement) if hasattr(node, "lineno")]
    lines = [statement.lineno, *(line for node in nodes for line in (node.lineno, node.end_lineno))]
    return min(lines), max(lines)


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
    """The index after a block's docstring and declarations. No code may be inserted before it."""
    for index, statement in enumerate(block):
        is_text = isinstance(statement, ast.Expr) and isinstance(getattr(statement.value, "value", 0), str)
        is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
        if not (is_text or is_future or isinstance(statement, (ast.Global, ast.Nonlocal))):
            return index
    return len(block)


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def parameters(function: Any) -> list[str]:
    return [node.arg for node in walk(function.args) if isinstance(node, ast.arg)]


def insert_first(function: Any, statement: ast.stmt) -> None:
    """Makes a statement the first that the function runs."""
    function.body.insert(first_runnable(function.body), statement)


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
                if id(chain) in callees:
                    vars(chain)["is_callee"] = True
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


class Outline:
    """The facts about a function's source that following a call of it needs."""

    def __init__(self, function: Any) -> None:
        self.head_line = function.lineno
        self.first_line = function.body[min(first_runnable(function.body), len(function.body) - 1)].lineno
        self.starts: dict[int, int] = {}
        """For each line, the line on which its statement starts. The other fields are keyed by that."""
        self.loop_ends: dict[int, Any] = {}
        self.with_ends: dict[int, Any] = {}
        self.names: dict[int, set[str]] = {}
        self.assigned_items: dict[int, list[Any]] = {}
        for statement in statements(function):
            first, last = span(statement)
            self.starts.update(dict.fromkeys(range(first, last + 1), first))
            if isinstance(statement, LOOPS):
                self.loop_ends[first] = statement.body[-1].end_lineno
            elif isinstance(statement, (ast.With, ast.AsyncWith)):
                self.with_ends[first] = statement.end_lineno
            nodes = list(header(statement))
            self.names.setdefault(first, set()).update(names_in(nodes))
            items = [node for node in nodes if type(node) is ast.Subscript and type(node.ctx) is ast.Store]
            self.assigned_items.setdefault(first, []).extend(items)
