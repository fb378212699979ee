"""The syntax of Ruby."""

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Node

_CLAUSES = ("then", "else", "elsif", "when", "in_clause", "rescue", "ensure")
_SEQUENCES = ("body_statement", "begin", "then", "else")


class _Ruby(Grammar):
    functions = ("method", "singleton_method")
    owners = ("class", "module")
    blocks = (*_CLAUSES, *_SEQUENCES, "block_body", "do", "end", "heredoc_body")
    loops = ("while", "until", "for")
    returns = ("return",)
    variables = ("identifier", "self", "constant", "instance_variable", "class_variable", "global_variable")
    not_code = ("end",)
    lock_methods = ("lock", "synchronize")
    members_are_calls = True

    def is_function(self, node: Node) -> bool:
        return node.type in self.functions

    def is_loop(self, node: Node) -> bool:
        """A block of several lines counts, since any method may run it again and again."""
        is_repeated = node.type == "do_block" or (node.type == "block" and bool(node.child("parameters")))
        return super().is_loop(node) or (is_repeated and node.first < node.last)

    def is_guarded(self, node: Node) -> bool:
        return node.type not in ("rescue", "else", "ensure") and node.parent.child("rescue") is not None

    def name(self, node: Node) -> list[Node]:
        name = node.child("name")
        return name.named if name and name.type == "scope_resolution" else super().name(node)

    def branches(self, node: Node) -> list[Node] | None:
        clauses = [each for each in node.named if each.type in _CLAUSES and each.type != "ensure"]
        if node.type in _SEQUENCES:
            statements = [each for each in node.named if each.type not in (*_CLAUSES, "heredoc_body")]
            return clauses if any(each.type == "else" for each in clauses) else [*statements[-1:], *clauses]
        is_choice = node.type in ("if", "unless", "case", "case_match", *_CLAUSES)
        return clauses if is_choice or self.is_function(node) else None


GRAMMARS = (_Ruby("tree_sitter_ruby", "rb rake ru"),)
