"""Installs a debugger into haltpoint's own folder. An interrupted install leaves nothing there."""

import asyncio
import contextlib
import functools
import hashlib
import os
import platform
import re
import shutil
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from haltpoint.adapters.releases import RELEASES
from haltpoint.core.errors import AdapterFailed, AdapterMissing, HaltpointError, NotSupported
from haltpoint.core.folders import adapters_folder
from haltpoint.process.run import run
from haltpoint.process.system import find_program

INSTALLABLE = ("dlv", *RELEASES)
MAX_DOWNLOAD_BYTES = 300 << 20
STALL_SECONDS = 30.0
VERSION_FILE = ".installed"

_DELVE = "github.com/go-delve/delve/cmd/dlv"
_PINNED_DELVE, _ITS_GO_MINORS = "v1.27.2", range(25, 28)
_OLDEST_GO_MINOR = 18
_MACHINES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}

Progress = Callable[[str], None]
_Fill = Callable[[Path, Progress], Awaitable[None]]


class Job:
    """One install, in the background. It goes on when a caller is cancelled, until the event loop ends."""

    def __init__(self, name: str) -> None:
        self.progress = "starting"
        self.task = asyncio.create_task(_install(name, functools.partial(setattr, self, "progress")))
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._reported = False

    async def outcome(self, seconds: float | None = None) -> str | None:
        """What was done; None if it is still going on after `seconds`."""
        await asyncio.wait([self.task], timeout=seconds)
        if not self.task.done():
            return None
        self._reported = True
        return self.task.result()

    @property
    def is_news(self) -> bool:
        """Whether it is still running, or has a result that no caller has received."""
        is_ours = self.task.get_loop() is asyncio.get_running_loop()
        return is_ours and not self._reported and not self.task.cancelled()


_jobs: dict[Path, Job] = {}


def begin(name: str) -> Job:
    """The install of an adapter in INSTALLABLE that is under way, or else a new one."""
    folder = adapters_folder() / name
    if folder not in _jobs or not _jobs[folder].is_news:
        _jobs[folder] = Job(name)
    return _jobs[folder]


async def install(name: str) -> str:
    """Installs the adapter, and says what was done. Cancelling this leaves the install going on."""
    return str(await begin(name).outcome())


def this_platform() -> str:
    machine = platform.machine().lower()
    return f"{sys.platform}-{_MACHINES.get(machine, machine)}"


async def _install(name: str, report: Progress) -> str:
    version, entry, fill = await _plan_delve() if name == "dlv" else _plan_release(name)
    folder = adapters_folder() / name
    work = folder.with_name(f".{name}.work")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        report("waiting for another haltpoint, which is installing it")
        from filelock import AsyncFileLock

        async with AsyncFileLock(folder.with_name(f".{name}.lock"), run_in_executor=False):
            if _has(folder, entry) and _version_in(folder) == version:
                return f"{name} {version} is already installed in {folder}."
            shutil.rmtree(work, ignore_errors=True)  # What a killed install left.
            work.mkdir()
            try:
                await fill(work / "new", report)
                if not _has(work / "new", entry):
                    raise AdapterFailed(f"It has no {entry}.")
                (work / "new" / VERSION_FILE).write_text(version, encoding="utf-8")
                _replace(folder, work / "new", work / "old")
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except HaltpointError as error:
        raise type(error)(f"Cannot install {name} {version}. {error}") from None
    except OSError as error:
        raise AdapterFailed(
            f"Cannot install {name} in {folder}: {error.strerror or error}. "
            "Make room there, or set HALTPOINT_HOME to a folder that you can write to."
        ) from None
    needs_node = name == "js-debug" and not find_program("node")
    return f"Installed {name} {version} in {folder}." + " It needs Node.js, which is missing." * needs_node


def _has(folder: Path, entry: str) -> bool:
    return any(os.path.isfile(folder / name) for name in (entry, f"{entry}.exe"))


def _version_in(folder: Path) -> str | None:
    with contextlib.suppress(OSError):
        return (folder / VERSION_FILE).read_text(encoding="utf-8", errors="replace")
    return None


def _replace(folder: Path, new: Path, old: Path) -> None:
    if os.path.lexists(folder):
        folder.rename(old)
    try:
        new.rename(folder)
    except OSError:
        if os.path.lexists(old):
            old.rename(folder)
        raise


