"""The syntax of C#."""

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Node


class _CSharp(Grammar):
    functions = ("method_declaration", "constructor_declaration", "local_function_statement")
    owners = ("class_declaration", "struct_declaration", "record_declaration", "namespace_declaration")
    blocks = ("switch_section", "block", "attribute_list", "file_scoped_namespace_declaration")
    loops = (*Grammar.loops, "foreach_statement")
    declarations = (("variable_declarator", "name"),)

    def is_variable(self, token: Node) -> bool:
        return super().is_variable(token) and token.parent.type != "type_argument_list"

    def returns_nothing(self, function: Node) -> bool:
        return function.text_of("returns", "type") == "void" or (
            function.text_of("returns", "type") in ("Task", "ValueTask") and "async" in _modifiers(function)
        )

    def branches(self, node: Node) -> list[Node] | None:
        if node.type == "arrow_expression_clause":
            return node.named
        return None if node.parent.type == "arrow_expression_clause" else []


def _modifiers(function: Node) -> list[str]:
    return [each.text for each in function.children if each.type == "modifier"]


def await_lines(code: Outline, function: Function | None) -> list[int]:
    """The lines of a function's own awaits; for None, those of the top-level statements."""
    inner = (*_CSharp.functions, "lambda_expression", "anonymous_method_expression")

    def is_its(token: Node) -> bool:
        around = next((each for each in token.lineage() if each.type in inner), None)
        return (around and code.function_of(around)) == function

    return sorted({each.first for each in code.root.walk() if each.type == "await" and is_its(each)})


GRAMMARS = (_CSharp("tree_sitter_c_sharp", "cs"),)
