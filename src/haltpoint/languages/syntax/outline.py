"""The outline of a source file: its statements, loops and functions. Lines count from 1."""

import bisect
import functools
from collections.abc import Iterator, Sequence
from itertools import accumulate

from haltpoint.core.data import dataclass
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.languages.syntax.tree import Node, parse

_LONGEST_STATEMENT = 12
_BODIES = ("body", "consequence", "alternative", "handler")


@dataclass(frozen=True)
class Function:
    first: int
    """The line of its name, if it has one."""
    last: int
    body: tuple[int, int] = (0, 0)
    """The line and the column at which its body begins. Columns count UTF-16 units from 1, as in DAP."""
    first_stop: tuple[int, int] | None = None
    """The line and the column at which the runtime first stops in it, if that is known."""
    name: str = ""
    owners: tuple[str, ...] = ()
    parameters: frozenset[str] = frozenset()
    """Every name in its list of parameters."""
    named_results: frozenset[str] = frozenset()
    is_async: bool = False
    is_generator: bool = False
    returns_nothing: bool = False
    has_plain_result: bool = False
    test_title: str | None = None
    final_values: tuple[Code, ...] = ()
    """The expressions that it returns with no `return`, by ending in them."""


class Outline:
    def __init__(self, grammar: Grammar, lines: Sequence[str]) -> None:
        self.grammar, self.length = grammar, len(lines)
        encoded = [each.encode(errors="replace") + b"\n" for each in lines]
        self._source, self._starts = b"".join(encoded), [0, *accumulate(map(len, encoded))]
        self._functions: dict[Node, Function] = {}
        self.lines = functools.lru_cache(maxsize=64)(self._lines)
        """The code on some lines. Each step of a session asks about the same few."""

    @functools.cached_property
    def root(self) -> Node:
        return parse(self.grammar.package, self.grammar.function, self._source)

    def _lines(self, first: int, last: int | None = None) -> Code:
        last = first if last is None else last
        start, end = (self._starts[min(max(line, 0), self.length)] for line in (first - 1, last))
        return Code(self.grammar, self.root, (start, end) if start < end else (0, 0), first, last)

    def is_one_statement(self) -> bool:
        """Whether the whole source is one statement, with no syntax error."""
        return not self.root.has_error and len(self.root.named) == 1

    def next_code(self, line: int) -> int:
        """The first line from this one on that holds more than brackets."""
        return next((each for each in range(line, self.length + 1) if not self.lines(each).is_empty), line)

    # Statements

    def statement(self, line: int) -> Code:
        """The lines of the statement that a line is part of, less any block of its own."""
        first = last = line
        while line - first < _LONGEST_STATEMENT and self._runs_on(first - 1):
            first -= 1
        while last - line < _LONGEST_STATEMENT and self._runs_on(last):
            last += 1
        return self.lines(first, last)

    def _runs_on(self, line: int) -> bool:
        """Whether the end of a line lies within a statement, and not between two or beside a body."""
        if not 0 < line < self.length:
            return False
        offset, blocks = self._starts[line] - 1, self.grammar.blocks
        around = [each for each in self.root.overlapping(offset, offset + 1) if each.end > offset + 1]
        if not around or (node := around[-1]).type in ("ERROR", *blocks):
            return False
        if node.child("?"):  # Its branches are no bodies.
            return True
        index = bisect.bisect_right(node.children, offset, key=lambda each: each.start)
        beside = node.children[max(index - 1, 0) : index + 1]
        is_braced = bool(node.children) and node.children[-1].type == "}"
        return not (is_braced or any(each.field in _BODIES or each.type in blocks for each in beside))

    def first_statement(self) -> int | None:
        """The first line that runs when the file is loaded."""
        return next((each.first for each in self.root.named if self.grammar.runs_on_load(each)), None)

    def package(self) -> str:
        """The name of the package that the file says it is in, or nothing."""
        clause = self.root.child("package_clause")
        return clause.text_of("package_identifier") if clause else ""

    def is_module(self) -> bool:
        return any(map(self.grammar.marks_module, self.root.named))

    def is_guarded(self, line: int) -> bool:
        """Whether a line lies in a `try` with a `catch`, or in a call that catches or expects an error."""
        return any(map(self.grammar.is_guarded, self.lines(line).nodes))

    def is_return(self, line: int) -> bool:
        """Whether a line begins with `return`."""
        return any(each.type == "return" for each in self.lines(line).tokens[:1])

    def returned(self, line: int) -> Code | None:
        """The expression that the statement at a line returns."""
        statement, function = self.statement(line), self.function_at(line)
        for value in function.final_values if function else ():
            if statement.first <= value.first <= statement.last:
                return value
        if not self.is_return(statement.first):
            return None
        return next((Code.of(self.grammar, each) for each in statement.tokens[0].parent.named[:1]), None)

    def loops(self, first: int, last: int) -> dict[int, int]:
        """The last line of each loop that begins within some lines, by its first, from the outermost on."""
        found: dict[int, int] = {}
        for node in filter(self.grammar.is_loop, self.lines(first, last).nodes):
            if first <= node.first <= last:
                found.setdefault(node.first, node.last)
        return found

    def loops_around(self, line: int) -> list[tuple[int, int]]:
        """The first and last lines of the loops around a line in its function, from the outermost on."""
        loops, start = filter(self.grammar.is_loop, self.lines(line).nodes), self._function_start(line)
        return [(each.first, each.last) for each in loops if each.first >= start]

    # Variables and locks

    def before(self, line: int) -> Code:
        """The part of a line's function that comes before its statement, and at least the header."""
        start = self._function_start(line)
        return self.lines(start, max(self.statement(line).first - 1, start))

    def is_assigned(self, name: str, line: int) -> bool:
        """False for a local that its function first names on this line or later, but for a loop's own."""
        function = self.function_at(line)
        if function is None or name in function.parameters:
            return True
        tokens = self.lines(function.first, function.last).tokens
        token = next((each for each in tokens if each.text == name and each.field != "field"), None)
        if token is None or token.first != line:
            return token is None or token.first < line
        return bool(self.loops(line, line)) or any(each.field == "parameters" for each in token.lineage())

    def held_locks(self, line: int) -> list[str]:
        """The locks that a line's function has taken above it, and not released."""
        statement = self.statement(line)
        before = self.lines(self._function_start(line), statement.first - 1)
        return [
            "".join(lock.path)
            for here in statement.tokens[:1]
            for lock in before.locks
            if self.grammar.is_held(lock, [e for e in before.mentions if e.token.end > lock.token.end], here)
        ]

    # Functions

    def function_at(self, line: int, column: int | None = None) -> Function | None:
        """The innermost function that holds a line, and begins before `column`. In a tie, the first."""
        around = list(filter(self.grammar.is_function, self.lines(line).nodes))
        if column:
            around = [each for each in around if self.position(each) < (line, column)]
        node = max(around, key=lambda each: each.first, default=None)
        return self.function_of(node) if node else None

    def _function_start(self, line: int) -> int:
        function = self.function_at(line)
        return function.first if function else 1

    def functions(self, name: str) -> Iterator[Function]:
        """The functions of that name that the file defines."""
        written = name.encode(errors="replace")
        if written in self._source:
            nodes = self.root.walk(lambda node: self._source.find(written, node.start, node.end) >= 0)
            for node in filter(self.grammar.is_function, nodes):
                if [each.text for each in self.grammar.name(node)[-1:]] == [name]:
                    yield self.function_of(node)

    def function_of(self, node: Node) -> Function:
        if node not in self._functions:
            self._functions[node] = self._describe(node)
        return self._functions[node]

    def _describe(self, node: Node) -> Function:
        grammar, body = self.grammar, node.child("body") or node
        name = grammar.name(node)
        owners = [each for each in node.lineage() if each.type in grammar.owners]
        qualifiers = [part for each in reversed(owners) for part in grammar.name(each)]
        stop, (line, column) = grammar.first_stop(body), self.position(body)
        results = [each for result in node.children if result.field == "result" for each in result.named]
        modifiers = [each for each in node.children if each.type.endswith(("modifier", "modifiers"))]
        return Function(
            first=(name or [node])[-1].first,
            last=node.last,
            body=(line, column + 1 if body.child("{") else column),
            first_stop=self.position(stop) if stop else None,
            name=name[-1].text if name else "",
            owners=tuple(each.text for each in (*qualifiers, *name[:-1])),
            parameters=frozenset().union(*(Code.of(grammar, e).names for e in grammar.parameters(node))),
            named_results=frozenset(part.text for each in results for part in grammar.name(each)),
            is_async=bool(node.child("async")) or any("async" in each.text.split() for each in modifiers),
            is_generator=bool(node.child("*")),
            returns_nothing=grammar.returns_nothing(node),
            has_plain_result=grammar.has_plain_result(node),
            test_title=grammar.test_title(node),
            final_values=tuple(self._final_values(body)),
        )

    def position(self, node: Node) -> tuple[int, int]:
        before = self._source[self._starts[node.first - 1] : node.start].decode(errors="replace")
        return node.first, len(before.encode("utf-16-le")) // 2 + 1

    def _final_values(self, body: Node) -> Iterator[Code]:
        pending = [body]
        while pending:
            node = pending.pop()
            parts = node.named if node.type in self.grammar.returns else self.grammar.branches(node)
            # A debugger does not say which branch of one line has run.
            if parts is None or (len(parts) > 1 and node.first == node.last):
                yield Code.of(self.grammar, node)
            else:
                pending += parts
