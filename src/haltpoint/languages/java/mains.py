"""Finds the classes that have a `main` method, in source."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.errors import BadRequest, did_you_mean
from haltpoint.core.sources import source_lines
from haltpoint.languages.java import sources, syntax
from haltpoint.languages.syntax.tree import Node

_LISTED = 12


class Main(NamedTuple):
    name: str
    """As `java` takes it."""
    file: Path


def in_file(file: Path) -> list[Main]:
    """The outermost first."""
    text = "\n".join(source_lines(file))
    if not re.search(r"\b(void|fun)\s+main\s*\(", text):
        return []
    names = _in_kotlin(file, text) if file.suffix == ".kt" else _in_java(file)
    return [Main(f"{sources.package_of(file)}.{name}".lstrip("."), file) for name in names]


def under(folders: Iterable[Path]) -> list[Main]:
    files = dict.fromkeys(file for folder in folders for file in sources.files_under(folder))
    return [main for file in files for main in in_file(file)]


def choose(found: Sequence[Main], wanted: str, where: str, build_files: Iterable[Path] = ()) -> Main:
    """The one that is wanted; else the only one, or the only one that a build file names."""
    if not found:
        raise BadRequest(f"{where} has no main method. Pass a file with one as program, or a test as test.")
    names = [each.name for each in found]
    if wanted:
        fitting = [each for each in found if each.name == wanted]
        fitting = fitting or [each for each in found if each.name.endswith((f".{wanted}", f"${wanted}"))]
        if not fitting:
            near = did_you_mean(wanted, names) or f" There are: {', '.join(names[:_LISTED])}."
            raise BadRequest(f"{where} has no class {wanted[:200]} with a main method.{near}")
    else:
        words = {
            word for file in build_files for word in re.findall(r"[\w.$]+", "\n".join(source_lines(file)))
        }
        fitting = [each for each in found if each.name in words] or list(found)
    if len({each.file for each in fitting}) == 1:
        return fitting[0]
    is_ambiguous = len({each.name for each in fitting}) < len(fitting)
    choices = [str(each.file) if is_ambiguous else each.name for each in fitting]
    more = f" and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
    raise BadRequest(
        f"{where} has several main classes. Pass one as {'program' if is_ambiguous else 'module'}: "
        f"{', '.join(choices[:_LISTED])}{more}."
    )


def _in_java(file: Path) -> list[str]:
    root = syntax.tree_of(file)
    methods = [each for each in root.walk(lambda node: node.type != "block") if _is_main(each)]
    chains = [list(_owners(each))[::-1] for each in methods]
    if any(not each for each in chains):  # A compact source file declares its class by its name.
        return [file.stem]
    names = ["$".join(each) for each in sorted(chains, key=lambda each: (len(each), each != [file.stem]))]
    return list(dict.fromkeys(names))


def _is_main(node: Node) -> bool:
    if node.type != "method_declaration" or node.text_of("name") != "main":
        return False
    parameters = node.text_of("parameters")
    return (
        node.text_of("type") == "void"
        and "," not in parameters
        and bool(re.search(r"^\(\s*\)$|\bString\b.*(\[|\.\.\.)", parameters, re.DOTALL))
    )


def _owners(node: Node) -> Iterator[str]:
    return (each.text_of("name") for each in node.lineage() if each.type in syntax.TYPES)


def _in_kotlin(file: Path, text: str) -> list[str]:
    if not re.search(r"(?m)^(suspend\s+)?fun\s+main\b", text):
        return re.findall(r"(?m)^(?:object|class)\s+(\w+)", text.partition("fun main")[0])[-1:]
    renamed = re.search(r'@file:JvmName\("(\w+)"\)', text)
    return [renamed[1] if renamed else f"{file.stem[:1].upper()}{file.stem[1:]}Kt"]


def is_broken(file: Path) -> bool:
    return syntax.tree_of(file).has_error
