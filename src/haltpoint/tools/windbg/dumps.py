"""Tools for dumps, for what Windows keeps about a process, and for modules' files."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core import target as targets
from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.results import Json
from haltpoint.machine import addresses, dumps, views
from haltpoint.machine.binaries import Binary, read_binary
from haltpoint.machine.dumps.model import Dump
from haltpoint.process.descriptors import descriptors_of
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.targets import dump_at
from haltpoint.tools.windbg.tool import (
    ADAPTERS,
    EngineName,
    live,
    open_plan,
    page,
    session_of,
    stopped,
    tool,
)

_LISTED = 40
_FRAMES = 40
_SPARE_SECONDS = 4.0


@tool(
    "Open a crash dump: a Windows, Breakpad or Crashpad minidump, a kernel dump, or an ELF core.",
    changes=True,
)
async def load_dump(
    call: Call,
    path: str,
    program: str | None = None,
    symbol_paths: list[str] | None = None,
    engine: EngineName | None = None,
) -> Json:
    target = dump_at(path, None, program, symbol_paths, adapter=ADAPTERS.get(engine or ""))
    session = await open_plan(call, await dumps.plan_for(target, call.settings))
    opening, machine = dumps.opening_of(session), await stopped(call)
    assert opening
    dump, counter = opening.dump, await views.counter(machine)
    doubt = opening.doubt([each["pc"] for each in await machine.call("stack", count=_FRAMES)])
    found = await dumps.engine_findings(session, call.deadline - time.monotonic() - _SPARE_SECONDS)
    lacking = found.pop("without_symbols")
    return {
        "status": "loaded",
        "bitness": dump.bits,
        "rip": hex(counter),
        "symbol_at_rip": await views.symbol_at(machine, counter),
        "exception": dump.fault and dump.fault.describe(),
        "threads": len(dump.threads),
        "modules": len(dump.modules),
        "without_symbols": lacking[:_LISTED]
        + [f"… {len(lacking) - _LISTED} more"] * (len(lacking) > _LISTED),
        "warnings": [*opening.warnings(with_lacking=False), *filter(None, [doubt])],
        "engine": machine.name,
        **found,
    }


async def _teb(call: Call, what: str) -> tuple[Dump, int]:
    thread = (await stopped(call)).debuggee.view.thread_id
    dump = dumps.minidump_of(session_of(call))
    if dump is None or dump.system != "windows":
        is_stub = targets.is_served(target := session_of(call).target) or targets.is_kernel(target)
        why = "a gdb stub does not tell where it is" if is_stub else "only a Windows process has one"
        raise NotSupported(f"There is no {what} to give: {why}.")
    if not (teb := dump.threads.get(thread or 0)):
        raise NotSupported(f"The dump does not record the TEB of thread {thread}. Call list_threads.")
    return dump, teb


async def _known_to_engine(call: Call, block: str) -> int | None:
    engine = await stopped(call)
    if not engine.offers("environment_block") or dumps.minidump_of(session_of(call)):
        return None
    if address := await engine.call("environment_block", f"find the {block}", which=block):
        return int(address)
    raise NotSupported(f"There is no {block} to give: the current thread is one of the system's.")


@tool("Give the address of the current thread's environment block, on Windows.")
async def get_teb(call: Call) -> Json:
    return {"addr": hex(await _known_to_engine(call, "TEB") or (await _teb(call, "TEB"))[1])}


@tool("Give the address of the process environment block, on Windows.")
async def get_peb(call: Call) -> Json:
    if known := await _known_to_engine(call, "PEB"):
        return {"addr": hex(known)}
    dump, _ = await _teb(call, "PEB")
    slots = [teb + 12 * dump.bits // 8 for teb in dump.threads.values() if teb]
    found = await dumps.from_minidump(
        dump, lambda file: next(filter(None, (file.pointer_at(slot, dump.bits) for slot in slots)), None)
    )
    if found is None:
        raise NotSupported(
            "The dump lacks the memory of its TEBs, which point to the PEB. "
            "Write one with MiniDumpWithProcessThreadData or MiniDumpWithFullMemory."
        )
    return {"addr": hex(found)}


@tool("List the open handles, or file descriptors.")
async def get_handles(call: Call, start: Index = 0, count: Count = 200) -> list[Json]:
    engine, session = live(call), session_of(call)
    if dump := dumps.minidump_of(session):
        found = await dumps.from_minidump(dump, lambda file: file.handles())
        if found is None:
            raise NotSupported("The dump records no handles. Write one with MiniDumpWithHandleData.")
    elif engine.offers("handles"):
        found = await (await stopped(call)).call("handles", "list the handles")
    elif isinstance(session.target, targets.Dump):
        raise NotSupported("A core file does not record file descriptors.")
    elif targets.is_served(session.target) or session.plan.is_remote:
        raise NotSupported("A remote target does not tell its handles.")
    else:
        known = engine.debuggee.process_id or session.process_id
        found = descriptors_of(known or (await (await stopped(call)).call("info"))["pid"])
    return page(call, found, start, count)


async def _module(call: Call, name: str) -> tuple[Json, Path | None]:
    """A loaded module, and its file if that is here."""
    engine, opening = await stopped(call), dumps.opening_of(session_of(call))
    listed: list[tuple[Json, Path | None]]
    if opening and opening.dump.modules:
        listed = [
            ({"name": e.name, "path": e.path, "base": e.base, "size": e.size}, opening.image_of(e))
            for e in opening.dump.modules
        ]
    else:
        is_far = (
            isinstance(target := session_of(call).target, targets.Launch | targets.Attach) and target.server
        )
        is_here = not (is_far or (opening and opening.dump.kind == "kernel dump"))
        paths = [(each, (is_here and each.get("path")) or "") for each in await engine.call("modules")]
        listed = [(each, Path(path) if os.path.isfile(path) else None) for each, path in paths]
    exact = [each for each in listed if name.lower() in (each[0]["name"].lower(), each[0]["path"].lower())]
    if found := exact or [each for each in listed if addresses.is_module(each[0]["name"], name)]:
        return found[0]
    near = did_you_mean(name, [each["name"] for each, _ in listed])
    raise BadRequest(f"No module {name[:100]} is loaded.{near or ' Call list_modules.'}")


def _no_file(module: Json) -> str:
    return (
        f"The file of {module['name']} is not on this machine. For a dump, pass its folder in symbol_paths."
    )


async def _binary(call: Call, name: str) -> tuple[int, Binary]:
    module, file = await _module(call, name)
    if file is None:
        raise NotSupported(_no_file(module))
    return module["base"], await read_binary(file)


@tool("Give a module's entry point and sections.")
async def module_info(call: Call, name: str) -> Json:
    module, file = await _module(call, name)
    base = module["base"]
    binary = await read_binary(file) if file else Binary(None, [], [], [])
    return {
        "name": module["name"],
        "path": str(file or module["path"]),
        "base": hex(base),
        "size": hex(module["size"]),
        "entry_point": None if binary.entry is None else hex(base + binary.entry),
        "sections": [
            {"name": title, "addr": hex(base + offset), "size": hex(size)}
            for title, offset, size in binary.sections
        ],
        **({} if file else {"warning": _no_file(module)}),
    }


def _lines(base: int, symbols: Sequence[tuple[int | None, str]]) -> list[str]:
    return [f"{0 if offset is None else base + offset:#x} {name}" for offset, name in symbols]


@tool("List what a module exports, each as its address and name.")
async def get_exports(call: Call, name: str, start: Index = 0, count: Count = 200) -> list[str]:
    base, binary = await _binary(call, name)
    return page(call, _lines(base, sorted(binary.exports, key=lambda each: each[1])), start, count)


@tool("List what a module imports, each as the address of its slot and its name.")
async def get_imports(call: Call, name: str, start: Index = 0, count: Count = 200) -> list[str]:
    base, binary = await _binary(call, name)
    return page(call, _lines(base, binary.imports), start, count)
