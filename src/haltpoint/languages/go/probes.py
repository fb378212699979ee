"""Compiles a probe in before a traced line, through `-overlay`, so that a pass needs no stop.

The probe is an `if` whose body holds the line's first instruction, and so its breakpoint. The body runs
when the debugger must read the pass: before the probe is trusted, at the first failure of `expect`, and
for a value that is not plain. No line moves, and the probe neither allocates nor adds a variable.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.sources import source_lines
from haltpoint.inside.native.passes import COUNTED_PASSES
from haltpoint.languages.go import build
from haltpoint.languages.go.syntax import GRAMMARS
from haltpoint.languages.rules.values import Probe
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.tree import Node

_SIMPLE = re.compile(r"(assignment|inc|dec|expression|return|send|if)_statement|short_var_declaration")
_LITERAL = re.compile(r'\d+(\.(0|5|25|75))?|"[ !#-\[\]-~]*"|true|false|nil')  # Delve's 0.1 is exact.
_IMPORTS = '; import (HP_atomic "sync/atomic"; HP_strconv "strconv"; HP_sys "syscall"; HP_unsafe "unsafe")'
_HELPER = r"""
var HP_pid, HP_file, HP_failed int32
var HP_trusted, HP_stops, HP_false [SITES]int32

func HP_marked(flag *int32, name int) bool {
	if HP_atomic.LoadInt32(flag) != 0 { return true }
	pid := HP_sys.Getpid()
	HP_atomic.StoreInt32(&HP_pid, int32(pid))
	if HP_sys.Access(PATH+"."+HP_strconv.Itoa(pid)+"."+HP_strconv.Itoa(name), 0) != nil { return false }
	if HP_atomic.LoadInt32(&HP_file) == 0 {
		file, err := HP_sys.Open(PATH, HP_sys.O_WRONLY|HP_sys.O_APPEND|HP_sys.O_CLOEXEC, 0)
		if err != nil { return false }
		HP_atomic.StoreInt32(&HP_file, int32(file))
	}
	HP_atomic.StoreInt32(flag, 1)
	return true
}

func HP_set(value interface{}) bool {
	return (*[2]uintptr)(HP_unsafe.Pointer(&value))[1] != 0
}

func HP_plain(value interface{}) bool {
	var room [128]byte
	_, ok := HP_show(room[:0], value)
	return ok
}

func HP_show(row []byte, value interface{}) (_ []byte, ok bool) {
	defer func() { recover() }()
	switch v := value.(type) {
CASES
	case bool:
		row = HP_strconv.AppendBool(append(row, `,["bool","`...), v)
	case float64:
		if v-v != 0 || v != 0 && (v*v < 1e-8 || v*v >= 1e42) || v == 0 && 1/v < 0 { return row, false }
		row = HP_strconv.AppendFloat(append(row, `,["float64","`...), v, 'f', -1, 64)
	case string:
		if len(v) > 64 { return row, false }
		for i := 0; i < len(v); i++ {
			if v[i] < ' ' || v[i] > '~' || v[i] == '"' || v[i] == '\\' { return row, false }
		}
		row = append(append(append(row, `,["string","\"`...), v...), `\"`...)
	default:
		return row, false
	}
	return append(row, `"]`...), true
}

