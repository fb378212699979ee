"""The syntax of Rust."""

import string
from collections.abc import Sequence

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Mention, Node


class _Rust(Grammar):
    functions = ("function_item",)
    owners = ("impl_item", "trait_item", "mod_item")
    loops = ("for_expression", "while_expression", "loop_expression")
    returns = ("return_expression",)
    variables = ("identifier", "self")
    declarations = (("let_declaration", "pattern"),)
    call_marks = (*Grammar.call_marks, "!")
    lock_methods = ("lock", "read", "write")
    separator = "::"

    def is_guarded(self, node: Node) -> bool:
        return _calls(node, "catch_unwind")

    def name(self, node: Node) -> list[Node]:
        name = node.child("name", "type")
        while name and (inner := name.child("name", "type")):  # as in `impl Sum for &shop::Cart<T>`
            name = inner
        return [name] if name else []

    def returns_nothing(self, function: Node) -> bool:
        return function.text_of("return_type") in ("", "()")

    def has_plain_result(self, function: Node) -> bool:
        result = function.child("return_type")
        return bool(result and result.type == "primitive_type")

    def branches(self, node: Node) -> list[Node] | None:
        match node.type:
            case "block" | "unsafe_block" | "else_clause" | "match_arm":
                return node.named[-1:]
            case "expression_statement" | "let_declaration" | "empty_statement":
                return [] if node.child(";") else node.named
            case "if_expression" | "match_expression":
                return node.named[1:]
            case "match_block":
                return node.named
        return [] if self.is_loop(node) or node.type.endswith("_item") else None

    def interpolated(self, token: Node) -> list[str]:
        if token.type != "string_content" or token.parent.parent.type != "token_tree":
            return []
        try:  # The format strings of Python are near enough.
            return [
                name for _, name, *_ in string.Formatter().parse(token.text) if name and name.isidentifier()
            ]
        except ValueError:
            return []

    def is_held(self, lock: Mention, later: Sequence[Mention], here: Node) -> bool:
        """A lock is held while its guard has a name, is in scope and has not been dropped."""
        call = next((each for each in lock.token.lineage() if each.type == "call_expression"), lock.token)
        if call.parent.text_of("field") in ("unwrap", "expect", "unwrap_or_else"):
            call = call.parent.parent
        statement = call.parent.parent if call.parent.type == "try_expression" else call.parent
        guard = statement.text_of("pattern") if statement.type == "let_declaration" else "_"
        is_dropped = any(e.path == (guard,) and _calls(e.token.parent.parent, "drop") for e in later)
        # A spawned closure holds none of its parent's guards.
        is_spawned = any(
            each.type == "closure_expression" and _calls(each.parent.parent, "spawn")
            for each in here.lineage()
            if each.start > lock.token.start
        )
        return guard != "_" and statement.parent.holds(here.start) and not (is_dropped or is_spawned)


def _calls(node: Node, name: str) -> bool:
    callee = node.child("function") if node.type == "call_expression" else None
    return bool(callee and (callee.child("name", "field") or callee).text == name)


GRAMMARS = (_Rust("tree_sitter_rust", "rs"),)
