"""`trace_values`: sums up expressions each time that a line is about to run."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import stacks, syntax
from .imports import Rewriter
from .peeking import Unreadable, attribute
from .sites import Site, current_error, defines, module_name, rank
from .stacks import Data
from .summary import BATCH, Raised, Summary

_MAX_DEFAULTS = 10
_MAX_NAMESAKES = 12
_DEFINITIONS = {"function", "module", "type", "builtin_function_or_method", "method", "ABCMeta", "EnumType"}
_UNSET = Raised("unset")


class ValueSite(Site):
    read = staticmethod(attribute)

    def __init__(self, trace: ValueTrace, asked: Data, file: str, line: int, names: list[str]) -> None:
        self.trace, self.asked, self.names = trace, asked, names
        self.function = self.within = ""
        super().__init__(file, line)

    def reset(self) -> None:
        super().reset()
        self.summaries = [Summary(name) for name in self.names]
        for index, each in enumerate(self.summaries):
            setattr(self, f"add{index}", each.add)  # Touching `vars(self)` would slow every attribute.
        self.failures = self.entries = 0
        self.first_failure: Data | None = None
        self.due = 1
        self._errors: dict[tuple[int, type], Raised] = {}

    def sources(self) -> dict[str, str]:
        """By default attributes are read, and not evaluated, since a property is the program's code."""
        sources = {"EXPECT": self.trace.expect or "True"}
        for index, name in enumerate(self.names):
            root, *attributes = name.split(".")
            is_read = attributes and not self.trace.expressions
            sources[f"VALUE{index}"] = f"{self.key}.read({root}, *{attributes})" if is_read else name
        return sources

    @property
    def when(self) -> str | None:
        conditions = [f"({each}\n)" for each in (self.asked.get("condition"), self.trace.when) if each]
        return " and ".join(conditions) or None

    def statement(self, line: int) -> Any:
        body = ["SITE.hits += 1"]
        for index in range(len(self.names)):
            body += [f"try: SITE.add{index}(VALUE{index})", f"except Exception: SITE.failed({index})"]
        if self.trace.expect:
            body += ["try: None if EXPECT else SITE.broken()", "except Exception: SITE.broken(True)"]
        body.append("if SITE.hits >= SITE.due: SITE.digest()")
        return self.code(self.when, "\n".join(body), line, **self.sources())

    def expression(self, line: int) -> Any:
        """The same for a comprehension or a lambda, which hold no statements. It is always true."""
        values = "".join(f", lambda: VALUE{index}" for index in range(len(self.names)))
        text = f"SITE.lazily(lambda: WHEN, lambda: EXPECT{values})"
        return self.parse(text, line, WHEN=self.when or "True", **self.sources()).value

    def lazily(self, when: Callable[[], Any], expect: Callable[[], Any], *values: Callable[[], Any]) -> bool:
        if not self.begin():
            return True
        try:
            if when():
                self.hits += 1
                for index, value in enumerate(values):
                    try:
                        self.summaries[index].add(value())
                    except Exception:
                        self.failed(index)
                try:
                    None if expect() else self.broken()
                except Exception:
                    self.broken(True)
                if self.hits >= self.due:
                    self.digest()
        except Exception:
            self.when_failed()
        finally:
            self.end()
        return True

    def failed(self, index: int) -> None:
        error = sys.exc_info()[1]
        key = (index, type(error))
        if key not in self._errors:
            is_default = not self.trace.expressions and isinstance(error, (NameError, Unreadable))
            said = str(error) if isinstance(error, Unreadable) else _UNSET
            self._errors[key] = Raised(said if is_default else current_error())
        self.summaries[index].append(self._errors[key])

    def broken(self, has_raised: bool = False) -> None:
        self.failures += 1
        if self.failures == 1:
            error = {"error": current_error()} if has_raised else {}
            frame: FrameType = sys._getframe(1)
            self.first_failure = {"hit": self.hits, "frames": stacks.describe(stacks.live(frame), 4), **error}
            self.trace.on_news()

    def digest(self) -> None:
        for summary in self.summaries:
            summary.digest()
        if self.hits <= BATCH:  # What is not sent is lost if the program is killed.
            self.trace.on_news()
        self.due = self.hits + min(max(self.hits // 16, 1) if self.hits < 32 else self.hits, BATCH)

    def report(self) -> Data:
        values = [each.report() for each in self.summaries]
        if not self.trace.expressions:
            values = [each for each in values if _is_of_interest(each)]
        report = {
            "file": self.file,
            "line": self.line,
            "hits": self.hits,
            "passes": self.passes,
            "values": values,
        }
        extras = {
            "function": self.function,
            "within": self.within,
            "entries": self.entries,
            "failures": self.failures,
            "first_failure": self.first_failure,
            "when_errors": self.when_errors,
            "when_error": self.when_error,
        }
        return {**report, **{key: value for key, value in extras.items() if value}}


def _is_of_interest(summary: Data) -> bool:
    kinds = {each["name"] for each in summary["types"]}
    return not kinds <= _DEFINITIONS or (
        not kinds and summary.get("errors", {}).get("message", _UNSET) != _UNSET
    )


class ValueTrace(Rewriter):
    def __init__(self, question: Data, on_news: Callable[[], None]) -> None:
        self.expressions: list[str] = question["expressions"]
        self.when: str | None = question["when"]
        self.expect: str | None = question["expect"]
        self.on_news = on_news
        self._at: list[Data] = question["at"]
        self._names = {os.path.normcase(os.path.basename(each["file"])) for each in self._at if each["file"]}
        self._sites: dict[tuple[int, str, int], ValueSite] = {}

    def _is_in(self, asked: Data, path: str) -> bool:
        is_alike = os.path.normcase(os.path.basename(path)) in self._names or os.path.islink(path)
        return (
            bool(asked["file"])
            and is_alike
            and os.path.exists(path)
            and os.path.samefile(asked["file"], path)
        )

    def wants(self, path: str, code: CodeType | None) -> bool:
        return any(
            self._is_in(each, path) if each["file"] else defines(code, path, each["function"])
            for each in self._at
        )

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        # All the places are found first, since the code that goes in has the lines of its neighbours.
        insertions: list[Callable[[], None]] = []
        for index, asked in enumerate(self._at):
            if self._is_in(asked, path):
                insertions.append(self._at_line(index, tree, path, asked["line"]))
            elif not asked["file"]:
                found = syntax.functions(tree, module_name(module, path))
                insertions += [
                    self._at_start(index, path, *each)
                    for each in found
                    if syntax.is_named(each[0], asked["function"])
                ]
        for insert in insertions:
            insert()

    def _site(self, index: int, path: str, line: int, defaults: list[str]) -> ValueSite:
        key = (index, path, line)
        if key not in self._sites:
            names = self.expressions or list(dict.fromkeys(defaults))[:_MAX_DEFAULTS]
            self._sites[key] = ValueSite(self, self._at[index], path, line, names)
        return self._sites[key]

    def _at_start(self, index: int, path: str, name: str, function: Any) -> Callable[[], None]:
        parameters = [node for node in ast.walk(function.args) if isinstance(node, ast.arg)]
        site = self._site(index, path, function.lineno, [node.arg for node in parameters])
        site.function = name
        return lambda: function.body.insert(
            syntax.first_runnable(function.body), site.statement(function.lineno)
        )

    def _at_line(self, index: int, tree: ast.Module, path: str, line: int) -> Callable[[], None]:
        *outer, statement = [tree, *syntax.path_to(tree, line)]
        if isinstance(statement, syntax.FUNCTIONS) and syntax.span(statement)[1] < statement.body[0].lineno:
            return self._at_start(index, path, statement.name, statement)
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
        inner = self._inner_scope(index, nodes, line, statement)
        bound = set() if inner else {name for node in nodes for name in _binds(node)}
        on_line = [node for node in nodes if getattr(node, "lineno", 0) == line]
        site = self._site(
            index, path, line, [name for name in _names(on_line or nodes) if name.split(".")[0] not in bound]
        )
        block = next(block for block in syntax.blocks(outer[-1]) if statement in block)
        function = next((each for each in reversed(outer) if isinstance(each, syntax.FUNCTIONS)), None)

        def insert() -> None:
            if isinstance(inner, ast.Lambda):
                inner.body = ast.copy_location(
                    ast.BoolOp(ast.And(), [site.expression(line), inner.body]), inner.body
                )
            elif inner:
                is_filter = any(each.lineno == line != inner.lineno for each in inner.generators[-1].ifs)
                ifs = inner.generators[-1].ifs
                ifs.insert(0 if is_filter else len(ifs), site.expression(line))
            else:
                block.insert(max(block.index(statement), syntax.first_runnable(block)), site.statement(line))
                if isinstance(statement, syntax.LOOPS) and line <= statement.lineno:
                    _before_each_round(statement.body, lambda: site.statement(line))
                    statement.body.append(site.statement(line))
            if function:  # Its calls are counted, to say why a line was never reached.
                site.within = function.name
                count = site.parse("try: SITE.entries += 1\nexcept Exception: pass", function.lineno)
                function.body.insert(syntax.first_runnable(function.body), count)

        return insert

    def _inner_scope(self, index: int, nodes: list[Any], line: int, statement: Any) -> Any:
        """The comprehension or lambda whose own names are asked about, or that has the line to itself."""
        texts = filter(None, (*self.expressions, self.when, self.expect, self._at[index].get("condition")))
        trees = [ast.parse(text.strip(), mode="eval") for text in texts]
        asked = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
        asked -= {name for tree in trees for node in ast.walk(tree) for name in _binds(node)}
        scopes = [node for node in nodes if _binds(node) and node.lineno <= line <= node.end_lineno]
        return next((node for node in reversed(scopes) if asked & _binds(node) or node.lineno < line), None)

    def reset(self) -> None:
        for site in self._sites.values():
            site.reset()

    @property
    def progress(self) -> int:
        return sum(site.passes + site.entries for site in list(self._sites.values())) + len(self._sites)

    def report(self) -> Data:
        sites = []
        for index in range(len(self._at)):
            own = [site for key, site in list(self._sites.items()) if key[0] == index]
            best = min((rank(site.file) for site in own), default=0)
            sites += [{**site.report(), "index": index} for site in own if rank(site.file) == best][
                :_MAX_NAMESAKES
            ]
        return {"sites": sites}


def _binds(node: ast.AST) -> set[str]:
    """The names of a comprehension's or a lambda's own."""
    if isinstance(node, ast.Lambda):
        return {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    targets = [each.target for each in node.generators] if isinstance(node, syntax.COMPREHENSIONS) else []
    return {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}


def _names(nodes: list[Any]) -> list[str]:
    """Names, and attributes of names."""
    names = []
    for chain in syntax.used(nodes):
        parts: list[str] = []
        while not isinstance(chain, ast.Name):
            parts = [chain.attr, *parts] if isinstance(chain, ast.Attribute) else []
            chain = chain.value
        names.append(".".join([chain.id, *parts]))
    return names


def _before_each_round(block: list[Any], make: Callable[[], Any]) -> None:
    """A `continue` goes back to the loop's head as well."""
    for statement in list(block):
        if isinstance(statement, ast.Continue):
            block.insert(block.index(statement), make())
        elif isinstance(statement, syntax.LOOPS):
            _before_each_round(statement.orelse, make)
        elif not isinstance(statement, (*syntax.FUNCTIONS, ast.ClassDef)):
            for inner in syntax.blocks(statement):
                _before_each_round(inner, make)
