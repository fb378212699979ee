"""Turns the lines that ran into statements."""

from __future__ import annotations

import ast
import functools
from typing import Any, NamedTuple

from .. import syntax
from .watching import Steps

_DEFINITIONS = (*syntax.FUNCTIONS, ast.ClassDef)
_BRANCHES = ("If", "For", "AsyncFor", "While", "Match")
_INERT = ("Try", "TryStar", "Import", "ImportFrom", "Global", "Nonlocal", "Pass")


class Statement(NamedTuple):
    node: Any
    first: int
    last: int
    owners: tuple[Any, ...]
    """The classes and functions around it, the outermost first."""
    parent: int | None

    @property
    def function(self) -> str:
        return ".".join(each.name for each in self.owners) or "<module>"

    @property
    def acts(self) -> bool:
        """Whether it does anything that could be wrong."""
        is_text = isinstance(self.node, ast.Expr) and isinstance(self.node.value, ast.Constant)
        return not (is_text or isinstance(self.node, _DEFINITIONS) or type(self.node).__name__ in _INERT)


class Source:
    """A file's statements, by each of their lines."""

    def __init__(self, file: str) -> None:
        self.tree = syntax.tree_of(file)
        self.at: dict[int, Statement] = {}
        self._constants: dict[str, int] = {}
        if self.tree:
            self._read(self.tree, (), None)

    def _read(self, holder: Any, owners: tuple[Any, ...], parent: int | None) -> None:
        for node in (each for block in syntax.blocks(holder) for each in block):
            first, last = syntax.span(node)
            statement = Statement(node, first, last, owners, parent)
            for line in range(first, last + 1):
                if line not in self.at or not self.at[line].acts:
                    self.at[line] = statement
            if isinstance(node, _DEFINITIONS):
                self._read(node, (*owners, node), None)
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                if node.value and all(isinstance(each, ast.ClassDef) for each in owners):
                    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                    self._constants.update(dict.fromkeys(syntax.names_in(targets), first))
            else:
                self._read(node, owners, first if type(node).__name__ in _BRANCHES else parent)

    def constants_of(self, statement: Statement) -> list[int]:
        """The lines that set the module's and classes' variables which a statement names."""
        nodes = [
            each
            for each in syntax.header(statement.node)
            if isinstance(each, (ast.Name, ast.Attribute)) and isinstance(each.ctx, ast.Load)
        ]
        names = {each.id if isinstance(each, ast.Name) else each.attr for each in nodes}
        return sorted({self._constants[each] for each in names & self._constants.keys()} - {statement.first})

    def fold(self, steps: Steps) -> list[list[Any]]:
        """For each statement that ran: its line, its count, when it last ran, and what came next."""
        rows: dict[int, list[Any]] = {}
        for (before, after), (count, time) in list(steps.items()):
            origin, goal = self.at.get(before), self.at.get(after)
            if origin is goal:
                continue
            if goal and goal.acts:
                row = rows.setdefault(goal.first, [goal.first, 0, 0, []])
                row[1], row[2] = row[1] + count, max(row[2], time)
            if origin and origin.acts:
                row = rows.setdefault(origin.first, [origin.first, 0, 0, []])
                row[2] = max(row[2], time - 1)  # It ends after its callees have.
                row[3].append(goal.first if goal else 0)
        return list(rows.values())


source_of = functools.lru_cache(maxsize=None)(Source)
