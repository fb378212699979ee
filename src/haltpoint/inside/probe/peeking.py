"""Reads names, attributes and items from a frame without running any of the program's code."""

from __future__ import annotations

import ast
import operator
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any

from .. import interruptions
from ..frames import is_definition
from ..guarded import BUILTIN_DESCRIPTORS, LITERALS, Classes, full_name, lookup, namespace

_INDEXABLE = Classes(dict, list, tuple, str, bytes, deque, defaultdict)
_ARITHMETIC: dict[type, Any] = {ast.Add: operator.add, ast.Sub: operator.sub}
_NAMEDTUPLE_FIELDS = ("builtins._tuplegetter", "_collections._tuplegetter", "collections._tuplegetter")


class Unreadable(Exception):
    """The expression has no value, or only the program's code could compute it."""


def attribute(owner: Any, *names: str) -> Any:
    """`owner.a.b` for the names `a` and `b`. Raises `Unreadable`."""
    for name in names:
        owner = _attribute(owner, name)
    return owner


def _attribute(owner: Any, name: str) -> Any:
    is_class = issubclass(type(owner), type)
    defining_class, member = lookup(owner if is_class else type(owner), name)
    kind = type(member)
    is_plain = kind in BUILTIN_DESCRIPTORS or full_name(kind) in _NAMEDTUPLE_FIELDS
    if not is_class and is_plain:
        try:
            return member.__get__(owner)
        except Exception:
            interruptions.pass_on()
            raise Unreadable("unset") from None
    if lookup(kind, "__set__")[1] is None:
        slot: Any = None if is_class else lookup(type(owner), "__dict__")[1]
        own = slot.__get__(owner) if type(slot) in BUILTIN_DESCRIPTORS else {}
        if name.startswith("__") and name not in own:
            name = next((key for key in list(own) if type(key) is str and key.endswith(name)), name)
        if name in own:
            return own[name]
        if name not in namespace(defining_class):
            raise Unreadable("unset")
        if lookup(kind, "__get__")[1] is None:
            return member
    raise Unreadable("not read, since that would run code")


def peek(node: Any, scopes: tuple[Mapping[str, Any], ...]) -> Any:
    """The value of a simple expression. `scopes` are the locals, then the globals."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        for scope in scopes:
            if node.id in scope:
                return scope[node.id]
    elif isinstance(node, ast.Attribute):
        return attribute(peek(node.value, scopes), node.attr)
    elif isinstance(node, ast.Subscript):
        return _item(peek(node.value, scopes), peek(node.slice, scopes))
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        if type(number := peek(node.operand, scopes)) is int:
            return -number
    elif isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        left, right = peek(node.left, scopes), peek(node.right, scopes)
        if type(left) is int and type(right) is int:
            return _ARITHMETIC[type(node.op)](left, right)
    raise Unreadable("unset")


def _item(container: Any, key: Any) -> Any:
    kind = type(container)
    try:
        if kind in _INDEXABLE and type(key) in LITERALS and (not issubclass(kind, dict) or key in container):
            return container[key]
    except (LookupError, TypeError):
        pass
    raise Unreadable("unset")


def values_of(chains: list[Any], scopes: tuple[Mapping[str, Any], ...]) -> Iterator[tuple[str, object]]:
    """Each chain's text and value; for one that cannot be read, those of its longest part that can."""
    for chain in chains:
        while isinstance(chain, (ast.Name, ast.Attribute, ast.Subscript)):
            try:
                value = peek(chain, scopes)
            except Unreadable:
                chain = getattr(chain, "value", None)
                continue
            if not (is_definition(value) or (hasattr(chain, "is_callee") and callable(value))):
                yield ast.unparse(chain), value
            break
