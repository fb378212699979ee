"""Reads a `java` command line into a target."""

import dataclasses
import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.java.options import Options
from haltpoint.process.system import program_name, split_arguments

_PATHS = {
    **dict.fromkeys(("-cp", "-classpath", "--class-path"), "classPaths"),
    **dict.fromkeys(("-p", "--module-path"), "modulePaths"),
}
_TAKES_A_VALUE = re.compile(
    r"--(add-(modules|opens|exports|reads)|(limit|patch)-modules?|upgrade-module-path|enable-native-access|source)"
)


def is_java(command: Sequence[str]) -> bool:
    return bool(command) and program_name(command[0]) in ("java", "javaw")


def as_launch(target: Launch) -> Launch:
    """The same program, with the command's options in `adapter_args`."""
    words, flags = deque(target.command[1:]), list(Options.of(target).vm_args)
    found: dict[str, object] = {}
    form, expanded = "", set()
    while words and words[0].startswith(("-", "@")):
        word = words.popleft()
        name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        if word.startswith("@"):
            if word in expanded:
                raise BadRequest(f"The argument file {word[1:]} is named twice. Name it once.")
            expanded.add(word)
            words.extendleft(reversed(_argument_file(target.cwd / word[1:])))
        elif name in ("-jar", "-m", "--module"):
            form = name
            words.extendleft([value] if equals else [])
        elif name in _PATHS or _TAKES_A_VALUE.fullmatch(name):
            if not (equals or words):
                raise BadRequest(f"java's {name} needs a value. Add one.")
            value = value if equals else words.popleft()
            if name in _PATHS:
                found[_PATHS[name]] = [value]
            else:
                flags.append(f"{name}={value}")
        else:
            flags.append(word)
    if not words:
        raise BadRequest("This java command runs no program. Add a class, a source file or -jar FILE.")
    main, program = words.popleft(), None
    if form == "-jar":
        found["jar"] = main
    elif not form and main.endswith(".java"):
        program = target.cwd / main
    else:
        usual = [target.environment().get("CLASSPATH") or "."]
        named = main.replace("/", ".") if not form else main if "/" in main else f"{main}/"
        found = {"classPaths": [] if form else usual, **found, "mainClass": named}
    return dataclasses.replace(
        target,
        command=(),
        program=program,
        runtime=target.command[0],
        args=tuple(words),
        adapter_args={**target.adapter_args, **found, "vmArgs": flags},
    )


def _argument_file(file: Path) -> list[str]:
    if not file.is_file():
        raise BadRequest(f"There is no argument file {file}. Check the path, or pass cwd.")
    lines = (line for line in source_lines(file) if not line.lstrip().startswith("#"))
    return split_arguments(" ".join(lines))
