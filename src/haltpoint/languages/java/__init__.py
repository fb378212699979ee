"""Java."""

import dataclasses
from pathlib import Path

from haltpoint.adapters import jdk
from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch, Target
from haltpoint.languages.base import Language, Toolchain
from haltpoint.languages.building import build_failure
from haltpoint.languages.java import projects, sources, syntax


class Java(Language):
    name = "java"
    title = "Java"
    aliases = ("jvm",)
    adapters = ("jdi",)
    toolchain = Toolchain((), "")
    suffixes = (".java", ".jar", ".class")
    project_files = projects.PROJECT_FILES
    runtimes = ("java",)
    ports = (5005,)
    grammars = syntax.GRAMMARS
    reads_input_anywhere = True

    async def prepare(self, target: Target, host: Host) -> Target:
        places = [each for each in (target.program, target.cwd, self.root) if each]
        own: dict[str, object] = {"sourcePaths": [str(each) for each in sources.source_paths(places)]}
        if isinstance(target, Launch) and target.program and target.program.suffix == ".java":
            file, classes = target.program, host.scratch() / "classes"
            javac = [str(jdk.find_jdk(target).tool("javac")), "-g", "-d", str(classes)]
            argv = [*javac, "-sourcepath", str(sources.root_of(file)), str(file)]
            done = await host.build(argv, file.parent, target.environment())
            if done.code:
                raise build_failure("javac", done.stdout + done.stderr)
            main = f"{sources.package_of(file)}.{file.stem}".lstrip(".")
            own |= {"mainClass": main, "classPaths": [str(classes)], "modulePaths": [], "vmArgs": []}
            target = dataclasses.replace(target, runtime=str(Path(jdk.find_java(target).java)))
        return dataclasses.replace(target, adapter_args={**own, **target.adapter_args})
