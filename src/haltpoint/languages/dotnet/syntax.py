"""The syntax of C#."""

from haltpoint.languages.syntax.grammar import Grammar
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
        return function.text_of("returns", "type") == "void"


GRAMMARS = (_CSharp("tree_sitter_c_sharp", "cs"),)
