"""What compiled classes and jars say of themselves."""

import contextlib
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from haltpoint.core.errors import BadRequest

_MAGIC = {".class": b"\xca\xfe\xba\xbe", ".jar": b"", ".war": b""}
"""A jar may begin with a script that starts it."""
_UNREADABLE = (OSError, KeyError, ValueError, zipfile.BadZipFile)


def is_compiled(path: Path) -> bool:
    return path.suffix.lower() in _MAGIC


def locate(file: Path) -> tuple[str, Path]:
    """The qualified name of the class in a file, and the folder that it is on the class path by."""
    content = file.read_bytes()
    if not content.startswith(_MAGIC[".class"]):
        raise BadRequest(f"{file.name} is no Java class. Compile it again, or pass its source as program.")
    for folder in reversed(file.parents):
        name = file.relative_to(folder).with_suffix("").as_posix().encode(errors="replace")
        if b"\x01" + len(name).to_bytes(2) + name in content:  # As the constant pool holds a text.
            return name.decode().replace("/", "."), folder
    raise BadRequest(f"{file.name} is not in its package's folder, so java cannot load it. Move it there.")


def manifest_main(jar: Path) -> str:
    """The class whose `main` is the application's: Spring Boot's own launcher comes before it."""
    try:
        with zipfile.ZipFile(jar) as archive:
            has_one = "META-INF/MANIFEST.MF" in archive.namelist()
            text = archive.read("META-INF/MANIFEST.MF").decode(errors="replace") if has_one else ""
    except _UNREADABLE as error:
        raise BadRequest(f"Cannot read the jar {jar} ({error}). Check the path, or build it again.") from None
    entries = dict(re.findall(r"(?m)^([\w-]+): *(\S+)", re.sub(r"\r?\n ", "", text)))
    return str(entries.get("Start-Class") or entries.get("Main-Class") or "")


def read(name: str, class_paths: Iterable[str]) -> bytes | None:
    """A class's file, from the first of the folders and jars that has it."""
    inner = f"{name.replace('.', '/')}.class"
    for path in map(Path, class_paths):
        for each in sorted(path.parent.glob("*.jar")) if path.name == "*" else [path]:
            with contextlib.suppress(*_UNREADABLE):
                if each.is_dir():
                    return (each / inner).read_bytes()
                with zipfile.ZipFile(each) as archive:
                    return archive.read(inner)
    return None


def missing_debug_information(name: str, class_paths: Iterable[str]) -> str | None:
    """What to say if a main class was compiled without all of it."""
    content = read(name, class_paths)
    if content is None:
        return None
    if b"LineNumberTable" not in content:
        lack = "no debug information, so its line breakpoints cannot bind"
    elif b"LocalVariableTable" not in content and b"([Ljava/lang/String;)V" in content:
        lack = "no names for its local variables"
    else:
        return None
    return f"{name} has {lack}. Compile it with javac -g."
