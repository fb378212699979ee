"""How each parser's time grows from a usual size to ten times that, and what a refusal costs."""

import gc
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

from _report import Report, Row

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from haltpoint.bridges.cdb import quoting
from haltpoint.core import conditions, jsonc, locations, transport
from haltpoint.dap.framing import encode
from haltpoint.inside import masking
from haltpoint.machine import addresses
from tests.fuzz import limits, readers
from tests.fuzz.limits import of_entry, of_expression, of_file, of_text

MOST_GROWTH = 15
"""Linear is 10, and quadratic is 100."""
MOST_REFUSAL_MS, MOST_REFUSAL_MB = 1500, 200
_SAMPLE_SECONDS = 0.02

Sized = Callable[[Path, int], limits.Attempt]
"""Prepares an input of some size in a folder."""


def _toured(make: Callable[[int], str]) -> Sized:
    return lambda folder, n: partial(readers.tour, readers.recording(folder / "saved", make(n)))


def _with_inputs(n: int) -> dict[str, object]:
    inputs = [{"id": f"i{each}", "default": "a", "options": ["a", "b"]} for each in range(n)]
    return {"entry": {"args": [f"${{input:i{each}}}" for each in range(n)]}, "inputs": inputs}


def _with_settings(n: int) -> dict[str, object]:
    settings = {f"a{each}": {"b": "c"} for each in range(n)}
    return {"entry": {"args": [f"${{config:a{each}.b}}" for each in range(n)]}, "settings": settings}


def _counting(n: int) -> str:
    return "\n".join(f"=1 x {each}\n@1 {each % 9 + 1} 1 1 0 l" for each in range(n))


def _recursion(n: int) -> str:
    calls = (f"F{each + 2} 1 {each + 1 if each else 0} 1\n={each + 2} x {each}" for each in range(n))
    return "\n".join([*calls, f"F1 1 {n + 1} 1"])


def _wide(n: int) -> str:
    return f'=1 x ["#",1,"dict"]\n#1 ["dict","dict",{list(range(n))},{[0] * n}]'


_json = partial(jsonc.parse, source="a.json")
_connection = partial(transport.Transport.parse, kind="user")
_VARIABLE = {"name": "total", "value": "[1, 2, 3]", "type": "list", "variablesReference": 7}
_ENTRY = '// The app\n{"name": "App", "type": "debugpy", "program": "${file}", "args": ["-v", "a"],},\n'
_FRAME = "01 000000d1`0012f000 00007ff6`00001200     shop!Cart::add+0x10 [C:\\src\\shop.cpp @ 12]\n"
_LOG = "GET /cart?id=7 200 in 3 ms, user=ada api_key='abc' total=[1, 2, 3]\n"


def _message(text: str) -> object:
    return list(conditions.message_parts(text))


def _nearest_line(n: int) -> limits.Attempt:
    lines = [f"    table[{each}] = lookup(first_column, second_column, {each * 7919})" for each in range(n)]
    return partial(locations.find_text, lines, "table[x] = lookup(first_column, second_colum, y)", "a.py")


