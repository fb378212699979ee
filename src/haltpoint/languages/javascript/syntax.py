"""The syntax of JavaScript and TypeScript."""

from collections.abc import Iterator

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Node

_NAMING = (
    "variable_declarator",
    "assignment_expression",
    "pair",
    "field_definition",
    "public_field_definition",
)
_VARIABLES = ("lexical_declaration", "variable_declaration")
_OPENING = ("statement_block", "try_statement", "for_statement", "for_in_statement", "variable_declarator")
_ONLY_HOLD = ("export_statement", "labeled_statement", "try_statement")
_NO_CODE = ("import_statement", "function_signature", "empty_statement", "hash_bang_line", "module")


class _JavaScript(Grammar):
    functions = (
        *("function_declaration", "function_expression", "arrow_function", "method_definition"),
        *("generator_function_declaration", "generator_function"),
    )
    owners = ("class_declaration", "abstract_class_declaration", "class", "internal_module", "object")
    blocks = ("switch_case", "switch_default", "else_clause", "labeled_statement", "decorator")
    loops = (*Grammar.loops, "for_in_statement")
    variables = (*Grammar.variables, "shorthand_property_identifier")
    declarations = (("variable_declarator", "name"),)
    builtins = ("console", "process", "JSON", "Math", "Reflect")

    def is_function(self, node: Node) -> bool:
        """A callback that is one expression counts as part of its line."""
        return super().is_function(node) and bool(node.child("statement_block") or self.name(node))

    def is_statement(self, node: Node) -> bool:
        if node.parent.type == "arrow_function" and node.field == "body":
            return node.type != "statement_block"
        if node.parent.type == "ternary_expression" and self.is_arm(node):
            return node.first > node.parent.first
        if node.type in _VARIABLES:
            values = [value for each in node.named if (value := each.child("value"))]
            return any(each.type not in self.functions and _callee(each) != ["require"] for each in values)
        if node.type == "expression_statement":
            assigned = node.named[0].child("right") if node.named else None
            is_export = node.parent.type == "program" and node.text.startswith(("module.exports", "exports."))
            only_names = (*self.functions, *(("identifier", "object") if is_export else ()))
            return self.runs_on_load(node) and not (assigned and assigned.type in only_names)
        return node.type.endswith("_statement") and node.type not in (*_NO_CODE, *_ONLY_HOLD)

    def is_arm(self, node: Node) -> bool:
        parent = node.parent
        if parent.type == "binary_expression":
            return node.field == "right" and parent.text_of("operator") in ("&&", "||", "??")
        if parent.type in ("switch_case", "switch_default"):
            return node is parent.child("body")
        is_other_value = node.field == "alternative" and parent.type == "ternary_expression"
        return (
            is_other_value or node.field == "consequence" or (node.field == "body" and self.is_loop(parent))
        )

    def is_guarded(self, node: Node) -> bool:
        if node.type == "member_expression":  # It holds the code before the dot.
            member = node.text_of("property")
            return member in ("catch", "rejects") or member.startswith("toThrow")
        return _callee(node)[-1] in ("throws", "rejects") or super().is_guarded(node)

    def runs_on_load(self, node: Node) -> bool:
        if node.type == "export_statement":
            exported = node.child("declaration", "value")
            return bool(exported and not self.is_function(exported) and self.runs_on_load(exported))
        if node.type in _VARIABLES:
            return any(each.child("value") for each in node.named)
        is_directive = node.type == "expression_statement" and node.child("string", "internal_module")
        return not (is_directive or node.type in (*_NO_CODE, *self.owners) or "_declaration" in node.type)

    def marks_module(self, node: Node) -> bool:
        if node.type in ("import_statement", "export_statement") or node.type in self.functions:
            return node.type not in self.functions
        return any(each.type == "await" for each in self._own_nodes(node))

    def name(self, node: Node) -> list[Node]:
        """Its own, or else that of what it is assigned to."""
        is_assigned = node.parent.type in _NAMING and node.field in ("value", "right")
        target = node.parent.child("name", "left", "key", "property") if is_assigned else None
        if own := super().name(node):
            target = target if target and own[0].text == target.text_of("property") else own[0]
        parts: list[Node] = []
        while target and target.type == "member_expression":
            parts[:0], target = target.named[-1:], target.child("object")
        parts[:0] = [target] if target and "identifier" in target.type else []
        return [each for each in parts[:-1] if each.text != "prototype"][-1:] + parts[-1:]

    def returns_nothing(self, function: Node) -> bool:
        if function.child("async", "*") or not function.child("statement_block"):
            return False
        return not any(each.type in self.returns and each.named for each in self._own_nodes(function))

    def first_stop(self, body: Node) -> Node | None:
        """V8 stops at the start of a statement, but at the value of a variable that is declared."""
        node: Node | None = body
        while node and (node.type in _OPENING or node.type in _VARIABLES):
            parts = (each for each in node.named if self.runs_on_load(each))
            node = node.child("initializer", "right", "value") or next(parts, None)
        return None if node is None or node.type in self.functions else node

    def test_title(self, function: Node) -> str | None:
        is_test = {"test", "it"}.intersection(_callee(function.parent.parent)[-2:])
        title = function.parent.child("string", "template_string") if is_test else None
        return title.text[1:-1] if title else None

    def _own_nodes(self, node: Node) -> Iterator[Node]:
        return node.walk(lambda each: each.type not in self.functions)


def _callee(node: Node) -> list[str]:
    """The parts of the name that a node calls."""
    return node.text_of("function")[-100:].split(".") if node.type == "call_expression" else [""]


GRAMMARS = (
    _JavaScript("tree_sitter_javascript", "js mjs cjs jsx"),
    _JavaScript("tree_sitter_typescript", "ts mts cts", "language_typescript"),
    _JavaScript("tree_sitter_typescript", "tsx", "language_tsx"),
)
