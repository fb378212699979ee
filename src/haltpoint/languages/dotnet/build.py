"""Building a .NET project, or a lone C# file, and the command that runs the result."""

import html
import os
import re
from collections.abc import Mapping
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest
from haltpoint.core.target import Target
from haltpoint.languages.building import build_failure, find_runtime
from haltpoint.process.system import find_program

PROJECTS = (".csproj", ".fsproj", ".vbproj")
_SOURCES = (".cs", ".fs", ".vb")
_QUIET = {"DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "MSBUILDTERMINALLOGGER": "off"}
_LONE_PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
    <Nullable>annotations</Nullable>
    <AllowUnsafeBlocks>true</AllowUnsafeBlocks>
    <UseAppHost>false</UseAppHost>
    <EnableDefaultItems>false</EnableDefaultItems>
  </PropertyGroup>
  <ItemGroup><Compile Include="{}" /></ItemGroup>
</Project>
"""


def find_dotnet(target: Target) -> Path:
    if found := find_runtime(target, "dotnet"):
        return found
    root = target.environment().get("DOTNET_ROOT")
    if found := find_program("dotnet", extra_folders=[root] if root else []):
        return found
    raise AdapterMissing("This needs dotnet. Install the .NET SDK, or pass its dotnet as runtime.")


async def command_for(host: Host, target: Target, program: Path) -> list[str]:
    """What runs a project, a source file, an assembly or an app host; the first two are built."""
    suffix = program.suffix.lower()
    if program.is_dir() or suffix in (*PROJECTS, *_SOURCES):
        dotnet = find_dotnet(target)
        assembly = await _build(host, dotnet, _project_of(host, program), target.environment(_QUIET))
        return [str(dotnet), str(assembly)]
    if suffix in (".sln", ".slnx"):
        raise BadRequest(f"{program.name} is a solution. Pass one of its projects as program.")
    if suffix != ".dll":
        return [str(program)]
    if not _is_runnable(program):
        raise BadRequest(
            f"{program.name} has no {program.stem}.runtimeconfig.json beside it, so dotnet cannot run it. "
            "Pass the application's .dll, from its bin folder, or its project."
        )
    return [str(find_dotnet(target)), str(program)]


def _is_runnable(assembly: Path) -> bool:
    return os.path.isfile(assembly.with_suffix(".runtimeconfig.json"))


def _project_of(host: Host, program: Path) -> Path:
    if program.suffix.lower() in PROJECTS and not program.is_dir():
        return program
    for folder in [program] if program.is_dir() else program.parents:
        found = sorted(path for suffix in PROJECTS for path in folder.glob(f"*{suffix}"))
        if len(found) > 1:
            raise BadRequest(
                f"{folder} has several projects. Pass one of: {', '.join(p.name for p in found)}."
            )
        if found:
            return found[0]
    if program.is_dir() or program.suffix.lower() != ".cs":
        raise BadRequest(
            f"There is no project file for {program}. Pass a project or a built .dll as program."
        )
    project = host.scratch() / "program.csproj"
    literal = re.sub(r"[%$@';?*]", lambda special: f"%{ord(special[0]):02X}", str(program))
    project.write_text(_LONE_PROJECT.format(html.escape(literal)), encoding="utf-8")
    return project


async def _build(host: Host, dotnet: Path, project: Path, env: Mapping[str, str]) -> Path:
    # Build servers would be ended with the build, under whoever else had begun to use them.
    alone = ["-nodeReuse:false", "-p:UseSharedCompilation=false"]
    flags = ["-c", "Debug", "-v:minimal", "-clp:NoSummary", *alone]
    done = await host.build([str(dotnet), "build", f"./{project.name}", *flags], project.parent, env)
    said = done.stdout + done.stderr
    if done.code:
        errors = (
            re.sub(r" \[[^\[\]]*proj\b.*\]$", "", line) for line in said.splitlines() if ": error " in line
        )
        raise build_failure("dotnet", "\n".join(dict.fromkeys(errors)) or said)
    # Each project says `NAME -> ASSEMBLY`, in any locale, and once for each framework that it targets.
    built = [Path(path) for path in re.findall(rf"(?m)^\s*{re.escape(project.stem)} -> (.+?)\s*$", said)]
    if runnable := [path for path in built if _is_runnable(path)]:
        return runnable[-1]
    if built:
        raise BadRequest(
            f"{project.name} builds no .NET application. Pass a project whose OutputType is Exe."
        )
    raise AdapterFailed(f"dotnet did not say where it built {project.name}. Pass the .dll as program.")
