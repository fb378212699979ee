"""Every statement of a file, with the places at which block coverage tells how often it ran."""

from collections.abc import Iterator
from typing import NamedTuple

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.tree import Node

Position = tuple[int, int]
"""A line and a column, both from 1. Columns count UTF-16 units."""
Span = tuple[Position, int]
"""Where some code begins, and its last line."""

OUTSIDE_FUNCTIONS = "<module>"
_BODIES = ("body", "consequence")


class Written(NamedTuple):
    """The first statement that begins on a line."""

    span: Span
    """For a compound statement, it ends with the header."""
    parent: int | None
    """The line of the statement around it, in its function."""
    arms: list[Span]
    """The code that runs at only some of its passes."""
    function: str
    """The innermost one around it that has a name."""


def statements(code: Outline) -> list[Written]:
    grammar, found = code.grammar, dict[int, Written]()
    for node in code.root.walk():
        is_statement, is_arm = grammar.is_statement(node), grammar.is_arm(node)
        if not (is_statement or is_arm):
            continue
        owner = found.get(next(_lines_around(grammar, node), 0))
        if is_arm and owner:
            start = next(filter(grammar.is_statement, node.walk()), node) if node.child("{") else node
            owner.arms.append((code.position(start), start.last))
        if is_statement and node.first in found:
            found[node.first].arms.append((code.position(node), node.last))
        elif is_statement:
            span = code.position(node), _header_end(grammar, node)
            found[node.first] = Written(span, owner.span[0][0] if owner else None, [], _function(code, node))
    return list(found.values())


def constants(code: Outline) -> dict[str, Span]:
    """The names that a file declares outside its functions, each with its declaration."""
    grammar, found = code.grammar, dict[str, Span]()
    for node in code.root.walk(lambda each: each.type not in grammar.functions):
        if node.type in grammar.constants and (node.child("value") or node).type not in grammar.functions:
            is_code = "require(" in node.text_of("value")
            names = [each.text for each in node.children if each.field == "name" and not is_code]
            found |= dict.fromkeys(names, (code.position(node), node.last))
    return found


def _function(code: Outline, node: Node) -> str:
    around = [code.function_of(each) for each in node.parent.lineage() if code.grammar.is_function(each)]
    named = next((each for each in around if each.name or each.test_title), None)
    if named is None:
        return "<anonymous>" if around else OUTSIDE_FUNCTIONS
    return ".".join((*named.owners[-1:], named.name)) if named.name else str(named.test_title)


def _lines_around(grammar: Grammar, node: Node) -> Iterator[int]:
    for each in node.parent.lineage():
        if grammar.is_function(each):
            return
        if grammar.is_statement(each):
            yield each.first


def _header_end(grammar: Grammar, node: Node) -> int:
    """The last line before any body or statement within a node."""
    for each in node.walk():
        if each.field in _BODIES and each.child("{"):
            return each.first
        if each.first > node.first and grammar.is_statement(each):
            return each.first - 1
    return node.last
