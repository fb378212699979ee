"""The syntax of Java."""

from pathlib import Path

from haltpoint.core.sources import source_lines
from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Node, parse

TYPES = ("class_declaration", "interface_declaration", "enum_declaration", "record_declaration")


class _Java(Grammar):
    functions = (
        "method_declaration",
        "constructor_declaration",
        "compact_constructor_declaration",
        "lambda_expression",
    )
    owners = TYPES
    blocks = ("switch_block_statement_group", "modifiers")
    loops = (*Grammar.loops, "enhanced_for_statement")
    declarations = (("variable_declarator", "name"), ("enhanced_for_statement", "name"))
    lock_methods = ("lock", "lockInterruptibly")

    def returns_nothing(self, function: Node) -> bool:
        return function.type != "lambda_expression" and function.text_of("type") in ("void", "")


GRAMMARS = (_Java("tree_sitter_java", "java"),)


def tree_of(file: Path) -> Node:
    return parse(GRAMMARS[0].package, GRAMMARS[0].function, "\n".join(source_lines(file)).encode())
