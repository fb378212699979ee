"""Each parser as one function from input to result, used as the product uses it."""

import contextlib
import json
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from haltpoint.bridges.cdb import lines, parsers
from haltpoint.bridges.replay.adapter import Replay
from haltpoint.core.errors import HaltpointError
from haltpoint.core.settings import AdapterSettings, Settings, load_settings
from haltpoint.dap.framing import Decoder
from haltpoint.machine.dumps import minidumps
from haltpoint.machine.dumps.reading import explained, read_dump
from haltpoint.vscode import envfile
from haltpoint.vscode.launch import Overrides, resolve
from haltpoint.vscode.workspaces import Launches

SAMPLES = Path(__file__).parent.parent / "samples"
_DEBUGGERS = ("debugpy", "dlv", "gdb", "lldb-dap", "codelldb", "js-debug", "netcoredbg", "rdbg")
_ALL_INSTALLED = Settings(adapters={name: AdapterSettings(command=name) for name in _DEBUGGERS})

CDB: list[Callable] = [
    parsers.registers, parsers.register, parsers.instructions, parsers.memory, parsers.modules,
    parsers.symbols, parsers.threads, parsers.value, parsers.line_addresses, parsers.event,
    parsers.exception, parsers.bugcheck, parsers.regions, parsers.handles, parsers.analysis,
    parsers.local_variables, lines.checked,
    lambda output: parsers.stack(output, 0),
    lambda output: parsers.displayed(output, "(cart),d"),
]  # fmt: skip


def saved(path: Path, content: str | bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode("utf-8", "surrogatepass"))
    return path


def stream(data: bytes, step: int = 1 << 16):
    decoder = Decoder()
    return [each for at in range(0, len(data), step) for each in decoder.feed(data[at : at + step])]


def cdb_output(text: str):
    """What each parser that recognises it makes of it, as it would be sent on."""
    output, found = [lines.without_prompts(line) for line in text.split("\n")], []
    for parse in CDB:
        with contextlib.suppress(HaltpointError):
            found.append(json.dumps(parse(output), default=bytes.hex))
    return found


def env_file(path: Path):
    return envfile.read(path, {"HOME": "/home/ada"}, lambda note: None)


def settings_file(path: Path):
    return load_settings(path)


def project(folder: Path, entry=None, *, tasks=None, settings=None, **launch) -> Path:
    """Writes a project whose first entry is Python's, unless `entry` says otherwise."""
    first = {"name": "App", "type": "debugpy", "module": "app", **(entry or {})}
    files = {"launch": {"configurations": [first], **launch}, "tasks": tasks, "settings": settings}
    for name, content in files.items():
        saved(folder / ".vscode" / f"{name}.json", json.dumps(content or {}, separators=(",", ":")))
    return folder


def entry(folder: Path, index: int = 0):
    """The targets of an entry. Nothing is started."""
    found = Launches(folder, [])
    return resolve(
        found, found.entries[index], Overrides(cwd=folder, inputs={"file": "a.py"}), _ALL_INSTALLED
    )


def recording(path: Path, text: str | bytes, **facts) -> Path:
    """Writes a recording of one chunk. `text` has its records, in which frame 1 runs function 1."""
    chunk = b"H0\nF1 1 0 0\n" + (text if isinstance(text, bytes) else text.encode()) + b"\n@1 1 1 1 0 l\n"
    return archive(path, {"chunks/0": zlib.compress(chunk, 1)}, end=chunk.count(b"\n@"), **facts)


def archive(path: Path, parts: dict, method: int = zipfile.ZIP_DEFLATED, **facts) -> Path:
    index = {
        "version": 1,
        "cwd": "/app",
        "ending": "exit code 0",
        "output_start": 0,
        "output_end": 0,
        "packages": [],
        "chunks": [0],
        "end": 1,
        "files": ["/app/a.py"],
        "failure": None,
        "codes": {"1": ["main", "a.main", "/app/a.py"]},
        **facts,
    }
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as file:
        for name, data in (
            {"recording.json": json.dumps(index), "output": "", "sources/0": ""} | parts
        ).items():
            file.writestr(name, data)
    return path


