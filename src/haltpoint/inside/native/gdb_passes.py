"""Recording passes in gdb, from a breakpoint's condition."""

from __future__ import annotations

import sys
from typing import Any

import gdb
from gdb.dap import evaluate, varref

from . import in_gdb, passes

passes.engine = sys.modules[__name__]
frame = gdb.selected_frame
_sites: list[passes.Site] = []


def _value(code: str) -> Any:
    with gdb.with_parameter("may-call-functions", False):  # An overloaded operator is a call.
        return gdb.parse_and_eval(code)


def holds(code: str, frame: Any) -> bool:
    return bool(_value(code))


def show(code: str, frame: Any) -> list[str]:
    kept = len(varref.all_variables)
    try:
        shown = evaluate.EvaluateResult(_value(code)).to_object()
    finally:
        del varref.all_variables[kept:]
    return [shown.get("type") or "", shown["result"]]


class _Pass(gdb.Function):  # type: ignore[misc]
    def invoke(self, index: Any) -> bool:
        return _sites[int(index)].stops(None)


_Pass("_haltpoint_pass")


def take_over(site: passes.Site) -> None:
    number = int(in_gdb._last_stop["bkptno"])
    point = next(each for each in gdb.breakpoints() if each.number == number)
    point.condition = f"$_haltpoint_pass({len(_sites)})"
    _sites.append(site)