func HP_record(site int, when, expect bool, values ...interface{}) bool {
	var room [1024]byte
	row := HP_strconv.AppendInt(append(room[:0], '['), int64(site), 10)
	if !when {
		if HP_atomic.LoadInt32(&HP_false[site]) >= COUNTED { return true }
		row = append(row, ",false"...)
		if HP_atomic.AddInt32(&HP_false[site], 1) == COUNTED {
			row = append(HP_strconv.AppendInt(append(row, "]\n["...), int64(site), 10), ",null"...)
		}
	} else {
		if !expect && !HP_marked(&HP_failed, -1) { return false }
		row = HP_strconv.AppendBool(append(row, ",true,"...), expect)
		for _, each := range values {
			ok := false
			if row, ok = HP_show(row, each); !ok { return false }
		}
	}
	_, err := HP_sys.Write(int(HP_atomic.LoadInt32(&HP_file)), append(row, "]\n"...))
	return err == nil
}
"""
_CASES = "\n".join(
    f'\tcase {kind}{bits}:\n\t\trow = HP_strconv.Append{kind.title()}(append(row, `,["{kind}{bits}","`...), '
    f"{kind}64(v), 10)"
    for kind in ("int", "uint")
    for bits in ("", "8", "16", "32", "64")
)


class _NotForProbe(Exception):
    """The expression could have an effect, or another result than the debugger gives."""


def _guards(node: Node) -> list[str]:
    """Conditions under which an expression cannot panic. Some fail to compile for the wrong type."""
    parts, kind = node.named, node.type
    if kind == "identifier" or _LITERAL.fullmatch(node.text):
        return []
    if kind == "parenthesized_expression" or (kind == "unary_expression" and node.text[0] in "!-"):
        return _guards(parts[0])
    if kind == "selector_expression" and parts[0].type == "identifier":
        return [f"HP_unsafe.Offsetof({node.text}) >= 0", f"HP_set({parts[0].text})"]
    if kind == "index_expression" and parts[0].type == "identifier":
        held, index = parts[0].text, parts[1].text
        return [
            *_guards(parts[1]),
            f"HP_set({held}) && cap({held}) >= 0 && uint64({index}) < uint64(len({held}))",
        ]
    if kind == "call_expression" and parts[0].text == "len" and len(parts[1].named) == 1:
        return _guards(parts[1].named[0])
    if kind == "binary_expression" and len(parts) == 2:
        operator, inner = node.text_of("operator"), [*_guards(parts[0]), *_guards(parts[1])]
        sides = [each.text for each in parts if not _LITERAL.fullmatch(each.text)]
        if operator in ("&&", "||") or "nil" in (each.text for each in parts):
            return inner
        if operator in ("==", "!=", "<", "<=", ">", ">="):
            return [*inner, *(f"HP_plain({each})" for each in sides)]
        if operator in ("+", "-", "*", "&", "|") or (operator in "/%" and parts[1].type == "int_literal"):
            return [*inner, *(f"HP_plain(({each})|0)" for each in sides)]  # Delve does not round floats.
    raise _NotForProbe


def _parsed(code: str) -> Node:
    root = Outline(GRAMMARS[0], ["package p", f"var _ = {code}"]).root
    found = next(
        (each.named[0] for each in root.walk() if each.type == "expression_list" and each.named), None
    )
    if found is None or found.text != code.strip() or re.search(r"//|/\*|\n", code):
        raise _NotForProbe
    return found


def _statement(root: Node, line: int) -> Node:
    """The one statement on a line, if its first instruction is the line's."""
    source = root.source
    start = sum(len(each) + 1 for each in source.split(b"\n")[: line - 1])
    text = source[start:].split(b"\n", 1)[0]
    first, end = start + len(text) - len(text.lstrip()), start + len(text)
    for holder in root.walk():
        for each in holder.named if holder.type in ("block", "statement_list") else ():
            if each.start == first and _SIMPLE.fullmatch(each.type) and not re.search(rb"\bfunc\b", text):
                body = each.child("consequence")
                rest = source[body.start + 1 if body else each.start + len(each.text.encode()) : end]
                is_one_line = body.start < end if body else "\n" not in each.text
                if is_one_line and re.fullmatch(rb"\s*(//.*)?", rest):
                    return each
    raise _NotForProbe


def _probe(root: Node, probe: Probe, far: int) -> tuple[int, str]:
    """Where it goes, and its text. Its own instructions have the line `far`, which is past the file's end."""
    statement = _statement(root, probe.line)
    codes = [probe.when or "true", probe.expect or "true", *probe.expressions]
    guards = [guard for code in codes for guard in _guards(_parsed(code))]
    declared = re.findall(r"\w+", statement.text.split("\n")[0].rpartition(":=")[0])
    if set(declared) & set(re.findall(r"\w+", " ".join(codes))):
        raise _NotForProbe
    number = probe.number
    tests = [
        f"HP_marked(&HP_trusted[{number}], {number})",
        *guards,
        f"HP_record({number}, {', '.join(codes)})",
    ]
    here, away = f"/*line :{probe.line}:1*/", f"/*line :{far}:1*/"
    return statement.start, f"{away}if !({' && '.join(tests)}) {{ {here}HP_stops[{number}]++{away} }}; {here}"


def write_probes(probes: Sequence[Probe], rows: Path) -> dict[int, str]:
    """Leaves an overlay beside `rows`, for the build. See `ValueRules.compile_probes`."""
    replaced, checks = dict[str, str](), dict[int, str]()
    for index, file in enumerate(dict.fromkeys(each.file for each in probes)):
        root, prefix = Outline(GRAMMARS[0], source_lines(file)).root, f"haltpoint{index}_"
        clause = next((each for each in root.named if each.type == "package_clause"), None)
        if clause is None or re.search(rb'(//|/\*)line |"C"|//go:nosplit|HP_', root.source):
            continue
        source, added = root.source, {clause.start + len(clause.text.encode()): _IMPORTS}
        for each in (each for each in probes if each.file == file and "HP_" not in str(each)):
            try:
                offset, text = _probe(root, each, source.count(b"\n") + 2)
            except _NotForProbe:
                continue
            added[offset] = text
            # A stop before the body has ever run shows that the breakpoint is in it.
            checks[each.number] = f"{prefix}pid * (1 - 2*{prefix}stops[{each.number}])"
        if len(added) > 1:
            for offset, text in sorted(added.items(), reverse=True):
                source = source[:offset] + text.replace("HP_", prefix).encode() + source[offset:]
            helper = _HELPER.replace("CASES", _CASES).replace("HP_", prefix)
            helper = helper.replace("SITES", str(max(checks) + 1)).replace("COUNTED", str(COUNTED_PASSES))
            helper = helper.replace("PATH", json.dumps(str(rows), ensure_ascii=False))
            (copy := rows.with_name(f"probed{index}.go")).write_bytes(source + b"\n" + helper.encode())
            replaced[os.path.realpath(file)] = str(copy)
    if replaced:
        rows.with_name(build.PROBES).write_text(json.dumps({"Replace": replaced}), encoding="utf-8")
    return checks
