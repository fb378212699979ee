"""Fetching from symbol stores and debuginfod servers, into a cache and within a deadline."""

import asyncio
import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from haltpoint.core.folders import cache_folder
from haltpoint.machine.dumps import pruning
from haltpoint.machine.dumps.headers import belongs
from haltpoint.machine.dumps.model import Module

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 4 << 30
_DOWNLOADS_PER_SERVER = 6


@dataclass(frozen=True)
class Server:
    url: str
    cache: Path | None = None

    @property
    def host(self) -> str:
        """Its name, without any credentials."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


@dataclass(frozen=True)
class FileRequest:
    module: Module
    keys: Sequence[str]
    """The places under a server's root where the file may be, the best first."""
    on_found: Callable[[Path], None]


def symbol_keys(module: Module) -> list[str]:
    """The paths under which a store may keep a module's symbols."""
    name, key = module.debug_file or module.name, module.debug_id
    keys = [f"buildid/{module.build_id}/debuginfo"] if module.build_id else []
    if key and name.lower().endswith(".pdb"):
        return [f"{name}/{key}/{name}", f"{name}/{key}/{name[:-4]}.sym"]
    return [*keys, f"{name}/{key}/{name}.sym"] if key else keys


def image_keys(module: Module) -> list[str]:
    """The paths under which a store may keep a module's executable."""
    if module.build_id:
        return [f"buildid/{module.build_id}/executable"]
    return [f"{module.name}/{module.timestamp:08X}{module.size:x}/{module.name}"] if module.timestamp else []


async def fetch(servers: Sequence[Server], wanted: Sequence[FileRequest], seconds: float) -> list[str]:
    """Calls `on_found` for each file as it arrives, and returns a note for each server that failed."""
    missing = [each for each in wanted if not await asyncio.to_thread(_from_cache, servers, each)]
    if not any(each.keys for each in missing):
        return []
    import httpx2

    problems: dict[str, str] = {}
    waiting: list[Server] = []
    slots = {server: asyncio.Semaphore(_DOWNLOADS_PER_SERVER) for server in servers}
    fetched: set[int] = set()

    async def ask(client: "httpx2.AsyncClient", server: Server, index: int) -> None:
        each = missing[index]
        waiting.append(server)
        async with slots[server]:
            for key in each.keys:
                if index in fetched or server.host in problems:
                    break
                try:
                    path = await _download(client, server, key, each.module)
                except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
                    problems[server.host] = f"failed: {str(error).rstrip('.') or type(error).__name__}"
                    break
                if path and index not in fetched:
                    fetched.add(index)
                    each.on_found(path)
        waiting.remove(server)

    try:
        async with (
            asyncio.timeout(seconds),
            httpx2.AsyncClient(follow_redirects=True, timeout=None) as client,
        ):
            await asyncio.gather(*(ask(client, one, n) for n in range(len(missing)) for one in servers))
    except TimeoutError:
        late = f"did not finish within {seconds:.3g} s (symbol_timeout_ms). What it sent is cached"
        problems |= {server.host: late for server in waiting}
    except (ValueError, ImportError) as error:  # a bad proxy
        problems |= {server.host: f"failed: {error}" for server in servers}
    return [f"The symbol server {host} {problem}." for host, problem in problems.items()]


async def prune_cache(max_bytes: int) -> None:
    """Only our own cache. A folder that the user has named may be another debugger's too."""
    await asyncio.to_thread(pruning.prune, cache_folder() / "symbols", max_bytes)


def _cached(server: Server, key: str) -> Path:
    return (server.cache or cache_folder() / "symbols") / key


def _from_cache(servers: Sequence[Server], wanted: FileRequest) -> bool:
    for path in (_cached(server, key) for key in wanted.keys for server in servers):
        if belongs(path, wanted.module):
            if path.is_relative_to(cache_folder()):
                with contextlib.suppress(OSError):
                    os.utime(path)  # Pruning goes by the last use.
            wanted.on_found(path)
            return True
    return False


async def _download(client: "httpx2.AsyncClient", server: Server, key: str, module: Module) -> Path | None:
    url, path = f"{server.url.rstrip('/')}/{quote(key, errors='replace')}", _cached(server, key)
    miss = cache_folder() / "symbols" / "missing" / hashlib.sha256(url.encode()).hexdigest()[:32]
    with contextlib.suppress(OSError):
        if time.time() - miss.stat().st_mtime < pruning.MISS_SECONDS:
            return None
    async with client.stream("GET", url) as response:
        if response.status_code == 404:
            miss.parent.mkdir(parents=True, exist_ok=True)
            miss.touch()
            return None
        if response.status_code == 403:  # Object stores say so of a file that they lack.
            return None
        if response.status_code != 200:
            raise ValueError(f"it answered {response.status_code}")
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                async for chunk in response.aiter_bytes():
                    if file.tell() + file.write(chunk) > MAX_BYTES:
                        raise ValueError(f"{path.name} is over {MAX_BYTES >> 30} GB")
            if not await asyncio.to_thread(belongs, Path(partial), module):
                return None
            os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
    return path
