"""Runs one row of a table test that has no subtests. The build reads an amended copy, through `-overlay`."""

import dataclasses
import json
import re
from pathlib import Path

from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.coverage import Rows, Tables
from haltpoint.languages.go import build
from haltpoint.languages.go.syntax import GRAMMARS
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.tree import Node

_VARIABLE = "_HALTPOINT_ROW"
_TESTER = re.compile(r"\(([^\W_]\w*) \*testing\.T\)")
_RECOVER = ' defer func() {{ if thrown := recover(); thrown != nil {{ {}.Error("panic:", thrown) }} }}();'
# A map has another order in each run, so its rows have no numbers.
_HELPER = f"""
import (
	haltpointFmt "fmt"
	haltpointOS "os"
	haltpointReflect "reflect"
)

var haltpointRow int

func haltpointSkips(t interface{{ Failed() bool }}, table interface{{}}) bool {{
	kind := haltpointReflect.ValueOf(table).Kind()
	if kind != haltpointReflect.Slice && kind != haltpointReflect.Array {{
		return false
	}}
	haltpointRow++
	wanted := haltpointOS.Getenv("{_VARIABLE}")
	if wanted == "" {{
		haltpointFmt.Println("haltpoint row", t.Failed())
	}}
	return wanted != "" && wanted != haltpointFmt.Sprint(haltpointRow)
}}
"""


class GoTables(Tables):
    def divisible(
        self, target: Launch, file: str, test: str, folder: Path, survives: bool = False
    ) -> Launch | None:
        code, flags = Outline(GRAMMARS[0], source_lines(file)), build.own_flags(target)
        function = next((each for each in code.root.named if each.text_of("name") == test), None)
        if function is None or any(each.startswith("-overlay") for each in flags):
            return None
        tester = next(
            (each.text for each in function.walk() if each.type == "identifier" and each.text != test), ""
        )
        source, added = code.root.source, dict[int, str]()
        for each in (function, *function.walk()) if survives else ():
            if (body := each.child("body")) and (own := _TESTER.fullmatch(each.text_of("parameters"))):
                added[body.start + 1] = _RECOVER.format(own[1])
        for loop in (e for e in function.walk(_may_hold_table) if e.type == "for_statement"):
            body, table = loop.child("body"), _table(loop)
            if (
                body
                and table
                and any(each.text == tester for each in body.walk() if each.type == "identifier")
            ):
                added[body.start + 1] = f" if haltpointSkips({tester}, {table}) {{ continue }};"
        if not added:
            return None
        for offset, text in sorted(added.items(), reverse=True):
            source = source[:offset] + text.encode() + source[offset:]
        copy, helper, overlay = (folder / name for name in ("rows.go", "helper.go", "overlay.json"))
        copy.write_bytes(source)
        helper.write_text(f"package {code.package()}\n{_HELPER}", encoding="utf-8")
        real = Path(file).parent.resolve()
        replaced = {str(real / Path(file).name): str(copy), str(real / "haltpoint_rows_test.go"): str(helper)}
        overlay.write_text(json.dumps({"Replace": replaced}), encoding="utf-8")
        amended = {**target.adapter_args, "buildFlags": [*flags, f"-overlay={overlay}"]}
        return dataclasses.replace(target, adapter_args=amended)

    def variables(self, row: int) -> dict[str, str]:
        return {_VARIABLE: str(row)}

    def rows(self, output: str) -> Rows:
        had_failed = re.findall(r"haltpoint row (true|false)", output)
        return Rows(len(had_failed), had_failed.count("false"))

    def complaints(self, output: str) -> set[str]:
        return set(re.findall(r"(?m)^ +\S+\.go:\d+: .*", output))


def _may_hold_table(node: Node) -> bool:
    return node.type not in ("for_statement", "func_literal")


def _table(loop: Node) -> str | None:
    """An expression of the same kind as what a loop ranges over, which is safe to evaluate again."""
    clause = loop.child("range_clause")
    table = clause.child("right") if clause else None
    if table and table.type == "composite_literal" and table.text.startswith("["):
        return "[]int{}"
    return table.text if table and table.type == "identifier" else None
