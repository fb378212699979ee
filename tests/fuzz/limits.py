# ruff: noqa: E501
"""Each limit, with an input just past it, and hostile inputs that must run into it.

`python -m tests.fuzz.limits FOLDER` tries them all under caps, and prints the outcomes.
"""

import contextlib
import json
import os
import struct
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from haltpoint.bridges.cdb import console, lines, quoting
from haltpoint.bridges.replay import budget, expressions
from haltpoint.core import bounded, conditions, jsonc, locations, settings, transport
from haltpoint.core.errors import HaltpointError
from haltpoint.dap import framing
from haltpoint.inside.recorder.tape import MAX_PART_BYTES
from haltpoint.machine import addresses
from haltpoint.process import system
from haltpoint.recording import archive, records
from haltpoint.vscode import envfile, launch, matchers, tasks, variables, words
from tests.fuzz import readers

MEMORY_CAP_BYTES, CPU_CAP_SECONDS = 768 << 20, 200

Attempt = Callable[[], object]
Maker = Callable[[Path], Attempt]
"""Prepares an input in a folder, and gives the function that reads it."""


class Limit(NamedTuple):
    name: str
    figure: str
    """As the docs and the error give it."""
    sized: Callable[[Path, int], Attempt] | None
    """An input of a given size."""
    most: int = 0
    hostile: tuple[Maker, ...] = ()

    def past(self) -> list[Maker]:
        sized = self.sized
        return [*([lambda folder: sized(folder, self.most + 1)] if sized else []), *self.hostile]


def counted(name, most, sized, *hostile):
    return Limit(name, f"{most:,}", sized, most, hostile)


def megabytes(name, most, sized, *hostile):
    return Limit(name, f"{most >> 20} MB", sized, most, hostile)


def of_text(read, make):
    return lambda folder, n: partial(read, make(n))


def of_file(read, make):
    return lambda folder, n: partial(read, readers.saved(folder / "file", make(n)))


def of_entry(make):
    """`make` gives the arguments of `readers.project`."""
    return lambda folder, n: partial(readers.entry, readers.project(folder, **make(n)))


def of_records(make):
    return lambda folder, n: partial(readers.evaluated, readers.recording(folder / "saved", make(n)), "x")


def of_expression(make, text="=1 x 1"):
    return lambda folder, n: partial(readers.evaluated, readers.recording(folder / "saved", text), make(n))


def at(n, sized):
    return lambda folder: sized(folder, n)


def costly(*written):
    return [at(0, of_expression(lambda n, each=each: each)) for each in written]


def nested(n):
    return "[" * n + "]" * n


def framed(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body.encode())


def chain(n, copies=1, last="x"):
    """An entry with a setting that is defined by another, n deep."""
    chained = {f"a{each}": f"${{config:a{each + 1}}}" * copies for each in range(1, n)}
    return {"entry": {"args": ["${config:a1}"]}, "settings": chained | {f"a{n}": last}}


def with_tasks(listed, **defaults):
    return {"entry": {"preLaunchTask": "0"}, "tasks": {"tasks": listed, "command": "a", **defaults}}


def task_chain(n):
    return with_tasks(
        [{"label": str(each), "dependsOn": [str(each + 1)][: n - each - 1]} for each in range(n)]
    )


def task_fan(n, **defaults):
    leaves = [{"label": str(each)} for each in range(1, n)]
    return with_tasks([{"label": "0", "dependsOn": [each["label"] for each in leaves]}, *leaves], **defaults)


def compound(folder, n):
    readers.project(folder, compounds=[{"name": "All", "configurations": ["App"] * n}])
    return partial(readers.entry, folder, 1)


def watcher(n):
    matcher = {"background": {"endsPattern": "a" * n}}
    return with_tasks([{"label": "0", "isBackground": True, "problemMatcher": matcher}])


def linked(n, copies=1):
    """Records in which x is a list within a list, n deep."""
    inner = [",".join([f'["#",{each + 1},"list"]'] * copies) for each in range(1, n)] + [""]
    return '=1 x ["#",1,"list"]\n' + "\n".join(
        f'#{k} ["list","list",[],[{e}]]' for k, e in enumerate(inner, 1)
    )


