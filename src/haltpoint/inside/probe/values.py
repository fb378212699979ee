"""`trace_values`: sums up expressions each time that a line is about to run."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .. import interruptions
from . import comparisons, stacks, syntax
from .captured import ASKED_LIMIT, LIMIT
from .imports import problems
from .peeking import Unreadable, attribute
from .sites import Site, Trace, current_error, defines, functions_named, most_likely_meant
from .stacks import Data
from .summary import BATCH, Raised, Summary

_MAX_DEFAULTS = 10
_MAX_SAME_NAMED = 12
_DEFINITIONS = {"function", "module", "type", "builtin_function_or_method", "method", "ABCMeta", "EnumType"}
_UNSET = Raised("unset")


class Location(NamedTuple):
    """A place that is asked about: a line of a file, or else a function."""

    number: int  # its index in the question
    file: str | None
    line: int
    function: str
    condition: str | None


class ValueSite(Site):
    read = staticmethod(attribute)

    def __init__(self, trace: ValueTrace, asked: Location, file: str, line: int, names: list[str]) -> None:
        self.trace, self.asked, self.names = trace, asked, names
        self.function = self.within = ""
        super().__init__(file, line)

    def reset(self) -> None:
        super().reset()
        limit = ASKED_LIMIT if self.trace.expressions else LIMIT
        self.summaries = [Summary(name, limit) for name in self.names]
        for index, each in enumerate(self.summaries):
            setattr(self, f"add{index}", each.add)  # Touching `vars(self)` would slow every attribute.
        self.failures = self.entries = 0
        self.first_failure: Data | None = None
        self.next_digest = 1
        self._errors: dict[tuple[int, type], Raised] = {}

    @property
    def progress(self) -> int:
        return self.passes + self.entries

    def sources(self) -> dict[str, str]:
        """The source for each placeholder. Default names are peeked at, so that no property runs."""
        sources = {"EXPECT": self.trace.expect or "True"}
        for index, name in enumerate(self.names):
            root, *attributes = name.split(".")
            is_read = attributes and not self.trace.expressions
            sources[f"VALUE{index}"] = f"{self.key}.read({root}, *{attributes})" if is_read else name
        return sources

    @property
    def when(self) -> str | None:
        conditions = [f"({each}\n)" for each in (self.asked.condition, self.trace.when) if each]
        return " and ".join(conditions) or None

    def statement(self, line: int) -> Any:
        """The statement to insert. It does what `hit` does, but inline, which is faster."""
        body = ["SITE.hits += 1"]
        for index in range(len(self.names)):
            body += [f"try: SITE.add{index}(VALUE{index})", f"except Exception: SITE.value_failed({index})"]
        if self.trace.expect:
            body.append("try: None if EXPECT else SITE.expect_failed()")
            body.append("except Exception: SITE.expect_failed(True)")
        body.append("if SITE.hits >= SITE.next_digest: SITE.digest()")
        return self.guarded(self.when, "\n".join(body), line, **self.sources())

    def expression(self, line: int) -> Any:
        """The expression to insert in a comprehension or lambda, which hold no statements. It is true."""
        values = "".join(f", lambda: VALUE{index}" for index in range(len(self.names)))
        text = f"SITE.hit(lambda: WHEN, lambda: EXPECT{values})"
        return self.parse(text, line, WHEN=self.when or "True", **self.sources()).value

    def hit(self, when: Callable[[], Any], expect: Callable[[], Any], *values: Callable[[], Any]) -> bool:
        if not self.begin():
            return True
        try:
            if when():
                self.hits += 1
                for index, value in enumerate(values):
                    try:
                        self.summaries[index].add(value())
                    except Exception:
                        self.value_failed(index)
                try:
                    None if expect() else self.expect_failed()
                except Exception:
                    self.expect_failed(True)
                if self.hits >= self.next_digest:
                    self.digest()
        except Exception:
            self.when_failed()
        finally:
            self.end()
        return True

    def value_failed(self, index: int) -> None:
        interruptions.pass_on()
        error = sys.exc_info()[1]
        key = (index, type(error))
        if key not in self._errors:
            is_default = not self.trace.expressions and isinstance(error, (NameError, Unreadable))
            message = str(error) if isinstance(error, Unreadable) else _UNSET
            self._errors[key] = Raised(message if is_default else current_error())
        self.summaries[index].append(self._errors[key])

    def expect_failed(self, has_raised: bool = False) -> None:
        if has_raised:
            interruptions.pass_on()
        self.failures += 1
        if self.failures == 1:
            error = {"error": current_error()} if has_raised else {}
            frame: FrameType = sys._getframe(1)
            places = stacks.live(frame)
            described = stacks.describe(places, 4)
            if described and self.trace.expect and not has_raised:
                test = ast.parse(self.trace.expect.strip(), mode="eval").body
                described[0]["difference"] = comparisons.of_condition(test, places[0])
            self.first_failure = {"hit": self.hits, "frames": described, **error}
            self.trace.send_now()

    def digest(self) -> None:
        for summary in self.summaries:
            summary.digest()
        if self.hits <= BATCH:  # What is not sent is lost if the program is killed.
            self.trace.send_now()
        self.next_digest = self.hits + min(max(self.hits // 16, 1) if self.hits < 32 else self.hits, BATCH)

    def report(self) -> Data:
        values = [each.report() for each in self.summaries]
        if not self.trace.expressions:
            values = [each for each in values if _is_of_interest(each)]
        report = {"file": self.file, "line": self.line, "hits": self.hits, "passes": self.passes}
        extras = {
            "function": self.function,
            "within": self.within,
            "entries": self.entries,
            "failures": self.failures,
            "first_failure": self.first_failure,
            "when_errors": self.when_errors,
            "when_error": self.when_error,
        }
        present = {key: value for key, value in extras.items() if value}
        return {**report, "values": values, **present, "index": self.asked.number}


def _is_of_interest(summary: Data) -> bool:
    kinds = {each["name"] for each in summary["types"]}
    error = summary.get("errors", {}).get("message", _UNSET)
    return not kinds <= _DEFINITIONS if kinds else error != _UNSET


class ValueTrace(Trace[ValueSite]):
    def __init__(self, question: Data, send_now: Callable[[], None]) -> None:
        super().__init__(question["when"], send_now)
        self.expressions: list[str] = question["expressions"]
        self.expect: str | None = question["expect"]
        self._at = [
            Location(number, each["file"], each["line"], each["function"], each.get("condition"))
            for number, each in enumerate(question["at"])
        ]
        self._file_names = {os.path.normcase(os.path.basename(each.file)) for each in self._at if each.file}

    def _is_same_file(self, file: str, path: str) -> bool:
        may_be = os.path.normcase(os.path.basename(path)) in self._file_names or os.path.islink(path)
        return may_be and os.path.exists(path) and (os.path.samefile(file, path) or _is_copy(file, path))

    def wants(self, path: str, code: CodeType | None) -> bool:
        return any(
            self._is_same_file(each.file, path) if each.file else defines(code, path, each.function)
            for each in self._at
        )

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        # All the places are found first, since inserted code has the line numbers of its neighbours.
        insertions: list[Callable[[], None]] = []
        for asked in self._at:
            if not asked.file:
                found = functions_named(asked.function, tree, path, module)
                insertions += [self._at_start(asked, path, *each) for each in found]
            elif self._is_same_file(asked.file, path):
                insertions.append(self._at_line(asked, tree, path, asked.line))
        for insert in insertions:
            insert()

    def _site(self, asked: Location, path: str, line: int, defaults: list[str]) -> ValueSite:
        key = (asked.number, path, line)
        if key not in self.sites:
            names = self.expressions or list(dict.fromkeys(defaults))[:_MAX_DEFAULTS]
            self.sites[key] = ValueSite(self, asked, path, line, names)
        return self.sites[key]

    def _at_start(self, asked: Location, path: str, name: str, function: Any) -> Callable[[], None]:
        site = self._site(asked, path, function.lineno, syntax.parameters(function))
        site.function = name
        return lambda: syntax.insert_first(function, site.statement(function.lineno))

    def _at_line(self, asked: Location, tree: ast.Module, path: str, line: int) -> Callable[[], None]:
        """A function that inserts the site for a line."""
        *outer, statement = [tree, *syntax.path_to(tree, line)]
        if isinstance(statement, syntax.FUNCTIONS) and syntax.span(statement)[1] < statement.body[0].lineno:
            return self._at_start(asked, path, statement.name, statement)
        # From `else:`, `except:` or a function of one line, go on to the statement under it.
        while (
            statement is tree or isinstance(statement, syntax.FUNCTIONS) or line > syntax.span(statement)[1]
        ):
            later = [each for block in syntax.blocks(statement) for each in block if each.end_lineno >= line]
            if not later:
                return lambda: None
            outer.append(statement)
            statement = min(later, key=lambda each: each.lineno)
            line = max(line, statement.lineno)
        nodes = list(syntax.header(statement))
        inner = self._inner_scope(asked, nodes, line)
        bound = set() if inner else {name for node in nodes for name in _own_names(node)}
        on_line = [node for node in nodes if getattr(node, "lineno", 0) == line]
        defaults = [name for name in _names(on_line or nodes) if name.split(".")[0] not in bound]
        site = self._site(asked, path, line, defaults)
        block = next(block for block in syntax.blocks(outer[-1]) if statement in block)
        function = next((each for each in reversed(outer) if isinstance(each, syntax.FUNCTIONS)), None)

        def insert() -> None:
            if isinstance(inner, ast.Lambda):
                traced = ast.BoolOp(ast.And(), [site.expression(line), inner.body])
                inner.body = ast.copy_location(traced, inner.body)
            elif inner:
                is_filter = any(each.lineno == line != inner.lineno for each in inner.generators[-1].ifs)
                ifs = inner.generators[-1].ifs
                ifs.insert(0 if is_filter else len(ifs), site.expression(line))
            else:
                block.insert(max(block.index(statement), syntax.first_runnable(block)), site.statement(line))
                if isinstance(statement, syntax.LOOPS) and line <= statement.lineno:
                    _before_each_continue(statement.body, lambda: site.statement(line))
                    statement.body.append(site.statement(line))
            if function:  # Its calls are counted, to say why a line was never reached.
                site.within = function.name
                count = site.parse("try: SITE.entries += 1\nexcept Exception: pass", function.lineno)
                syntax.insert_first(function, count)

        return insert

    def _inner_scope(self, asked: Location, nodes: list[Any], line: int) -> Any:
        """The comprehension or lambda whose own names are asked about, or that has the line to itself."""
        texts = filter(None, (*self.expressions, self.when, self.expect, asked.condition))
        parts = [node for text in texts for node in syntax.walk(ast.parse(text.strip(), mode="eval"))]
        wanted = syntax.names_in(parts).difference(*map(_own_names, parts))
        scopes = [node for node in nodes if _own_names(node) and node.lineno <= line <= node.end_lineno]
        return next((node for node in scopes[::-1] if wanted & _own_names(node) or node.lineno < line), None)

    def report(self) -> Data:
        shown = []
        for asked in self._at:
            found = [site for site in list(self.sites.values()) if site.asked is asked]
            shown += most_likely_meant(found)[:_MAX_SAME_NAMED]
        return {"sites": [site.report() for site in shown]}


def _is_copy(file: str, path: str) -> bool:
    """Whether `path` is the project's file as it was installed, as tox does by default."""
    _, is_installed, within = path.rpartition(f"-packages{os.sep}")
    if not (is_installed and file.endswith(os.sep + within)):
        return False
    with open(file, "rb") as own, open(path, "rb") as copy:
        is_same = own.read() == copy.read()
    told = "It was traced." if is_same else "It differs, and so was not traced: install the project again."
    if (problem := f"The program loads an installed copy, {path}. {told}") not in problems:
        problems.append(problem)
    return is_same


