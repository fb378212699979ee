"""Finding each module's executable and symbols. Only a file of the dumped build is taken."""

import asyncio
import contextlib
import functools
import itertools
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from haltpoint.core.errors import BadRequest
from haltpoint.machine.dumps import servers
from haltpoint.machine.dumps.headers import PE, belongs, is_image, reader, with_pdb_id
from haltpoint.machine.dumps.model import Dump, Module
from haltpoint.machine.dumps.servers import FileRequest, Server

_MAX_FILES = 20_000
_SYSTEM_DEBUG = Path("/usr/lib/debug")
_NAMES_BYTES = 1 << 18


@dataclass
class Places:
    """What `symbol_paths` names."""

    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, entries: Iterable[str], cwd: Path) -> "Places":
        places = cls()
        for entry in entries:
            is_whole = os.path.exists(cwd / entry)
            for part in [entry] if is_whole else filter(None, map(str.strip, entry.split(";"))):
                places._add(part, cwd)
        return places

    def _add(self, entry: str, cwd: Path) -> None:
        is_store = re.match(r"(?i)(srv|cache|debuginfod)\*", entry)
        cache = None
        for part in filter(None, entry.split("*")[1:] if is_store else [entry]):
            if "://" in part:
                self.servers.append(Server(_checked_url(part), cache))
                continue
            path = Path(os.path.abspath(cwd / os.path.expanduser(part)))
            if os.path.isdir(path):
                self.folders.append(path)
            elif os.path.isfile(path):
                self.files.append(path)
            elif not is_store:
                self.absent.append(path)
            # A prompt written for Windows names a drive that other systems lack.
            if os.name == "nt" or not re.match(r"[A-Za-z]:", part):
                cache = cache or path


def _checked_url(url: str) -> str:
    with contextlib.suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise BadRequest("A server in symbol_paths must be an http or https URL, or srv*CACHE*URL.")


@dataclass
class Files:
    """The files found for one module."""

    image: Path | None = None
    symbols: Path | None = None
    other_build: Path | None = None
    """A file of the right name that does not match."""
    wants_pdb: bool = False
    """Its own code is described in a PDB, so any DWARF in it is only its runtime's."""

    @property
    def has_symbols(self) -> bool:
        return bool(self.symbols or (self.image and not self.wants_pdb and _has_dwarf(self.image)))


