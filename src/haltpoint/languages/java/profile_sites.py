"""The source files of a recording's frames, which name only their class."""

import contextlib
import functools
import os
import re
import secrets
import zipfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from haltpoint.core.profiles import Calls, Site
from haltpoint.core.sources import source_lines
from haltpoint.languages.java import sources

_DECLARED = re.compile(r"(?:\w+\s+)*(?:class|interface|enum|record|object)\s+(\w+)")


def is_jdk(name: str) -> bool:
    return name.startswith(("java.", "javax.", "jdk.", "sun.", "com.sun."))


class Sites:
    def __init__(self, folders: Sequence[Path], class_path: Sequence[Path], packages: Sequence[str]) -> None:
        self._folders, self._packages = folders, packages
        self._jars = _jars(class_path)
        self._sites: dict[str, Site] = {}
        self._files: dict[str, str] = {}
        self._declared: dict[str, dict[str, Path]] = {}
        self._lacking: set[str] = set()

    def calls(self, stack: str) -> Calls:
        return tuple(self._sites.get(each) or self._site(each) for each in reversed(stack.split(";")[:-1]))

    def notes(self) -> list[str]:
        artifacts = {re.sub(r"-\d.*", "", jar.stem) for jar in self._jars}
        notes = [
            f"{each} is an artifact. In packages, pass the name that is imported, such as org.json."
            for each in self._packages
            if "-" in each and each.rpartition(":")[2] in artifacts
        ]
        return notes + [
            f"{name} has no -sources.jar beside its jar. For its lines' text, run `mvn dependency:sources`."
            for name in sorted(self._lacking)
        ]

    def _site(self, frame: str) -> Site:
        name, _, line = frame.rpartition(":")
        owner, _, method = name.rpartition(".")
        package, _, simple = owner.rpartition(".")
        outer = simple.partition("$")[0] or simple
        asked = [each for each in self._packages if owner.startswith(f"{each}.")]
        own = self._own(package, outer)
        if (key := f"{package}.{outer}") not in self._files:
            self._files[key] = str(own or self._installed(package, outer) or "")
            self._lacking.update([] if self._files[key] or is_jdk(owner) else asked)
        # A library's package is known by its frames' names.
        function = f"{simple}.{method}" if own or (is_jdk(owner) and not asked) else name
        site = self._sites[frame] = Site(function, self._files[key], int(line) if line.isdigit() else 0)
        return site

    def _own(self, package: str, name: str) -> Path | None:
        if package not in self._declared:
            self._declared[package] = {}
            inner = [each.joinpath(*package.split(".")) for each in self._folders]
            loose = [] if is_jdk(f"{package}.") else self._folders
            files = [f for each in dict.fromkeys([*inner, *loose]) for f in sorted(each.glob("*.[jk][at]*"))]
            files = [f for f in files if f.suffix in sources.SUFFIXES and sources.package_of(f) == package]
            for file in files:
                self._declared[package].setdefault(file.stem + ("Kt" if file.suffix == ".kt" else ""), file)
            for file in files:  # Classes that are not public need not be named as their file is.
                for found in filter(None, map(_DECLARED.match, source_lines(file))):
                    self._declared[package].setdefault(found[1], file)
        return self._declared[package].get(name)

    @functools.cached_property
    def _published(self) -> dict[str, Path]:
        """The -sources.jar that holds each file. Gradle keeps it in a folder beside the jar's."""
        found: dict[str, Path] = {}
        for jar in reversed(self._jars):
            name = f"{jar.stem}-sources.jar"
            is_gradles = "files-2.1" in jar.parts
            for each in jar.parent.parent.glob(f"*/{name}") if is_gradles else [jar.with_name(name)]:
                with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(each) as opened:
                    found |= dict.fromkeys(opened.namelist(), each)
        return found

    def _installed(self, package: str, name: str) -> Path | None:
        entry = "/".join([*filter(None, package.split(".")), f"{name}.java"])
        with contextlib.suppress(OSError, zipfile.BadZipFile, KeyError):
            return _extracted(self._published[entry], entry)
        return None


def _extracted(jar: Path, entry: str) -> Path:
    file = sources.published_folder() / jar.stem.removesuffix("-sources") / entry
    with zipfile.ZipFile(jar) as opened:
        text = opened.read(entry)
    if not file.is_file() or file.read_bytes() != text:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_bytes(text)
        draft.replace(file)
    return file


def _jars(class_path: Sequence[Path]) -> list[Path]:
    """With those that their manifests name."""
    jars = [jar for e in class_path for jar in (e.parent.glob("*.jar") if e.name == "*" else [e])]
    for jar in list(jars):
        with contextlib.suppress(OSError, zipfile.BadZipFile, KeyError), zipfile.ZipFile(jar) as opened:
            manifest = re.sub(r"\r?\n ", "", opened.read("META-INF/MANIFEST.MF").decode(errors="replace"))
            for listed in re.findall(r"(?m)^Class-Path: (.*)", manifest):
                jars += [jar.parent / url2pathname(urlparse(each).path) for each in listed.split()]
    return [each for each in dict.fromkeys(jars) if each.suffix == ".jar" and os.path.isfile(each)]