def bomb(megabytes, bits=zlib.MAX_WBITS):
    """The start of a stream that unpacks to this much. After a full flush, its blocks can be repeated."""
    stream = zlib.compressobj(wbits=bits)
    first, block = (stream.compress(bytes(1 << 20)) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (megabytes - 1)


def of_chunk(make):
    return lambda folder, n: partial(readers.tour, readers.archive(folder / "saved", {"chunks/0": make(n)}))


def understated(folder):
    """A zip bomb of 2 GB that claims to hold 100 bytes."""
    with zipfile.ZipFile(folder / "saved", "w") as file:
        file.writestr(archive.INDEX, bomb(2000, -zlib.MAX_WBITS))
        listed = file.getinfo(archive.INDEX)
        listed.compress_type, listed.file_size = zipfile.ZIP_DEFLATED, 100
    return partial(readers.tour, folder / "saved")


def bzip2(folder):
    return partial(readers.tour, readers.archive(folder / "saved", {}, zipfile.ZIP_BZIP2))


def large_directory(folder):
    size = archive.MAX_DIRECTORY_BYTES + 1
    end = struct.pack("<4s4xHHIIH", b"PK\5\6", 1, 1, size, 0, 0)
    return partial(archive.is_recording, readers.saved(folder / "saved", bytes(size) + end))


def touring(text, **facts):
    return lambda folder: partial(readers.tour, readers.recording(folder / "saved", text, **facts))


_FLOODING_DEBUGGER = """
import signal, sys
signal.signal(getattr(signal, "SIGBREAK", signal.SIGINT), signal.SIG_IGN)
for line in sys.stdin:
    print(line[6:] if line.startswith(".echo ") else "a" * int(line.strip() or 0), flush=True)
"""


def flooded(size):
    argv = [sys.executable, "-c", _FLOODING_DEBUGGER]
    debugger = console.Console(argv, os.environ, encoding="ascii", hidden=(), timeout=100, wake=lambda: None)
    try:
        debugger.ask("1")  # It is ready for an interruption.
        return debugger.ask(str(size))
    finally:
        debugger.close(0)


_parse_json = partial(jsonc.parse, source="a.json")
_dap_depth = of_text(readers.stream, lambda n: framed(nested(n)))
_json_depth = of_text(_parse_json, nested)
_toml_key = of_file(readers.settings_file, lambda n: "adapters.a.launch_args" + ".a" * (n - 3) + "=1")
_DOUBLING = "A=ab\n" + "A=${A}${A}\n" * 100

LIMITS: dict[str, list[Limit]] = {
    "A DAP message": [
        counted("header", framing.MAX_HEADER_BYTES, of_text(readers.stream, lambda n: b"Content-Length: 0".ljust(n - 4) + b"\r\n\r\n")),
        megabytes("body", framing.MAX_BODY_BYTES, of_text(readers.stream, lambda n: b"Content-Length: %d\r\n\r\n" % n)),
        counted("values", bounded.MAX_VALUES, of_text(readers.stream, lambda n: framed("[" + "0," * (n - 1) + "0]")),
                at(20_000_000, of_text(readers.stream, lambda n: framed("[" + "{}," * n + "0]")))),
        counted("depth", bounded.MAX_DEPTH, _dap_depth, at(1_000_000, _dap_depth)),
    ],
    "A JSON file in `.vscode`": [
        counted("size", jsonc.MAX_CHARS, of_file(jsonc.load, lambda n: " " * n)),
        counted("depth", jsonc.MAX_DEPTH, _json_depth, at(500_000, _json_depth)),
    ],
    "An entry's `${…}` variables": [
        counted("number", variables.MAX_LOOKUPS, of_entry(lambda n: {"entry": {"args": ["${/}" * n]}})),
        counted("text", variables.MAX_CHARS, None,
                at(10, of_entry(partial(chain, copies=10))),
                at(500, of_entry(partial(task_fan, options={"env": {"A": "a" * 100_000}})))),
        counted("depth", variables.MAX_DEPTH, of_entry(chain)),
        Limit("cycle", "by itself", None, hostile=(at(3, of_entry(partial(chain, last="${config:a1}"))),)),
    ],
    "An entry's values": [
        counted("command line", system.MAX_LINE_CHARS, of_entry(lambda n: {"entry": {"args": "a " * (n // 2) + "a" * (n % 2)}})),
        counted("path", words.MAX_PATH_CHARS, of_entry(lambda n: {"entry": {"envFile": "a" * n}})),
        counted("compound", launch.MAX_MEMBERS, compound),
    ],
    "Tasks": [
        counted("number", tasks.MAX_TASKS, of_entry(lambda n: with_tasks([{"label": str(k)} for k in range(n)]))),
        counted("dependencies", tasks.MAX_DEPENDENCIES, of_entry(task_fan)),
        counted("depth", tasks.MAX_DEPTH, of_entry(task_chain)),
        counted("endsPattern", matchers.MAX_PATTERN_CHARS, of_entry(watcher)),
    ],
    "An `envFile`": [
        counted("size", envfile.MAX_BYTES, of_file(readers.env_file, lambda n: "#" * n)),
        counted("expansion", envfile.MAX_EXPANDED_CHARS, None, at(0, of_file(readers.env_file, lambda n: _DOUBLING))),
    ],
    "`config.toml`": [
        counted("size", settings.MAX_FILE_BYTES, of_file(readers.settings_file, lambda n: "#" * n)),
        counted("depth", settings.MAX_DEPTH, _toml_key, at(400_000, _toml_key),
                at(400_000, of_file(readers.settings_file, lambda n: f"a={nested(n)}"))),
    ],
    "A breakpoint": [
        counted("location", locations.MAX_LOCATION_CHARS, of_text(locations.parse_location, lambda n: "a" * n)),
        counted("log message", conditions.MAX_MESSAGE_CHARS, of_text(lambda text: list(conditions.message_parts(text)), lambda n: "a" * n)),
        counted("hit condition", conditions.MAX_HIT_CHARS, of_text(conditions.HitCondition.parse, "1".ljust)),
    ],
    "An address": [
        counted("in memory", addresses.MAX_CHARS, of_text(addresses.parse_address, lambda n: "a" * n)),
        counted("host and port", locations.MAX_ADDRESS_CHARS, of_text(locations.parse_address, "a:1".ljust)),
        counted("connection string", transport.MAX_CHARS, of_text(partial(transport.Transport.parse, kind="user"), lambda n: "tcp:server=".ljust(n, "a"))),
    ],
    "A recording's file": [
        megabytes("part", MAX_PART_BYTES, None,
                  at(MAX_PART_BYTES + 1, of_chunk(lambda n: zlib.compress(bytes(n), 1))), at(4000, of_chunk(bomb)),
                  lambda folder: partial(readers.tour, readers.archive(folder / "saved", {archive.INDEX: bytes(MAX_PART_BYTES + 1)}))),
        megabytes("directory", archive.MAX_DIRECTORY_BYTES, None, large_directory),
        Limit("bomb", "damaged", None, hostile=(understated, bzip2)),
    ],
    "A recording's records": [
        megabytes("size", records.MAX_RECORD_BYTES, of_records(lambda n: '=1 x "' + "a" * (n - 2) + '"')),
        counted("items", records.MAX_ITEMS, of_records(lambda n: f'=1 x ["#",1,"list"]\n#1 ["list","list",[],{[0] * n}]')),
        counted("depth", bounded.MAX_DEPTH, None, at(bounded.MAX_DEPTH + 1, of_records(lambda n: f"=1 x {nested(n)}")),
                at(1_000_000, of_records(lambda n: f"=1 x {nested(n)}"))),
        Limit("cycle", "own caller", None, hostile=(touring("F2 1 3 1\nF3 1 2 1\nF1 1 3 1"),)),
    ],
    "An expression on a recording": [
        counted("size", expressions.MAX_CHARS, of_expression("1".ljust)),
        counted("depth", budget.MAX_DEPTH, of_expression(lambda n: "-" * (n - 1) + "1"),
                *costly("-" * 3999 + "1", nested(1000), "1" + "+1" * 1900, "[1 " + "for x in 'a' " * 300 + "]"),
                at(5000, lambda folder, n: of_expression(lambda _: "x == 1", linked(n))(folder, n))),
        counted("steps", budget.MAX_STEPS, None,
                *costly("[0] * 500001", "'a' * 10**12", "str([[0] * 10**5] * 10**5)", "sum(range(10**30))",
                        "('a' * 10**6).join(['b'] * 10**5)", "sum([[0]] * 10**5, [])",
                        "['a' * 10**6 for y in range(10**4)]", "[0 for y in range(999) for z in range(999)]",
                        "(b'a' * 10**6).decode('punycode')"),
                at(20, lambda folder, n: of_expression(lambda _: "x == 1", linked(n, copies=10))(folder, n))),
        counted("bits", budget.MAX_BITS, of_expression(lambda n: f"1 << {n - 1}"),
                *costly("9**9**9**9", "1 << 10**12", "round(1, -10**9)", "int('f' * 10**6, 16)")),
    ],
    "DbgEng": [
        megabytes("output", lines.MAX_OUTPUT_CHARS, None, lambda folder: partial(flooded, 2 * lines.MAX_OUTPUT_CHARS)),
        counted("expression", quoting.MAX_EXPRESSION_CHARS, of_text(quoting.expression, lambda n: "a" * n)),
    ],
}  # fmt: skip
"""By the rows of docs/limits.md."""
ALL = [each._replace(name=f"{row}: {each.name}") for row in LIMITS for each in LIMITS[row]]


def outcome(attempt: Attempt) -> str | None:
    """The refusal, if there is one."""
    try:
        attempt()
    except HaltpointError as error:
        return str(error)
    return None


def _cap() -> None:
    """Windows has no such caps, and macOS refuses the one on memory."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_SECONDS, CPU_CAP_SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


if __name__ == "__main__":
    _cap()
    _folder = Path(sys.argv[1])
    for _limit in ALL:
        _at = _limit.sized and outcome(_limit.sized(_folder, _limit.most))
        print(json.dumps([_at, [outcome(make(_folder)) for make in _limit.past()]]), flush=True)
