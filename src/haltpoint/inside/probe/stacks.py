"""Describes stacks for the server: the frames worth showing, each with the values that its statement uses."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from types import FrameType
from typing import Any

from .. import bulk, frames
from ..folding import fold
from ..forms import label
from ..preview import preview
from . import comprehensions, syntax
from .peeking import values_of

Place = tuple[FrameType, int]
"""A frame and its line, which in a traceback is not `f_lineno`."""
Data = dict[str, Any]
"""A part of a JSON message for the server."""

_TOP_VALUES, _OTHER_VALUES = 14, 6
_TOP_CHARS, _OTHER_CHARS = 110, 70


def live(frame: FrameType | None) -> list[Place]:
    """The visible part of a running stack, from `frame` outwards."""
    return visible([(each, each.f_lineno) for each in frames.callers(frame)])


def visible(places: Sequence[Place]) -> list[Place]:
    """The places without those of the probe, of the import system and of test runners."""

    def is_hidden(frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        is_loader = file.startswith(("<frozen importlib", "<frozen runpy")) or file.endswith("runpy.py")
        return is_loader or frames.is_ours(file) or frames.is_test_runner(frame)

    return [(frame, line or frame.f_code.co_firstlineno) for frame, line in places if not is_hidden(frame)]


def name_of(frame: FrameType) -> str:
    return str(getattr(frame.f_code, "co_qualname", frame.f_code.co_name)).rpartition("<locals>.")[2]


def named(place: Place) -> Data:
    return {"name": name_of(place[0]), "file": place[0].f_code.co_filename, "line": place[1]}


def statement_at(place: Place) -> Any:
    """The statement on a place's line, or None. Statements joined by semicolons count as one."""
    tree, line = syntax.tree_of(place[0].f_code.co_filename), place[1]
    *outer, statement = [tree, *syntax.path_to(tree, line)]
    if not outer:
        return None
    joined = [each for block in syntax.blocks(outer[-1]) for each in block if each.lineno == line]
    if len(joined) < 2:
        return statement
    return ast.copy_location(ast.Expr(ast.Tuple(joined, ast.Load())), statement)


def scopes_of(frame: FrameType, error: BaseException | None = None) -> tuple[dict[str, Any], ...]:
    return {**frames.read_locals(frame), **frames.deleted_except_variable(frame, error)}, frame.f_globals


def describe(
    places: Sequence[Place], limit: int = 7, error: BaseException | None = None, brief: bool = False
) -> list[Data]:
    """About `limit` of the frames, the innermost first. Unless `brief`, one shows all its locals."""
    lines = [(frame.f_code, line) for frame, line in places]
    entries = fold(lines, lambda each: each, lambda each: frames.is_library(each[0].co_filename), 3, limit)
    main = next((index for index, _, _ in entries if not frames.is_standard(lines[index][0].co_filename)), 0)
    described = []
    shown: dict[str, object] = {}
    for index, folded, kind in entries:
        place = places[index]
        frame = named(place)
        if index in (0, main) or kind.startswith("recursive") or not frames.is_standard(frame["file"]):
            frame.update(_lines_and_values(place, index == main and not brief, shown, error))
        described.append({**frame, "folded": folded, "folded_kind": kind} if folded else frame)
    return described


def _named_fields(place: Place) -> dict[str, list[str]]:
    """By variable: its attributes that the place's function names, the nearest to the line first."""
    line = place[1]
    path = syntax.path_to(syntax.tree_of(place[0].f_code.co_filename), line)
    functions = [each for each in path if isinstance(each, syntax.FUNCTIONS)]
    nodes = [node for each in (functions or path)[-1:] for node in syntax.walk(each)]
    fields: dict[str, list[str]] = {}
    uses = [each for each in nodes if isinstance(each, ast.Attribute)]
    for use in sorted(uses, key=lambda each: abs(each.lineno - line)):
        holder: Any = use.value
        names: list[str] = []
        while isinstance(holder, ast.Attribute):
            names.insert(0, holder.attr)
            holder = holder.value
        if isinstance(holder, ast.Name):
            fields.setdefault(".".join([holder.id, *names]), []).append(use.attr)
    return fields


def _lines_and_values(
    place: Place, is_main: bool, shown: dict[str, object], error: BaseException | None
) -> Data:
    frame, line = place
    statement, scopes = statement_at(place), scopes_of(frame, error)
    own = comprehensions.variables(frame, error)
    found: dict[str, object] = {name: label(text) for name, text in own.items()}
    detail: Data = {}
    if statement:
        detail["first_line"], detail["last_line"] = syntax.span(statement)
        if not is_main and detail["last_line"] - detail["first_line"] > 2:
            detail["first_line"] = detail["last_line"] = line
        # Outside the comprehension, its names mean something else.
        chains = syntax.used(list(syntax.header(statement)))
        chains = [each for each in chains if not own.keys() & syntax.names_in(syntax.walk(each))]
        found.update(values_of(chains, scopes))
    if is_main or (statement is None and frames.read_locals(frame) is not frame.f_globals):
        others = frames.shown_variables(scopes[0], is_module=True)
        found.update(pair for pair in others if pair[0] not in found)
    fresh = [(name, value) for name, value in found.items() if name not in shown or shown[name] is not value]
    count, chars = (_TOP_VALUES, _TOP_CHARS) if is_main else (_OTHER_VALUES, _OTHER_CHARS)
    shown.update(fresh[:count])
    fields = _named_fields(place)
    detail["locals"] = [
        {
            "name": name,
            "value": own.get(name) or preview(value, bulk.room(value, chars), name, fields.get(name, ())),
        }
        for name, value in fresh[:count]
    ]
    if len(fresh) > count:
        detail["locals"].append({"name": "…", "value": f"{len(fresh) - count} more"})
    return detail
