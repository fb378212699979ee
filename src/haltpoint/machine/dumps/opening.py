"""How a dump gets opened: with which files, and what the caller must know about the result."""

import asyncio
import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from haltpoint import plan
from haltpoint.adapters import dbgeng_tools, registry
from haltpoint.adapters.dbgeng import DbgEng
from haltpoint.adapters.host import Host
from haltpoint.core import target as targets
from haltpoint.core.errors import AdapterMissing, BadRequest, HaltpointError, NotSupported
from haltpoint.core.postmortem import LoadedModule, Postmortem
from haltpoint.core.settings import Settings
from haltpoint.machine.dumps.headers import belongs, is_image
from haltpoint.machine.dumps.model import Dump, Module
from haltpoint.machine.dumps.reading import read_dump
from haltpoint.machine.dumps.symbols import Files, Places, Search

_NAMED = 6
_FALLBACKS = ("", "its symbol files", "its symbol files and executables")


class Opening:
    """A dump's `Setup`. It lasts through the attempts to open the dump."""

    def __init__(self, dump: Dump, target: targets.Dump, places: Places) -> None:
        self.dump = dump
        self._target = target
        self._leaves_search = target.adapter == DbgEng.name
        """DbgEng finds its own symbols, and says itself what it lacks."""
        places = dataclasses.replace(places, servers=[]) if self._leaves_search else places
        self._search = Search(dump, target.program, places, target.cwd)
        self._is_searched = False
        self._fallback = 0
        self._warnings: list[str] = []
        self.files: dict[Module, Files] = {}
        """Those that the engine has been given."""
        self._postmortem: Postmortem | None = None

    async def before(self, host: Host) -> targets.Dump:
        if not self._is_searched:
            host.progress("looking for symbols")
            settings = host.settings
            await self._search.run(settings.symbol_timeout_ms / 1000, settings.symbol_cache_mb * 10**6)
            self._is_searched = True
            self._judge_program()
        if self._leaves_search:
            return self._staged(host.scratch())
        self.files = {module: self._usable(files) for module, files in self._search.files.items()}
        for warning in await asyncio.to_thread(self.warnings):
            host.note(warning)
        return self._staged(Path(tempfile.mkdtemp(dir=host.scratch())))

    def _usable(self, files: Files) -> Files:
        is_text = files.symbols and not is_image(files.symbols)
        is_read = not (self._fallback or (is_text and self._target.adapter == "gdb"))
        image = files.image if self._fallback < 2 else None
        return dataclasses.replace(files, image=image, symbols=files.symbols if is_read else None)

    def image_of(self, module: Module) -> Path | None:
        return self._search.files[module].image

    def _judge_program(self) -> None:
        program, found = self._target.program, self._search.files
        main = next(iter(found), None)
        if program and main and not any(belongs(program, each) for each in found):
            is_used = self.dump.kind == "core" and not found[main].image
            outcome = "so names, lines and values may be wrong" if is_used else "so it is not used"
            self._warnings.append(
                f"{program.name} does not match the {main.name} that was dumped, {outcome}."
            )
        stale = [files.other_build for files in found.values() if files.other_build and not files.has_symbols]
        if stale:
            names = _some([str(each) for each in stale])
            self._warnings.append(f"These do not match the build that was dumped: {names}.")

    async def after(self, host: Host) -> None:
        """A dump leaves nothing to do."""

    def should_retry(self, failure: HaltpointError) -> bool:
        """Whether there is something that the engine might do better without."""
        if failure.code not in ("adapter_failed", "timeout"):
            return False
        if any(each.symbols for each in self.files.values()):
            self._fallback = 1
        elif self.dump.kind == "minidump" and any(each.image for each in self.files.values()):
            self._fallback = 2
        else:
            return False
        return True

    def lacking(self) -> list[str]:
        return [module.name for module, files in self.files.items() if not files.has_symbols]

    def warnings(self, with_lacking: bool = True) -> list[str]:
        found = [*self._warnings, *self._search.notes]
        if self._fallback:
            left_out = _FALLBACKS[self._fallback]
            found.insert(0, f"The debugger crashed or stalled, so the dump was reopened without {left_out}.")
        main = next(iter(self.files), None)
        if main and not (
            self.files[main].image or self.files[main].symbols or self._fallback or self._target.program
        ):
            found.append(f"The executable {main.path} was not found. Pass it as program.")
        if with_lacking and (lacking := self.lacking()):
            step = "" if self._fallback else " symbol_paths takes files, folders and servers."
            found.append(f"No symbols for {_some(lacking)}.{step}")
        return found

    def doubt(self, addresses: Sequence[int]) -> str | None:
        """Why a stack with these program counters may be wrong, if it may."""
        return self._postmortem.doubt(addresses) if self._postmortem else None

    def _can_unwind(self, module: Module) -> bool:
        files = self.files.get(module, Files())
        # For 64-bit code a PDB has names only: how to unwind is in the executable.
        return bool(
            files.image
            or (files.symbols and (self.dump.bits == 32 or files.symbols.suffix.lower() != ".pdb"))
        )

    def _staged(self, folder: Path) -> targets.Dump:
        """The engine sees the files through links in one folder, so it takes no others by their names."""
        dump, symbols, program = self.dump, [], None
        for index, (module, files) in enumerate(self.files.items()):
            if index == 0 and dump.kind == "core":
                program = files.image or self._target.program
            elif files.image and files.image != Path(module.path):  # lldb would load that one twice.
                for name in _names(module):
                    _link(files.image, folder / "images" / name)
            if files.symbols:
                by_id = folder / ".build-id" / module.build_id[:2] / f"{module.build_id[2:]}.debug"
                is_dwarf = module.build_id and is_image(files.symbols)
                symbols.append(
                    _link(files.symbols, by_id if is_dwarf else folder / str(index) / files.symbols.name)
                )
        (folder / "images").mkdir(exist_ok=True)
        self._postmortem = Postmortem(
            file=_link(dump.path, folder / "dump"),
            folder=folder,
            symbol_files=symbols,
            modules=[
                LoadedModule(each.name, each.base, each.size, self._can_unwind(each)) for each in dump.modules
            ],
            exception=(dump.fault.name, dump.fault.description) if dump.fault else None,
            thread=dump.fault.thread if dump.fault else next(iter(dump.threads)),
            kind=dump.kind,
            is_unwinding_known=not self._leaves_search,
        )
        if not self.files:
            program = self._target.program
        return dataclasses.replace(self._target, program=program, postmortem=self._postmortem)