# For each parser: an ordinary input and then its worst cases, each with its usual size.
GROWTH = {
    "DAP framing": [
        ("messages", 100, of_text(readers.stream, lambda n: encode({"variables": [_VARIABLE] * 10}) * n)),
        ("bytewise", 20, of_text(partial(readers.stream, step=1), lambda n: encode({"a": [_VARIABLE] * n}))),
        ("false headers", 5000, of_text(readers.stream, lambda n: b"content-lengt" * n)),
        ("brackets", 10_000, of_text(readers.stream, lambda n: limits.framed("[" + "[[]]," * n + "0]"))),
    ],
    "JSONC": [
        ("entries", 30, of_text(_json, lambda n: f"[{_ENTRY * n}]")),
        ("an open comment", 5000, of_text(_json, lambda n: "/* " * n)),
        ("backslashes", 5000, of_text(_json, lambda n: '"' + "\\U\\\\" * n + '"')),
    ],
    "Variables": [
        ("arguments", 100, of_entry(lambda n: {"entry": {"args": ["${workspaceFolder}/a"] * n}})),
        ("open braces", 2000, of_entry(lambda n: {"entry": {"args": "${a" * n}})),
        ("inputs", 300, of_entry(_with_inputs)),
        ("settings", 300, of_entry(_with_settings)),
    ],
    "Tasks": [
        ("dependencies", 5, of_entry(limits.task_fan)),
        ("the most dependencies", 50, of_entry(limits.task_fan)),
    ],
    "envFile": [
        ("lines", 100, of_file(readers.env_file, lambda n: 'export A="a ${HOME}" # b\n' * n)),
        ("open quotes", 1000, of_file(readers.env_file, lambda n: 'A="a\\"\n' * n)),
        ("open braces", 5000, of_file(readers.env_file, lambda n: "A=" + "${A:-" * n)),
    ],
    "Locations": [
        ("a condition", 10, of_text(locations.parse_location, lambda n: "src/a.py:12 if a" + " or b" * n)),
        ("slashes and spaces", 130, of_text(locations.parse_location, lambda n: "a:" + "/  " * n + "a")),
        ("colons", 130, of_text(locations.parse_location, lambda n: "a: " * n)),
        ("a near miss among like lines", 500, lambda folder, n: _nearest_line(n)),
    ],
    "Log messages and hit conditions": [
        ("a message", 5, of_text(_message, lambda n: "a={a} " * n)),
        ("open braces", 400, of_text(_message, lambda n: "{" * n)),
        ("spaces", 9, of_text(conditions.HitCondition.parse, lambda n: "%" + " " * n + "x")),
    ],
    "Addresses": [
        ("a symbol", 10, of_text(addresses.parse_address, lambda n: f"app!{'a' * n}+0x10")),
        ("offsets", 49, of_text(addresses.parse_address, lambda n: "a" + "+1" * n)),
        ("spaces", 99, of_text(addresses.parse_address, lambda n: "a" + " " * n + "b")),
        ("dots in a module", 200, of_text(partial(addresses.is_module, wanted="a"), lambda n: "." * n)),
        ("a host", 14, of_text(locations.parse_address, lambda n: "a." * n + "b:1")),
        ("a connection string", 48, of_text(_connection, lambda n: "tcp:a=b" + " " * n + "c")),
    ],
    "Recordings": [
        ("moments", 1000, _toured(_counting)),
        ("a deep stack", 1000, _toured(_recursion)),
        ("a wide object", 100, _toured(_wide)),
        ("a long line", 100_000, _toured(lambda n: '=1 x "' + "a" * n + '"')),
        ("a chain of objects", 500, _toured(limits.linked)),
    ],
    "Expressions on a recording": [
        ("a comprehension", 500, of_expression(lambda n: f"sum([y * x for y in range({n})])")),
        ("nested `or`", 9, of_expression(lambda n: "(" * n + "x" + " or 0)" * n)),
        ("nested `len`", 4, of_expression(lambda n: "len(str(" * n + "x" + "))" * n)),
    ],
    "cdb's output": [
        ("a stack", 50, of_text(readers.cdb_output, lambda n: _FRAME * n)),
        ("spaces", 6000, of_text(readers.cdb_output, lambda n: "00400000 00406000 a" + " " * n + "\rb")),
        ("prompts", 1000, of_text(readers.cdb_output, lambda n: "0:000>" * n)),
        ("brackets", 2000, of_text(readers.cdb_output, lambda n: _FRAME[:48] + " [/" * n + " @ 1]")),
        ("an expression", 50, of_text(quoting.expression, lambda n: "(" * n + ")" * n)),
    ],
    "Masking": [
        ("a log", 100, of_text(masking.mask, lambda n: _LOG * n)),
        ("assignments", 1000, of_text(masking.mask, lambda n: "token=" * n)),
        ("open quotes", 1000, of_text(masking.mask, lambda n: "key='''key=\\\"" * n)),
        ("URLs", 1000, of_text(masking.mask, lambda n: "://a:" * n)),
    ],
    "Dumps": [
        ("a core's threads", 100, of_file(readers.dump, readers.core)),
        ("a minidump's modules", 50, of_file(readers.dump, readers.minidump)),
        ("modules and regions", 300, of_file(readers.dump, lambda n: readers.minidump(n, n))),
        ("notes that overlap", 30, of_file(readers.dump, lambda n: readers.core(n, n))),
    ],
}  # fmt: skip


def _seconds(attempt: limits.Attempt) -> float:
    """The CPU time of one attempt, repeated until the clock can tell."""
    gc.collect()
    count, start = 0, time.process_time()
    while (spent := time.process_time() - start) < _SAMPLE_SECONDS:
        for _ in range(batch := count or 1):
            limits.outcome(attempt)
        count += batch
    return spent / count


def _growth(folder: Path, size: int, make: Sized, rounds: int) -> tuple[float, float]:
    """The ratio, from runs in turn, and the milliseconds at the usual size."""
    usual, large = make(folder / "usual", size), make(folder / "large", 10 * size)
    limits.outcome(usual)
    pairs = [(_seconds(usual), _seconds(large)) for _ in range(rounds)]
    return statistics.median(b / a for a, b in pairs), 1000 * statistics.median(a for a, _ in pairs)


def _refusal(attempt: limits.Attempt) -> tuple[float, float]:
    """Its milliseconds, and the megabytes that it allocates at its peak."""
    milliseconds = 1000 * _seconds(attempt)
    tracemalloc.start()
    try:
        if limits.outcome(attempt) is None:
            raise AssertionError(f"{attempt} was not refused")
        return milliseconds, tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


async def measure(rounds: int) -> Report:
    rows = []
    gc.freeze()  # What has been imported need not be searched at each collection.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("usual", "large"):
            (folder / name).mkdir()
        for parser, cases in GROWTH.items():
            for case, size, make in cases:
                ratio, usual = _growth(folder, size, make, rounds)
                name = f"{parser}, {case}: {size:,} ({usual:.3g} ms) to {10 * size:,}"
                rows.append(Row(name, "x", ratio, at_most=MOST_GROWTH))
        for name, group in limits.LIMITS.items():
            costs = [_refusal(make(folder)) for limit in group for make in limit.past()]
            times, sizes = zip(*costs, strict=True)
            rows.append(
                Row(f"{name}: slowest of {len(costs)} refusals", "ms", max(times), at_most=MOST_REFUSAL_MS)
            )
            rows.append(Row(f"{name}: largest refusal", "MB", max(sizes), at_most=MOST_REFUSAL_MB))
    gc.unfreeze()
    notes = [
        f"Growth is CPU time at ten times the usual size over that at the usual: the median of {rounds} "
        "pairs. Each parser's first input is ordinary, and the rest are the worst that are known.",
        "A refusal is of input past a limit in docs/limits.md. Its memory is the peak that tracemalloc sees.",
    ]
    return Report("Baseline", rows, notes)
