"""A stretch of source, and the variables that it uses.

Paths are read from the tokens, so they are also found in a macro's arguments and around a syntax error.
"""

import functools
from itertools import islice, pairwise, takewhile

from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Mention, Node, Path

MAX_NODES, _MAX_PATH_TOKENS, _PATTERN_DEPTH = 50_000, 60, 8
_ACCESSORS = (".", "?.", "->", "&.")
_ASSIGNMENTS = {"++", "--", *(f"{each}=" for each in (*"+-*/%|&^:", "", "**", "<<", ">>", "||", "&&", "??"))}
_OUTSIDE_PATTERN = ("value", "right", "size", "body", "parameters")
_TYPE_ARGUMENTS = ("type_arguments", "type_argument_list", "template_argument_list")


class Code:
    """What lies between two offsets, which are on the lines `first` and `last`."""

    def __init__(self, grammar: Grammar, root: Node, offsets: tuple[int, int], first: int, last: int) -> None:
        self._grammar, self._root, self._offsets = grammar, root, offsets
        self.first, self.last = first, last

    @classmethod
    def of(cls, grammar: Grammar, node: Node) -> "Code":
        return cls(grammar, node.parent, (node.start, node.end), node.first, node.last)

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """In order, starting with those around the code."""
        return list(islice(self._root.overlapping(*self._offsets), MAX_NODES))

    @functools.cached_property
    def tokens(self) -> list[Node]:
        return [each for each in self.nodes if not each.children and each.type not in self._grammar.not_code]

    @property
    def text(self) -> str:
        """As it is written, but on one line."""
        start, end = self._offsets
        return " ".join(self._root.source[start:end].decode(errors="replace").split())

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing but brackets and other punctuation."""
        return not any(each.is_named or each.type.isalpha() for each in self.tokens)

    def has(self, keyword: str) -> bool:
        return any(each.type == keyword for each in self.tokens)

    @property
    def names(self) -> set[str]:
        """Every name in it, whether of a variable or not."""
        found = {
            each.text for each in self.tokens if "identifier" in each.type or self._grammar.is_variable(each)
        }
        return found | {each.path[0] for each in self.mentions}

    @property
    def used(self) -> list[Path]:
        """The variables and members that it uses and does not declare, in order. None of them is a call."""
        paths = (self._value(each) for each in self.mentions if not self._is_declared(each.token))
        return list(dict.fromkeys(filter(None, paths)))

    @property
    def assigned(self) -> list[Path]:
        targets = (each for each in self.mentions if _ASSIGNMENTS.intersection(each.following[:1]))
        return [each.path for each in targets if self._value(each) == each.path]

    @property
    def has_call(self) -> bool:
        """Whether it may call a function. In doubt it does."""
        pairs = pairwise(self.tokens)
        return self._grammar.members_are_calls or any(
            token.type == "(" and (before.is_named or before.type in (")", "]", ">", "?.", "this"))
            for before, token in pairs
        )

    @property
    def locks(self) -> list[Mention]:
        """The calls that take a lock. Each one's path is that of the lock."""
        grammar = self._grammar
        return [
            each._replace(path=each.path[:-1])
            for each in self.mentions
            if len(each.path) > 1 and each.path[-1][1:] in grammar.lock_methods
            if grammar.members_are_calls or each.following == ["(", ")"]
        ]

    @property
    def thrown(self) -> "Code | None":
        """The expression that it throws."""
        values = (each for each in self.nodes if each.is_named and each.parent.type == "throw_statement")
        return next((Code.of(self._grammar, each) for each in values), None)

    @functools.cached_property
    def mentions(self) -> list[Mention]:
        found, tokens, grammar = [], self.tokens, self._grammar
        for index, token in enumerate(tokens):
            found += [Mention((name,), token, [], False) for name in grammar.interpolated(token)]
            is_member = index and tokens[index - 1].text in (*_ACCESSORS, "::", "'")
            if grammar.is_variable(token) and not is_member:
                path, rest = _path(tokens[index : index + _MAX_PATH_TOKENS])
                is_called = any(
                    each.type in grammar.call_marks
                    or (each.type == "<" and each.parent.type in _TYPE_ARGUMENTS)
                    for each in rest[:1]
                )
                found.append(Mention(path, token, [each.type for each in rest[:2]], is_called))
        return found

    def _value(self, mention: Mention) -> Path:
        """As much of a path as can be read without a call."""
        path = mention.path[:-1] if mention.is_called else mention.path
        return path[:1] if self._grammar.members_are_calls else path

    def _is_declared(self, token: Node) -> bool:
        around = islice(token.lineage(), _PATTERN_DEPTH)
        pattern = takewhile(lambda node: node.field not in _OUTSIDE_PATTERN, around)
        return any((node.parent.type, node.field) in self._grammar.declarations for node in pattern)


def _path(tokens: list[Node]) -> tuple[Path, list[Node]]:
    """The path that the tokens begin with, and the tokens after it."""
    parts, rest = [tokens[0].text], tokens[1:]
    while len(rest) > 1:
        if rest[0].text in _ACCESSORS and _is_word(rest[1]):
            size = 2
        else:  # An index is taken only if working it out can have no effect.
            index = list(takewhile(lambda e: _is_word(e) or e.text in (*_ACCESSORS, "+", "-"), rest[1:]))
            size = len(index) + 2
            if not index or [each.type for each in rest[: size : size - 1]] != ["[", "]"]:
                break
        parts.append("".join(f" {e.text} " if e.text in ("+", "-") else e.text for e in rest[:size]))
        rest = rest[size:]
    return tuple(parts), rest


def _is_word(token: Node) -> bool:
    return "identifier" in token.type or token.type in ("this", "self", "constant") or token.text.isdecimal()