def _names(module: Module) -> list[str]:
    """A core has libz.so.1.3 mapped, where the loader's list says libz.so.1."""
    stem, is_versioned, version = module.name.partition(".so.")
    parts = version.split(".") if is_versioned else []
    return [module.name, *(".".join([stem, "so", *parts[:count]]) for count in range(len(parts)))]


def _link(source: Path, link: Path) -> Path:
    for make in (os.symlink, os.link):  # Windows lets few users make the first kind.
        with contextlib.suppress(OSError):
            link.parent.mkdir(parents=True, exist_ok=True)
            make(source, link)
            return link
    return source


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _engines(dump: Dump) -> tuple[str, ...]:
    """Those that can open it, the best first."""
    if dump.system != "windows":
        return ("lldb-dap", "gdb") if dump.kind == "core" else ("lldb-dap",)
    both = (*registry.WINDOWS_ENGINE, "lldb-dap", DbgEng.name)
    return tuple(dict.fromkeys(both)) if dump.kind == "minidump" else (DbgEng.name,)


async def plan_for(target: targets.Dump, settings: Settings) -> plan.Plan:
    """The plan for opening a crash dump, which has been read and checked."""
    dump = await asyncio.to_thread(read_dump, target.file)
    if target.program and not (os.path.isfile(target.program) and is_image(target.program)):
        raise BadRequest(f"{target.program.name} is no executable. Pass the one that was dumped as program.")
    if absent := Places.of(target.symbol_paths, target.cwd).absent:
        raise BadRequest(f"There is no file or folder {str(absent[0])[:300]}. Correct symbol_paths.")
    places = Places.of([*target.symbol_paths, *settings.symbol_paths], target.cwd)
    able = _engines(dump)
    adapter = (
        plan.named_adapter(target.adapter, settings)
        if target.adapter
        else registry.first_installed(able, settings)
    )
    about = ""
    if dump.kind == "kernel dump":
        about = f"{dump.path.name} is a Windows kernel dump: {dump.fault and dump.fault.description}. "
    own = settings.adapters.get(adapter)
    if registry.adapter_type(adapter, settings).name not in able or (own and own.is_remote):
        step = f"Use {' or '.join(able)}, on this machine." + (f" {DbgEng.how_to_get}" if about else "")
        raise NotSupported(f"{about}{adapter} cannot open a {dump.kind}. {step}")
    if about and not (own and own.command):
        try:
            dbgeng_tools.require(settings, "kd", "Opening it")
        except AdapterMissing as error:
            raise AdapterMissing(f"{about}{error}") from None
    target = dataclasses.replace(target, stop_on_entry=True, adapter=adapter)
    return dataclasses.replace(plan.resolve(target, settings), setup=Opening(dump, target, places))
