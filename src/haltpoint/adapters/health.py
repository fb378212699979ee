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
from typing import Literal, cast

from haltpoint.adapters import catalog, dbgeng_tools
from haltpoint.adapters.base import Adapter, Host
from haltpoint.adapters.install import INSTALLABLE, VERSION_FILE
from haltpoint.core.errors import AdapterFailed, HaltpointError
from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.core.target import Target
from haltpoint.process.run import run
from haltpoint.process.system import WINDOWS, describe_exit, find_program

VERSION_SECONDS = 10.0
_TITLES = {"native": "C, C++", "javascript": "JavaScript, TypeScript", "dotnet": ".NET"}
_TOOLCHAINS = {
    "go": ("go", "Building dlv and Go programs needs Go, which is missing."),
    "native": ("cc gcc clang", "To debug source files, install gcc or clang."),
    "rust": ("rustc", "To debug source files, install Rust, from rustup.rs."),
    "javascript": ("node", "Install Node.js."),
    "dotnet": ("dotnet", "To debug projects and .dll files, install the .NET SDK."),
}
_WINDOWS_TOOLS = {"cdb": "Windows programs", "kd": "Windows kernels"}
_VERSION = r"\d+\.\d+(?:[.-]\d+)*"


@dataclass(frozen=True)
class Finding:
    language: str
    adapter: str
    status: Literal["ok", "missing", "broken", "unchecked"]
    """`unchecked` is a declared adapter that only a session could try: a remote or a listening one."""
    version: str | None = None
    command: str | None = None
    fix: str | None = None


async def examine(settings: Settings) -> list[Finding]:
    """The adapter that each language would get, DbgEng's tools, then the others that the settings declare."""
    chosen = {
        language: catalog.first_installed(tuple(each for each in names if each != "dbgeng"), settings)
        for language, names in catalog.LANGUAGES.items()
    }
    names = list(dict.fromkeys([*chosen.values(), *settings.adapters]))
    checks = (_examine(name, settings.adapters.get(name, AdapterSettings())) for name in names)
    found = dict(zip(names, await asyncio.gather(*checks), strict=True))
    findings = []
    for language, name in chosen.items():
        finding = replace(found[name], language=_TITLES.get(language, language.title()))
        tools, advice = _TOOLCHAINS.get(language, ("", ""))
        if tools and finding.status != "unchecked" and not find_program(*tools.split()):
            finding = replace(finding, fix=f"{finding.fix or ''} {advice}".strip())
        findings.append(finding)
    others = [finding for name, finding in found.items() if name not in chosen.values()]
    return [
        *findings,
        *await asyncio.gather(*(_examine_tool(each, settings) for each in _WINDOWS_TOOLS)),
        *others,
    ]


async def _examine_tool(tool: str, settings: Settings) -> Finding:
    """One of DbgEng's."""
    finding = Finding(_WINDOWS_TOOLS[tool], tool, "ok")
    try:
        path = dbgeng_tools.find_tool(tool, settings)
        if path is None:
            return replace(finding, status="missing", fix=dbgeng_tools.HOW_TO_GET if WINDOWS else None)
        finding = replace(finding, command=str(path))
        return replace(finding, version=await _asked_version([str(path), "-version"], {}))
    except AdapterFailed as error:
        return replace(finding, status="broken", fix=f"{error} {dbgeng_tools.HOW_TO_GET}")
    except HaltpointError as error:
        return replace(finding, status="missing", fix=str(error))


async def _examine(name: str, own: AdapterSettings) -> Finding:
    kind = catalog.kind_of(name, own)
    # Finding a command asks nothing of a session.
    adapter = kind(name, Target(cwd=Path.cwd()), own, cast(Host, None))
    finding = Finding(kind.languages or " ".join(own.extensions) or "declared", name, "ok")
    how = f"Run `haltpoint install {kind.name}`." if kind.name in INSTALLABLE else kind.how_to_get
    if own.connect_port and not own.command:
        return replace(finding, status="unchecked", command=f"{own.connect_host}:{own.connect_port}")
    try:
        argv = adapter.declared_command() or kind.find()
    except HaltpointError as error:
        return replace(finding, status="missing", fix=str(error))
    if not argv:
        fix = how or f"Set adapters.{name}.command or .connect_port in the settings."
        return replace(finding, status="missing", fix=fix)
    finding = replace(finding, command=" ".join(argv))
    if adapter.is_remote:
        return replace(finding, status="unchecked")
    try:
        return replace(finding, version=await _version(adapter, argv))
    except AdapterFailed as error:
        step = f"Correct adapters.{name} in the settings." if own.command else how
        return replace(finding, status="broken", fix=f"{error} {step}")


async def _version(adapter: Adapter, argv: list[str]) -> str | None:
    """Raises AdapterFailed if the debugger cannot run."""
    own = adapter.own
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
    if scripts or is_wrapped or type(adapter) is Adapter or not adapter.version_flag:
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
