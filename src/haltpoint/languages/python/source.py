"""What can be told about Python source without running it."""

import ast
import functools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines

_BLOCK_STARTS: Any = (ast.stmt, ast.ExceptHandler, ast.match_case)


def check_expression(expression: str) -> None:
    try:
        _parse(expression.strip(), "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", None) or type(error).__name__
        hint = " Compare with ==." if re.search(r"[^=!<>]=[^=]", expression) else ""
        raise BadRequest(f"`{expression[:200]}` is not a Python expression: {reason}.{hint}") from None


def runnable_line(file: Path, line: int) -> int:
    """`line` if it holds code, else the next line that does."""
    if file.suffix not in (".py", ".pyw", ""):
        return line
    spans = _statements("\n".join(source_lines(file)))
    if spans is None:
        return line
    for first, last, starts in spans:
        if line <= last:
            return line if line in starts else first
    raise BadRequest(f"{file.name} has no code at or after line {line}. Choose an earlier line.")


@functools.lru_cache(maxsize=8)
def _statements(text: str) -> list[tuple[int, int, set[int]]] | None:
    """Each statement's first and last line, less its body, and the lines where a part of it starts."""
    try:
        tree = _parse(text, "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # The program's interpreter may be newer than ours.
    spans = []
    node: Any
    for node in ast.walk(tree):
        if isinstance(node, _BLOCK_STARTS) and not _makes_no_code(node):
            parts: list[Any] = [part for part in _own_parts(node) if hasattr(part, "lineno")]
            first = min(part.lineno for part in parts)
            has_body = hasattr(node, "body") or hasattr(node, "cases")
            last = max(
                part.lineno if has_body and part is node else getattr(part, "end_lineno", 0) for part in parts
            )
            # Constants are folded, and a function's parameters run nothing.
            runs = (ast.stmt, ast.ExceptHandler, ast.Call, ast.Name, ast.Attribute, ast.pattern)
            spans.append((first, last, {part.lineno for part in parts if isinstance(part, runs)}))
    return sorted(spans, key=lambda span: span[:2])


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _BLOCK_STARTS):
            yield from ast.walk(child)


def _makes_no_code(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    return isinstance(node, ast.Global | ast.Nonlocal) or (isinstance(node, ast.AnnAssign) and not node.value)


def _parse(text: str, mode: str) -> ast.AST:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, mode=mode)
