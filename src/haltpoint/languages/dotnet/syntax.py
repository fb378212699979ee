"""The syntax of C#."""

from collections.abc import Iterator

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


Members = tuple[list[str], list[str], bool]
"""A type's fields, its automatic properties, and whether it has no other state."""


def stored_members(code: Outline, name: str) -> Iterator[Members]:
    """For each declaration of a type of that name."""
    for owner in code.root.walk():
        if owner.type not in _CSharp.owners or owner.text_of("name") != name:
            continue
        body, parameters = owner.child("body"), owner.child("parameter_list")
        own = [each for each in (body.named if body else ()) if not {"static", "const"} & {*_modifiers(each)}]
        fields = [
            part.text_of("name")
            for each in own
            if each.type == "field_declaration"
            for part in each.walk(lambda node: node.parent.type != "variable_declarator")
            if part.type == "variable_declarator"
        ]
        is_record = owner.type == "record_declaration"
        properties = [each.text_of("name") for each in parameters.named] if parameters and is_record else []
        properties += [each.text_of("name") for each in own if _is_automatic(each)]
        has_more = (
            owner.child("base_list") or "partial" in _modifiers(owner) or (parameters and not is_record)
        )
        yield fields, list(dict.fromkeys(properties)), not has_more


def _is_automatic(member: Node) -> bool:
    accessors = member.child("accessor_list") if member.type == "property_declaration" else None
    is_declared_only = {"abstract", "partial", "extern"} & {*_modifiers(member)}
    return bool(
        accessors and not is_declared_only and not any(each.child("body") for each in accessors.named)
    )


def locks_at(code: Outline, line: int) -> tuple[list[str], str | None]:
    """What the `lock` statements around a line have taken, and what one on that line takes."""
    held: list[str] = []
    taken = None
    for token in code.lines(line).tokens[:1]:
        for node in token.lineage():
            if node.type in (*_CSharp.functions, "lambda_expression"):
                break
            if node.type == "lock_statement" and node.first == line:
                taken = node.named[0].text
            elif node.type == "lock_statement":
                held.insert(0, node.named[0].text)
    # The frame may be that of a lambda on this line, which another thread runs.
    return [] if code.lines(line).has("=>") else held, taken


def await_lines(code: Outline, function: Function | None) -> list[int]:
    """The lines of a function's own awaits; for None, those of the top-level statements."""
    inner = (*_CSharp.functions, "lambda_expression", "anonymous_method_expression")

    def is_its(token: Node) -> bool:
        around = next((each for each in token.lineage() if each.type in inner), None)
        return (around and code.function_of(around)) == function

    return sorted({each.first for each in code.root.walk() if each.type == "await" and is_its(each)})


GRAMMARS = (_CSharp("tree_sitter_c_sharp", "cs"),)
