"""From what the caller named to what a JVM can run: a class with its paths, or a jar."""

import dataclasses
import os
from pathlib import Path

from haltpoint.adapters import jdk
from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.locations import Location
from haltpoint.core.target import Launch
from haltpoint.languages.java import build, classes, javac, mains, sources
from haltpoint.languages.java.mains import Main
from haltpoint.languages.java.options import Options
from haltpoint.languages.java.projects import BUILD_FILES, PROJECT_FILES, Project, find_project


async def ready(host: Host, target: Launch) -> Launch:
    """The target, built, with `java` as its runtime and all that this needs in `adapter_args`."""
    options = Options.of(target)
    if any(each.startswith(("-agentlib:jdwp", "-Xrunjdwp")) for each in options.vm_args):
        raise BadRequest("A JVM takes one debug agent. Leave out its jdwp option, or start it and attach.")
    options = dataclasses.replace(options, main_class=target.module or options.main_class)
    program = target.program
    if program and classes.is_compiled(program):
        options = _of_compiled(program, options)
    elif not (program and program.is_file()) and (found := _without_a_build(target, options)):
        options = found
    else:
        target, options = await _built(host, target, options)
    main = classes.manifest_main(Path(options.jar)) if options.jar else options.main_class.rpartition("/")[2]
    if options.jar and not main:
        raise BadRequest(
            f"{Path(options.jar).name} has no Main-Class in its manifest. "
            'Name the class with adapter_args={"mainClass": …}.'
        )
    if lack := classes.missing_debug_information(main, [options.jar] if options.jar else options.class_paths):
        host.note(lack)
    others = {key: value for key, value in target.adapter_args.items() if key not in ("jar", "mainClass")}
    return dataclasses.replace(
        target,
        runtime=str(jdk.find_java(target).java),
        adapter_args=others | options.as_adapter_args(),
        entry=target.entry or Location(function=f"{main}.main".lstrip(".")),
    )


def has_class(target: Launch, name: str) -> bool:
    """Whether a class of that name is at hand, compiled or as source."""
    inner = name.partition("$")[0].replace(".", "/")
    files = (f"{inner}.java", f"{inner.removesuffix('Kt')}.kt")
    folders = sources.source_paths([target.cwd])
    is_written = any(os.path.isfile(folder / file) for folder in folders for file in files)
    return is_written or classes.read(name, _usual_class_paths(target)) is not None


def _usual_class_paths(target: Launch) -> list[str]:
    return [str(target.cwd / each) for each in target.environment().get("CLASSPATH", "").split(os.pathsep)]


def _of_compiled(program: Path, options: Options) -> Options:
    if program.suffix.lower() == ".class":
        name, folder = classes.locate(program)
        return options.running(options.main_class or name, folder)
    is_extended = options.main_class or options.class_paths  # Under -jar, java would ignore both.
    if is_extended and (main := options.main_class or classes.manifest_main(program)):
        return options.running(main, program)
    return dataclasses.replace(options, jar=str(program))


def _without_a_build(target: Launch, options: Options) -> Options | None:
    """The options, if they name something that is compiled already."""
    if options.jar or (options.main_class and options.names_its_paths):
        return options
    usual = _usual_class_paths(target)
    is_bare = options.main_class and not (target.program or find_project(target.cwd))
    if not is_bare or classes.read(options.main_class, usual) is None:
        return None
    # Its source is the better choice: the class may be stale, or lack debug information.
    is_written = any(each.name == options.main_class for each in mains.under([target.cwd]))
    return None if is_written else options.running(options.main_class, *usual)


async def _built(host: Host, target: Launch, options: Options) -> tuple[Launch, Options]:
    place = target.program or target.cwd
    is_source = place.suffix in sources.SUFFIXES and not place.is_dir()
    if not (is_source or place.is_dir() or place.name in PROJECT_FILES):
        raise BadRequest(f"{place.name} is no Java program. Pass a .java, .class or .jar file, or a project.")
    project = find_project(place)
    wanted = options.main_class.rpartition("/")[2]
    if is_source:
        main = _main_of_file(place, wanted)
    elif project is None or (place.is_dir() and place != project.module):
        main = mains.choose(mains.under([place]), wanted, place.name)
    else:
        main = _main_of_project(project, wanted, str(target.adapter_args.get("projectName")))
    if project := _owner(main.file, project):
        built = await build.build(host, target, project, main)
        options = dataclasses.replace(options, vm_args=(*built.vm_args, *options.vm_args))
        target = dataclasses.replace(target, runtime=target.runtime or built.java)
        return target, options.running(main.name, *built.class_paths)
    if main.file.suffix == ".kt":
        raise NotSupported(
            f"{main.file.name} is Kotlin, and in no Maven or Gradle project. Compile it, and pass the jar."
        )
    libraries = _usual_class_paths(target) if target.environment().get("CLASSPATH") else []
    libraries += [] if is_source else map(str, sorted((place / "lib").rglob("*.jar")))
    options = options.running(main.name, *([] if options.names_its_paths else libraries))
    folder = await javac.classes_of(host, target, main.file, options)
    flags = tuple(each for each in options.vm_args if not each.startswith("--source="))
    return target, dataclasses.replace(options, vm_args=flags).running(main.name, folder)


def _main_of_file(file: Path, wanted: str) -> Main:
    """A file that does not parse may have one all the same, and the compiler has more to say of it."""
    found = mains.in_file(file)
    if not found and file.suffix == ".java" and mains.is_broken(file):
        return Main(f"{sources.package_of(file)}.{file.stem}".lstrip("."), file)
    return mains.choose(found, wanted, file.name)


def _main_of_project(project: Project, wanted: str, module_name: str) -> Main:
    modules = [each for each in project.modules() if each.is_relative_to(project.module)]
    found = mains.under(each / "src" for each in modules)
    if not found:
        raise BadRequest(
            f"There is no main method under src in {project.module.name}. Pass a test as test, "
            "or a built class as module, with adapter_args.classPaths."
        )
    found = [each for each in found if module_name in each.file.parts and each.name == wanted] or found
    if not wanted:
        found = [each for each in found if "/src/test/" not in each.file.as_posix()] or found
    build_files = [each / name for each in modules for name in BUILD_FILES[project.tool]]
    return mains.choose(found, wanted, project.module.name, build_files)


def _owner(file: Path, project: Project | None) -> Project | None:
    """The project with the module that compiles a file. None for a file that merely lies in its folder."""
    if project is None:
        return None
    holders = [each for each in (project.module, *project.modules()) if file.is_relative_to(each / "src")]
    return dataclasses.replace(project, module=max(holders)) if holders else None