@contextlib.contextmanager
def opened(path: Path):
    """Gives a function that makes a request of a recording, which is at its last stop."""
    replay = Replay(lambda event, body: None)

    def ask(command, **arguments):
        return json.loads(json.dumps(replay.answer(command, arguments)))

    try:
        ask("attach", recording=str(path), sendsOutput=True)
        ask("configurationDone")
        ask("stackTrace", threadId=replay.state.moment.thread)
        yield ask
    finally:
        ask("disconnect")


def evaluated(path: Path, expression: str) -> str:
    with opened(path) as ask:
        return ask("evaluate", frameId=1, expression=expression)["result"]


def tour(path: Path, name: str = "x"):
    """Looks at everything, and moves in each way."""
    with opened(path) as ask:
        for command in ("loadedSources", "exceptionInfo"):
            ask(command)
        ask("history", frameId=1, expression=name, count=5)
        ask("setFunctionBreakpoints", breakpoints=[{"name": "main", "condition": name}])
        ask("setExceptionBreakpoints", filters=["raised"])
        for move in ("stepBack", "reverseContinue", "next", "stepIn", "stepOut", "continue"):
            for thread in ask("threads")["threads"][:2]:
                for frame in ask("stackTrace", threadId=thread["id"], levels=2)["stackFrames"]:
                    for scope in ask("scopes", frameId=frame["id"])["scopes"]:
                        for each in ask("variables", variablesReference=scope["variablesReference"])[
                            "variables"
                        ]:
                            if each["variablesReference"]:
                                ask("variables", variablesReference=each["variablesReference"])
            ask(move, threadId=1)


def dump(path: Path):
    found = read_dump(path)
    if found.kind == "minidump":
        with explained(path), minidumps.opened(path) as file:
            return found, file.regions(found), file.handles(), file.pointer_at(0x1000, found.bits)
    return found


def minidump(modules: int = 2, regions: int = 2) -> bytes:
    name = "C:\\app.exe".encode("utf-16-le")
    head = struct.pack("<I", len(name)) + name + b"RSDS" + bytes(range(1, 21)) + b"app.pdb\0"
    module = struct.Struct("<QIIII52xII24x")
    streams = {
        7: struct.pack("<H18xI32x", 9, 2),
        3: struct.pack("<II12xQ24x", 1, 7, 0x7000),
        4: struct.pack("<I", modules)
        + b"".join(module.pack(n << 20, 4096, 0, 1, 32, 32, 36 + len(name)) for n in range(modules)),
        5: struct.pack("<IQII", 1, 0x1000, 16, 32),
        6: struct.pack("<I4xIIQQI4x15Q8x", 7, 0xC0000005, 0, 0, 0x1010, 2, 1, 16, *[0] * 13),
        12: struct.pack("<III4xQII16x", 16, 32, 1, 4, 32, 32),
        16: struct.pack("<IIQ", 16, 48, regions)
        + b"".join(struct.pack("<Q16xQIII4x", (n << 20) + 8192, 4096, 0x1000, 4, 0) for n in range(regions)),
    }
    body, directory = head, b""
    for kind, data in streams.items():
        directory += struct.pack("<III", kind, len(data), 32 + len(body))
        body += data
    return struct.pack("<4sIII16x", b"MDMP", 0xA793, len(streams), 32 + len(body)) + body + directory


def core(threads: int = 2, note_segments: int = 1) -> bytes:
    def note(kind, data):
        return struct.pack("<III8s", 5, len(data), kind, b"CORE") + data

    notes = b"".join(note(1, struct.pack("<12xH18xI4x", 11, n + 1)) for n in range(threads))
    notes += note(0x53494749, struct.pack("<i4xi4xQ", 11, 1, 16)) + note(3, bytes(136))
    notes += note(6, struct.pack("<QQ", 9, 0x1000))
    notes += note(0x46494C45, struct.pack("<5Q8s", 1, 4096, 0x1000, 0x2000, 0, b"/app"))
    start = 64 + 56 * (note_segments + 1)
    header = struct.pack(
        "<4sBB10xHHIQQQIHHH6x", b"\x7fELF", 2, 1, 4, 62, 1, 0, 64, 0, 0, 64, 56, note_segments + 1
    )
    segment = struct.Struct("<I4xQQ8xQQ8x")
    table = segment.pack(4, start, 0, len(notes), 0) * note_segments + segment.pack(1, 0, 0x1000, 64, 4096)
    return header + table + notes
