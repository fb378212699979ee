"""Which debuggers are here, their versions, and what would fix the others."""

import asyncio
import contextlib
import importlib.metadata
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from haltpoint.adapters import browsers, dbgeng_tools, registry
from haltpoint.adapters.base import Adapter, declared_command
from haltpoint.adapters.install import INSTALLABLE, VERSION_FILE
from haltpoint.core.errors import AdapterFailed, HaltpointError
from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.languages.registry import LANGUAGES, served_by
from haltpoint.process.run import run
from haltpoint.process.system import WINDOWS, describe_exit, find_program

VERSION_SECONDS = 10.0
_WINDOWS_TOOLS = {"cdb": "Windows programs", "kd": "Windows kernels"}
_VERSION = r"\d+\.\d+(?:[.-]\d+)*"


@dataclass(frozen=True)
class Health:
    language: str
    adapter: str
    status: Literal["ok", "missing", "broken", "unchecked"]
    """`unchecked` is a declared adapter that only a session could try: a remote or a listening one."""
    version: str | None = None
    command: str | None = None
    fix: str | None = None


async def examine(settings: Settings) -> list[Health]:
    """The adapter that each language would get, DbgEng's tools, then the others that the settings declare."""
    chosen = {
        language: registry.first_installed([each for each in language.adapters if each != "dbgeng"], settings)
        for language in LANGUAGES
    }
    names = list(dict.fromkeys([*chosen.values(), *settings.adapters]))
    checks = (_examine(name, settings) for name in names)
    found = dict(zip(names, await asyncio.gather(*checks), strict=True))
    listed = []
    for language, name in chosen.items():
        health = replace(found[name], language=language.title)
        tools, advice = language.toolchain or ((), "")
        if tools and health.status != "unchecked" and not find_program(*tools):
            health = replace(health, fix=f"{health.fix or ''} {advice}".strip())
        listed.append(health)
    others = [health for name, health in found.items() if name not in chosen.values()]
    return [
        *listed,
        await _examine_browser(),
        *await asyncio.gather(*(_examine_tool(each, settings) for each in _WINDOWS_TOOLS)),
        *others,
    ]


async def _examine_browser() -> Health:
    """The browser that a page would be opened in. Its debugger is JavaScript's."""
    health = Health("Pages", "browser", "ok")
    if (path := browsers.find()) is None:
        return replace(health, status="missing", fix=browsers.HOW_TO_GET)
    health = replace(health, command=str(path))
    try:  # On Windows it would open a window instead of answering.
        return (
            health if WINDOWS else replace(health, version=await _asked_version([str(path), "--version"], {}))
        )
    except AdapterFailed as error:
        return replace(health, status="broken", fix=f"{error} {browsers.HOW_TO_GET}")


async def _examine_tool(tool: str, settings: Settings) -> Health:
    """The health of one of DbgEng's tools."""
    health = Health(_WINDOWS_TOOLS[tool], tool, "ok")
    try:
        path = dbgeng_tools.find_tool(tool, settings)
        if path is None:
            return replace(health, status="missing", fix=dbgeng_tools.HOW_TO_GET if WINDOWS else None)
        health = replace(health, command=str(path))
        return replace(health, version=await _asked_version([str(path), "-version"], {}))
    except AdapterFailed as error:
        return replace(health, status="broken", fix=f"{error} {dbgeng_tools.HOW_TO_GET}")
    except HaltpointError as error:
        return replace(health, status="missing", fix=str(error))


async def _examine(name: str, settings: Settings) -> Health:
    kind, own = registry.adapter_type(name, settings), settings.adapters.get(name, AdapterSettings())
    titles = ", ".join(each.title for each in served_by(kind))
    health = Health(titles or " ".join(own.extensions) or "declared", name, "ok")
    how = f"Run `haltpoint install {kind.name}`." if kind.name in INSTALLABLE else kind.how_to_get
    if own.connect_port and not own.command:
        return replace(health, status="unchecked", command=f"{own.connect_host}:{own.connect_port}")
    try:
        argv = declared_command(name, own) or kind.find()
    except HaltpointError as error:
        return replace(health, status="missing", fix=str(error))
    if not argv:
        fix = how or f"Set adapters.{name}.command or .connect_port in the settings."
        return replace(health, status="missing", fix=fix)
    health = replace(health, command=" ".join(argv))
    if own.is_remote:
        return replace(health, status="unchecked")
    try:
        return replace(health, version=await _version(kind, own, argv))
    except AdapterFailed as error:
        step = f"Correct adapters.{name} in the settings." if own.command else how
        return replace(health, status="broken", fix=f"{error} {step}")


async def _version(adapter: type[Adapter], own: AdapterSettings, argv: list[str]) -> str | None:
    """Raises AdapterFailed if the debugger cannot run."""
    if adapter.name == "debugpy" and not own.command:
        return importlib.metadata.version("debugpy")
    folder = Path(own.cwd or ".").expanduser()
    scripts = [
        folder / word for word in argv[1:2] if word.endswith((".js", ".mjs", ".cjs", ".py", ".rb", ".sh"))
    ]
    if scripts and not os.path.isfile(scripts[0]):
        raise AdapterFailed(f"There is no file {scripts[0]}.")
    # An unknown adapter may take any flag as an order to start; an interpreter would give its own version.
    is_wrapped = re.match(r"(python|bundle|npx|env|(ba|z)?sh)\b", Path(argv[0]).stem.rstrip("0123456789."))
    if scripts or is_wrapped or adapter is Adapter or not adapter.version_flag:
        return None if is_wrapped and not scripts else _version_near((scripts or [Path(argv[0])])[0])
    return await _asked_version([argv[0], adapter.version_flag], own.env)


async def _asked_version(asked: list[str], env: Mapping[str, str]) -> str | None:
    try:
        async with asyncio.timeout(VERSION_SECONDS):
            done = await run(asked, env={**os.environ, **env}, merge=True)
    except TimeoutError:
        raise AdapterFailed(f"`{' '.join(asked)}` gave no answer in {VERSION_SECONDS:g} s.") from None
    except OSError as error:
        raise AdapterFailed(f"Cannot start {asked[0]}: {error.strerror}.") from None
    if done.code:
        said = " ".join(done.stdout.split())[:300].rstrip(".")
        raise AdapterFailed(f"`{' '.join(asked)}` failed ({describe_exit(done.code)}){said and ': '}{said}.")
    # gdb puts its packager's version first, in brackets.
    found = re.search(_VERSION, re.sub(r"\([^)\n]*\)", "", done.stdout))
    return found[0] if found else None


def _version_near(file: Path) -> str | None:
    for folder in Path(os.path.realpath(file)).parents[:3]:
        for name in (VERSION_FILE, "version.json", "package.json"):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                text = (folder / name).read_text(encoding="utf-8-sig")
                return text if name == VERSION_FILE else str(json.loads(text)["version"]).removeprefix("v")
    return None