def _has_dwarf(path: Path) -> bool:
    """Whether an executable has DWARF, going by its sections' names, which linkers put last."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        read, length = reader(file), file.seek(0, 2)
        if read(0, 2) == PE:  # A long name, as DWARF's are, is an offset into the strings.
            return len(re.findall(rb"/\d{1,7}\0", read(0, 4096))) > 2
        return any(b"debug_info\0" in read(at, _NAMES_BYTES) for at in (max(length - _NAMES_BYTES, 0), 0))
    return False


class Search:
    """Fills in `files` for each module of a dump: from this machine first, then from servers."""

    def __init__(self, dump: Dump, program: Path | None, places: Places, cwd: Path) -> None:
        self.dump, self.program, self.places = dump, program, places
        self.files = {module: Files() for module in dump.modules}
        self.notes = [f"There is no {path}, which the setting symbol_paths names." for path in places.absent]
        nearby = [program.parent, dump.path.parent, cwd] if program else [dump.path.parent, cwd]
        self._nearby_folders = list(dict.fromkeys(nearby))
        self._by_name: dict[str, list[Path]] = {}

    async def run(self, seconds: float, cache_bytes: int) -> None:
        await asyncio.to_thread(self._search_local_files)
        if not self.places.servers:
            return
        deadline = time.monotonic() + seconds
        before = set(self._requests())
        problems = await servers.fetch(self.places.servers, list(self._requests().values()), seconds)
        # An executable that has just come may be the first to tell which PDB is its own.
        more = [each for keys, each in self._requests().items() if keys not in before]
        if more and not problems:
            problems = await servers.fetch(self.places.servers, more, deadline - time.monotonic())
        self.notes += problems
        await servers.prune_cache(cache_bytes)

    def _requests(self) -> dict[tuple[str, ...], FileRequest]:
        wanted = []
        for module, files in self.files.items():
            known = self._with_pdb_id(module)
            files.wants_pdb = known.debug_file.lower().endswith(".pdb")
            if not files.has_symbols:
                found = functools.partial(setattr, files, "symbols")
                wanted.append(FileRequest(known, servers.symbol_keys(known), found))
            if not files.image:
                found = functools.partial(setattr, files, "image")
                wanted.append(FileRequest(module, servers.image_keys(module), found))
        return {tuple(each.keys): each for each in wanted}

    def _search_local_files(self) -> None:
        walks = [self._walk(folder, is_deep=True) for folder in self.places.folders]
        walks += [self._walk(folder, is_deep=False) for folder in self._nearby_folders]
        for path in itertools.chain(self.places.files, *walks):
            self._by_name.setdefault(path.name.lower(), []).append(path)
        given = [*([self.program] if self.program else []), *self.places.files]
        for index, (module, files) in enumerate(self.files.items()):
            # A file that was passed may have been renamed, where an id can tell whose it is.
            is_identified = index == 0 or module.build_id or module.timestamp
            images = [each for each in given if is_identified and each.suffix not in (".debug", ".dbg")]
            versions = [e for e in self._by_name if module.build_id and e.startswith(f"{module.name}.")]
            versions = [each for each in versions if each[-1].isdigit()]  # libz.so.1.3, for libz.so.1
            named = self._candidates([module.name, *versions], servers.image_keys(module))
            if os.path.isabs(module.path) and not module.path.startswith(("//", "\\\\")):
                named.append(Path(module.path))
            named = [each for each in named if os.path.isfile(each)]
            files.image = next((e for e in (*images, *named) if is_image(e) and belongs(e, module)), None)
            known = self._with_pdb_id(module)
            debug = [each for each in self._symbol_files(known, index == 0) if each != files.image]
            files.wants_pdb = known.debug_file.lower().endswith(".pdb")
            if files.has_symbols:
                continue
            files.symbols = next((each for each in debug if _is_symbols(each) and belongs(each, known)), None)
            others = [*([] if files.image else named), *([] if files.symbols else debug)]
            files.other_build = next(
                (e for e in others if e not in given and os.path.isfile(e) and not belongs(e, known)), None
            )
        used = {path for files in self.files.values() for path in (files.image, files.symbols)}
        self.notes += [
            f"{path.name} matches no module of the dump, so it is not used."
            for path in self.places.files
            if path not in used and not any(belongs(path, self._with_pdb_id(e)) for e in self.files)
        ]

    def _with_pdb_id(self, module: Module) -> Module:
        image = self.files[module].image
        lacks_id = self.dump.system == "windows" and not module.debug_id
        return with_pdb_id(module, image) if image and lacks_id else module

    def _symbol_files(self, module: Module, is_main: bool) -> list[Path]:
        stems = dict.fromkeys(
            re.sub(r"(?i)\.(exe|dll|pdb)$", "", name) for name in (module.debug_file, module.name) if name
        )
        names = [module.debug_file, *(stem + end for stem in stems for end in (".pdb", ".debug", ".dbg"))]
        names += [f"{module.name}.debug", *(f"{stem}.sym" for stem in (*stems, module.name))]
        if image := self.files.get(module, Files()).image:
            names.append(f"{image.name}.debug")
        keys = servers.symbol_keys(module)
        system = []
        if module.build_id:
            keys.insert(0, f".build-id/{module.build_id[:2]}/{module.build_id[2:]}.debug")
            system = [_SYSTEM_DEBUG / keys[0]]
        given = [e for e in self.places.files if is_main or (module.debug_id and e.suffix.lower() != ".pdb")]
        return [*given, *self._candidates([*names, module.name], keys), *system]

    def _candidates(self, names: Iterable[str], keys: Sequence[str]) -> list[Path]:
        stored = [folder / key for folder in self.places.folders for key in keys]
        return [*stored, *(path for name in names for path in self._by_name.get(name.lower(), ()))]

    def _walk(self, folder: Path, is_deep: bool) -> Iterator[Path]:
        count = 0
        for parent, _, names in os.walk(folder):
            yield from (Path(parent, name) for name in names[:_MAX_FILES])
            count += len(names) + 1
            if not is_deep:
                return
            if count > _MAX_FILES:
                self.notes.append(f"Only {_MAX_FILES} files under {folder} were searched. Name a subfolder.")
                return


def _is_symbols(path: Path) -> bool:
    return os.path.isfile(path) and (not is_image(path) or _has_dwarf(path))
