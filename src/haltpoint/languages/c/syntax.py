"""The syntax of C and C++."""

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Node


class _C(Grammar):
    owners = ("class_specifier", "struct_specifier", "union_specifier", "namespace_definition")
    blocks = (
        *("case_statement", "else_clause", "labeled_statement", "template_declaration", "catch_clause"),
        *("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif", "preproc_elifdef"),
    )
    loops = (*Grammar.loops, "for_range_loop")
    declarations = (("declaration", "declarator"),)
    builtins = ("stdin", "stdout", "stderr")
    separator = "::"

    def is_function(self, node: Node) -> bool:
        if node.type != "function_definition" or not node.child("body", "try_statement"):
            return False
        # A macro that heads a block, as in `list_for_each(item, list) {`, looks like a definition.
        is_macro = node.parent.type == "compound_statement" and not node.child("type")
        return not is_macro and bool(self.parameters(node))

    def is_variable(self, token: Node) -> bool:
        # Within a function, `std::lock_guard guard(mutex);` is parsed as if `mutex` were a parameter's type.
        if token.type == "type_identifier" and token.parent.type == "parameter_declaration":
            statement = token.parent.parent.parent.parent
            return statement.type == "declaration" and statement.parent.type == "compound_statement"
        return super().is_variable(token) and not token.parent.type.startswith("preproc_")

    def name(self, node: Node) -> list[Node]:
        signature, parts = _signature(node), []
        name = signature.child("declarator") if signature else node.child("name")
        while name and name.type in ("qualified_identifier", "parenthesized_declarator"):
            parts += [each for each in name.children if each.field == "scope"]
            name = name.named[-1] if name.named else None
        parts += name.named if name and name.type == "nested_namespace_specifier" else filter(None, [name])
        return [each.child("name") or each for each in parts]  # without a template's arguments

    def parameters(self, function: Node) -> list[Node]:
        return super().parameters(signature) if (signature := _signature(function)) else []

    def returns_nothing(self, function: Node) -> bool:
        signature = _signature(function)
        return function.text_of("type") == "void" and bool(signature and signature.parent is function)


def _signature(function: Node) -> Node | None:
    """The declarator with a function's name and parameters. Those around it are part of its result's type."""
    nodes = function.walk(lambda node: node.type.endswith("_declarator"))
    return next((each for each in reversed(list(nodes)) if each.type == "function_declarator"), None)


CPP = _C("tree_sitter_cpp", "h cc cpp cxx c++ hh hpp hxx")
GRAMMARS = (_C("tree_sitter_c", "c"), CPP)
