"""Has Maven or Gradle compile a module, and tell its class path."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from haltpoint.adapters import jdk
from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.target import Target
from haltpoint.languages.building import build_failure
from haltpoint.languages.java.mains import Main
from haltpoint.languages.java.projects import Project

_GRADLE_SCRIPT = Path(__file__).with_name("describe.gradle")
_MAVEN_ADVICE = re.compile(r"(?ms)^\[ERROR\] (-> \[Help 1\]|To see the full stack).*")
_GRADLE_ADVICE = re.compile(r"(?ms)^(\* Try:|> Compilation failed; see the compiler output below).*")


class Built(NamedTuple):
    class_paths: list[str]
    vm_args: tuple[str, ...] = ()
    java: str | None = None
    """What the build would run it with, if it says."""


async def build(host: Host, target: Target, project: Project, main: Main) -> Built:
    """`project.module` is the one that holds the main class."""
    source_set = source_set_of(main.file, project)
    if project.tool == "maven":
        return await _maven(host, target, project, main, source_set == "test")
    return await _gradle(host, target, project, source_set)


def source_set_of(file: Path, project: Project) -> str:
    """Such as `main` or `test`."""
    found = re.match(r"src/([^/]+)/(java|kotlin)/", file.relative_to(project.module).as_posix())
    return found[1] if found else "main"


def failure(tool: str, output: str) -> AdapterFailed:
    """A build tool's complaint, without its colours, its repeats and its standing advice."""
    said = re.sub(r"\x1b\[[\d;]*m", "", output)
    said = _GRADLE_ADVICE.sub("", _MAVEN_ADVICE.sub("", said))
    if tool == "maven":
        said = "\n".join(dict.fromkeys(line.removeprefix("[ERROR] ") for line in said.splitlines()))
    return AdapterFailed(f"{build_failure(tool.title(), said)}\nCorrect that, and launch again.")


async def _maven(host: Host, target: Target, project: Project, main: Main, is_test: bool) -> Built:
    listing = host.scratch() / "class-path.txt"
    env = target.environment()
    if target.runtime and (java := jdk.find_java(target)).has_compiler:
        env["JAVA_HOME"] = str(java.home)
    # Each module writes the listing in turn, and the one that was asked for is built last.
    only = ["-pl", os.path.relpath(project.module, project.root), "-am"]
    # Only after test-compile can Maven resolve a dependency on another module's tests.
    goals = ["test-compile", "dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
    scope = [] if is_test else ["-DincludeScope=runtime", "-Dmaven.test.skip=true"]
    await _run(host, project, ["-B", "-q", *only, *goals, *scope], env)
    libraries = listing.read_text(encoding="utf-8", errors="replace").strip() if listing.exists() else ""
    own = [_output_folder(project.module, main), project.module / "target" / "classes"]
    return Built([*map(str, dict.fromkeys(own)), *filter(None, libraries.split(os.pathsep))])


def _output_folder(module: Path, main: Main) -> Path:
    """Where Maven has put a class, which the pom may choose."""
    inner = f"{main.name.replace('.', '/')}.class"
    found = list(module.glob(f"target/*classes/{inner}")) or list(module.rglob(inner))
    if not found:
        raise AdapterFailed(f"Maven built no {main.name} in {module}. Pass its .class file as program.")
    return max(found, key=os.path.getmtime).parents[inner.count("/")]


async def _gradle(host: Host, target: Target, project: Project, source_set: str) -> Built:
    answer = host.scratch() / "launch.json"
    asked = {"module": project.module, "sourceSet": source_set, "answer": answer}
    flags = [f"-Phaltpoint.{name}={value}" for name, value in asked.items()]
    # A daemon would be ended with the build, under whoever else had begun to use it.
    flags += ["--no-daemon", "-q", "--console=plain", "-Dorg.gradle.configuration-cache=false"]
    await _run(host, project, [*flags, "-I", str(_GRADLE_SCRIPT), "haltpointDescribe"], target.environment())
    if not answer.exists():
        raise AdapterFailed(
            f"Gradle has no Java sources called {source_set} in {project.module}. "
            "Build it yourself, and pass the class as module, with adapter_args.classPaths."
        )
    said = json.loads(answer.read_text(encoding="utf-8"))
    return Built(said["classPaths"], tuple(said["vmArgs"]), said["java"])


async def _run(host: Host, project: Project, arguments: list[str], env: dict[str, str]) -> None:
    done = await host.build([*project.command(env), *arguments], project.root, env)
    if done.code:
        raise failure(project.tool, done.stdout + done.stderr)
