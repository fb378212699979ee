"""Compiles a source file that belongs to no build, outside the user's folder, and keeps the classes."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters import jdk
from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.folders import cache_folder
from haltpoint.core.target import Target
from haltpoint.languages.building import build_failure
from haltpoint.languages.java import sources, syntax
from haltpoint.languages.java.options import Options

_QUICK_START = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
_SHARED_FLAGS = ("--add-modules=", "--add-exports=", "--enable-preview")
"""Those of java's options that javac needs too."""
_KEPT_SECONDS = 7 * 24 * 3600


async def classes_of(host: Host, target: Target, file: Path, options: Options) -> Path:
    """The folder with the classes of a file, and of the sources beside it that it uses."""
    argv = _command(target, file, options)
    built = Path(tempfile.mkdtemp(dir=host.scratch()))
    if options.class_paths or options.module_paths:  # What is on them may change unseen.
        await _compile(host, target, file, argv, built)
        return built
    versions = cache_folder() / "java-classes" / _digest([*argv, str(file)])
    for kept in versions.glob("*"):
        if kept.name == _fingerprint(_inputs(file, kept)):
            with contextlib.suppress(OSError):
                os.utime(kept)
            return kept
    began = time.time()
    await _compile(host, target, file, argv, built)
    inputs = _inputs(file, built)
    with contextlib.suppress(OSError):  # Without a cache, the classes serve this run only.
        if all(each.stat().st_mtime <= began for each in inputs):
            _keep(built, versions / _fingerprint(inputs))
    return built


def _command(target: Target, file: Path, options: Options) -> list[str]:
    java = jdk.find_java(target)
    compiler = java if java.has_compiler else jdk.find_jdk(target)
    flags = [each for each in options.vm_args if each.startswith(_SHARED_FLAGS)]
    asked = [each.partition("=")[2] for each in options.vm_args if each.startswith("--source=")]
    versions = [each.version for each in (java, compiler) if each.version]
    if asked or (versions and (compiler != java or "--enable-preview" in flags)):
        flags += ["--release", asked[-1] if asked else str(min(versions))]
    if options.module_paths:
        flags += ["--module-path", os.pathsep.join(options.module_paths)]
    # Unless it is given one, javac takes classes from the working folder, however stale.
    flags += ["-cp", os.pathsep.join(options.class_paths) or str(compiler.home / "bin")]
    flags += ["-g", "-encoding", "UTF-8", "-nowarn", "-sourcepath", str(sources.root_of(file))]
    return [str(compiler.tool("javac")), *_QUICK_START, *flags]


async def _compile(host: Host, target: Target, file: Path, argv: Sequence[str], output: Path) -> None:
    given = _acceptable(host, file)
    files = map(str, [given, *_misplaced_siblings(file)])
    done = await host.build([*argv, "-d", str(output), *files], file.parent, target.environment())
    if done.code:
        said = (done.stdout + done.stderr).replace(str(given), str(file))
        jars = " A library's jar goes in adapter_args.classPaths." if "does not exist" in said else ""
        raise AdapterFailed(f"{build_failure('javac', said)}\nCorrect that, and launch again.{jars}")


def _acceptable(host: Host, file: Path) -> Path:
    """`java FILE` takes a public class of any name and javac does not, so a copy goes without `public`."""
    root = syntax.tree_of(file)
    for each in root.children:
        word = (modifiers := each.child("modifiers")) and modifiers.child("public")
        if word and each.type in syntax.TYPES and each.text_of("name") != file.stem:
            copy = Path(tempfile.mkdtemp(dir=host.scratch()), file.name)
            copy.write_bytes(root.source[: word.start] + b"      " + root.source[word.end :])
            return copy
    return file


def _misplaced_siblings(file: Path) -> list[Path]:
    """The rest of a package that is not in a folder of its name, where javac would not look."""
    package = sources.package_of(file)
    if not package or sources.root_of(file) != file.parent:
        return []
    siblings = sorted(file.parent.glob("*.java"))
    return [each for each in siblings if each != file and sources.package_of(each) == package]


def _inputs(file: Path, classes: Path) -> list[Path]:
    """The source files that a folder of classes was made from."""
    root = sources.root_of(file)
    named = (root / each.relative_to(classes).with_suffix(".java") for each in classes.rglob("*.class"))
    return sorted({file, *_misplaced_siblings(file), *filter(os.path.isfile, named)})


def _fingerprint(files: Sequence[Path]) -> str:
    """It covers the names beside the files too, since a new class there would hide an imported one."""
    beside = sorted(str(each) for folder in {each.parent for each in files} for each in folder.glob("*.java"))
    contents = [f"{each} {hashlib.sha256(each.read_bytes()).hexdigest()}" for each in files]
    return _digest([*beside, *contents])


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:32]


def _keep(classes: Path, place: Path) -> None:
    """Copies classes into the cache in one step, and removes those that have long been unused."""
    for old in place.parent.parent.glob("*/*"):
        if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
            shutil.rmtree(old, ignore_errors=True)
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent) as staging:
        shutil.copytree(classes, Path(staging, "classes")).rename(place)
