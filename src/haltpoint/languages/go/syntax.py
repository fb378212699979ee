"""The syntax of Go."""

from collections.abc import Sequence

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Mention, Node


class _Go(Grammar):
    functions = ("function_declaration", "method_declaration", "func_literal")
    blocks = (
        *("statement_list", "expression_case", "type_case", "communication_case", "default_case"),
        *("labeled_statement", "var_spec_list", "const_declaration"),
    )
    declarations = (("short_var_declaration", "left"), ("range_clause", "left"), ("var_spec", "name"))
    constants = ("const_spec", "var_spec")
    builtins = ("_",)
    lock_methods = ("Lock", "RLock")

    def is_statement(self, node: Node) -> bool:
        if node.type == "if_statement":
            return True
        is_listed = node.parent.type in ("statement_list", "labeled_statement") and node.field != "label"
        return is_listed and node.is_named and node.type not in ("block", "labeled_statement")

    def is_arm(self, node: Node) -> bool:
        is_body = node.field == "body" and node.parent.type == "for_statement"
        is_case = node.type == "statement_list" and node.parent.type.endswith("_case")
        return is_body or is_case or node.field == "consequence"

    def name(self, node: Node) -> list[Node]:
        receiver = node.child("receiver")
        types = [each for each in receiver.walk() if each.type == "type_identifier"] if receiver else []
        return [*types[:1], *super().name(node)]

    def is_held(self, lock: Mention, later: Sequence[Mention], here: Node) -> bool:
        for each in later:
            if each.path in ((*lock.path, ".Unlock"), (*lock.path, ".RUnlock")):
                statement = next((e for e in each.token.lineage() if e.parent.type == "statement_list"), None)
                # One that is deferred has yet to run, and one in a branch that is over may not have.
                if statement and statement.type == "expression_statement":
                    block = statement.parent.parent
                    if block.holds(lock.token.start) or block.holds(here.start):
                        return False
        return True


GRAMMARS = (_Go("tree_sitter_go", "go"),)