def _plan_release(name: str) -> tuple[str, str, _Fill]:
    release = RELEASES[name]
    file = release.files.get(this_platform()) or release.files.get("any")
    if file is None:
        raise NotSupported(
            f"{name} {release.version} has no release for {this_platform()}, only for "
            f"{', '.join(release.files)}. Build it, and put it on PATH or in adapters.{name}.command."
        )

    async def fill(folder: Path, report: Progress) -> None:
        from haltpoint.adapters.archives import unpack

        archive = folder.with_name("archive")
        await _download(release.address + file[0], file[1], archive, report)
        report("unpacking")
        await asyncio.to_thread(unpack, archive, folder)
        # An archive made on Windows has no modes.
        if os.path.isfile(folder / release.entry):
            (folder / release.entry).chmod(0o755)

    return release.version, release.entry, fill


async def _download(url: str, sha256: str, path: Path, report: Progress) -> None:
    import httpx2

    digest, size = hashlib.sha256(), 0
    report(f"connecting to {httpx2.URL(url).host}")
    try:
        async with (
            httpx2.AsyncClient(follow_redirects=True, timeout=STALL_SECONDS) as client,
            client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response,
        ):
            if response.status_code != httpx2.codes.OK:
                raise AdapterFailed(f"{url} answers {response.status_code}. Try again later.")
            length = int(response.headers.get("Content-Length", 0))
            with open(path, "wb") as file:
                async for data in response.aiter_raw():
                    size += len(data)
                    if max(size, length) > MAX_DOWNLOAD_BYTES:
                        raise AdapterFailed(f"{url} is larger than {MAX_DOWNLOAD_BYTES >> 20} MB.")
                    digest.update(data)
                    file.write(data)
                    report(f"downloaded {size / 1e6:.1f}{f' of {length / 1e6:.1f}' * bool(length)} MB")
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, ImportError) as error:  # The last: a bad proxy.
        reason = "it stalled" if isinstance(error, httpx2.TimeoutException) else str(error).rstrip(".")
        raise AdapterFailed(
            f"The download of {url} failed: {reason or type(error).__name__}. "
            "Check the network and HTTPS_PROXY, then try again."
        ) from None
    if digest.hexdigest() != sha256:
        raise AdapterFailed(
            f"{url} has the SHA-256 {digest.hexdigest()}, not {sha256}, so it was discarded. "
            "Check for a proxy that changes downloads."
        )


def delve_for(go_minor: int) -> str:
    """Delve 1.N supports Go 1.N and the two before it. Go reads `v1.N` as its newest patch."""
    if go_minor in _ITS_GO_MINORS:
        return _PINNED_DELVE
    return "latest" if go_minor > _ITS_GO_MINORS[-1] else f"v1.{max(go_minor, _OLDEST_GO_MINOR + 2)}"


async def _plan_delve() -> tuple[str, str, _Fill]:
    go = find_program("go")
    if go is None:
        raise AdapterMissing("Installing dlv needs Go, which is missing. Get it from go.dev/dl.")
    # Settings for the user's own builds would cross-compile dlv, or look for it in their vendor folder.
    env = {name: value for name, value in os.environ.items() if name not in ("GOOS", "GOARCH", "GOFLAGS")}
    env |= {"GOTOOLCHAIN": "local", "GOWORK": "off", "GO111MODULE": "on"}
    said = (await run([str(go), "version"], env=env, merge=True)).stdout
    found = re.search(r"go1\.(\d+)", said)
    if found is None or int(found[1]) < _OLDEST_GO_MINOR:
        raise NotSupported(
            f"Installing dlv needs Go 1.{_OLDEST_GO_MINOR} or newer. {go} says: {said.strip()[:300]}"
        )
    version = delve_for(int(found[1]))

    async def fill(folder: Path, report: Progress) -> None:
        folder.mkdir()
        report("building with go install")
        argv = [str(go), "install", f"{_DELVE}@{version}"]
        done = await run(argv, cwd=folder, env={**env, "GOBIN": str(folder)}, merge=True)
        if done.code:
            raise AdapterFailed(f"go install says:\n{done.stdout.strip()[-2000:]}")

    return f"{version.removeprefix('v')} for Go 1.{found[1]}", "dlv", fill