def _own_names(node: ast.AST) -> set[str]:
    """The names that a comprehension or a lambda binds."""
    if isinstance(node, ast.Lambda):
        return set(syntax.parameters(node))
    targets = [each.target for each in node.generators] if isinstance(node, syntax.COMPREHENSIONS) else []
    return syntax.names_in(each for target in targets for each in syntax.walk(target))


def _names(nodes: list[Any]) -> list[str]:
    """The names and dotted names that the nodes use, cut before any index."""
    names = []
    for chain in syntax.used(nodes):
        parts: list[str] = []
        while not isinstance(chain, ast.Name):
            parts = [chain.attr, *parts] if isinstance(chain, ast.Attribute) else []
            chain = chain.value
        names.append(".".join([chain.id, *parts]))
    return names


def _before_each_continue(block: list[Any], make: Callable[[], Any]) -> None:
    """Inserts a statement before each `continue` of a loop, since that goes back to its head too."""
    for statement in list(block):
        if isinstance(statement, ast.Continue):
            block.insert(block.index(statement), make())
        elif isinstance(statement, syntax.LOOPS):
            _before_each_continue(statement.orelse, make)
        elif not isinstance(statement, (*syntax.FUNCTIONS, ast.ClassDef)):
            for inner in syntax.blocks(statement):
                _before_each_continue(inner, make)
