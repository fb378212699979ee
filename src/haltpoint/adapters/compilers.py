"""Compiling a lone source file with debug information, outside the user's folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from haltpoint.adapters.base import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing
from haltpoint.process.system import LINUX, WINDOWS, find_program, split_arguments

C, CPP, RUST = (".c",), (".cpp", ".cc", ".cxx", ".c++"), (".rs",)
_MESSAGE_CHARS = 5000


def find_tool(names: str, package: str) -> Path:
    """The first installed of `names`, which are separated by spaces."""
    found = find_program(*names.split())
    if found is None:
        raise AdapterMissing(f"Building this needs {names.replace(' ', ' or ')}. Install {package}.")
    return found


def build_failure(tool: str, message: str) -> AdapterFailed:
    """The compiler's message, from its first error on if it is long."""
    message = message.strip()
    if len(message) > _MESSAGE_CHARS:
        first = re.search(r"(?m)^.{0,300}\berror\b", message)
        message = message[first.start() if first else 0 :]
    rest = f"\n… {len(message) - _MESSAGE_CHARS} more chars" if len(message) > _MESSAGE_CHARS else ""
    return AdapterFailed(
        f"The build failed, so nothing was launched. {tool} says:\n{message[:_MESSAGE_CHARS]}{rest}"
    )


async def compile_file(host: Host, source: Path, env: Mapping[str, str]) -> Path:
    source = source.parent.resolve() / source.name
    output = host.scratch() / (re.sub(r"\W", "_", source.stem, flags=re.ASCII) + (".exe" if WINDOWS else ""))
    if source.suffix.lower() in RUST:
        crate = output.stem if output.stem[0].isalpha() else f"crate_{output.stem}"
        flags = ["-g", "-C", "opt-level=0", "--edition", "2021", "--crate-name", crate, "-A", "warnings"]
        argv = [str(find_tool("rustc", "Rust, from rustup.rs")), *flags, str(source)]
    else:
        is_c = source.suffix in C
        variable, flags_variable = ("CC", "CFLAGS") if is_c else ("CXX", "CXXFLAGS")
        compiler = split_arguments(env.get(variable, "")) or [
            str(find_tool("cc gcc clang" if is_c else "c++ g++ clang++", "gcc or clang"))
        ]
        flags = [
            "-g",
            "-O0",
            *([] if is_c else ["-std=gnu++20"]),
            *split_arguments(env.get(flags_variable, "")),
        ]
        libraries = [*(["-pthread", "-lm"] if LINUX else []), *split_arguments(env.get("LDFLAGS", ""))]
        argv = [*compiler, *flags, str(source), *libraries]
    done = await host.build([*argv, "-o", str(output)], source.parent, env)
    if done.code:
        raise build_failure(os.path.basename(argv[0]), done.stdout + done.stderr)
    return output
