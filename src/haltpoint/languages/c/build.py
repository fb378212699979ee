"""Compiling a lone C or C++ file."""

from collections.abc import Mapping
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.languages.building import compile_to_scratch, find_tool
from haltpoint.process.system import LINUX, split_arguments

SOURCES = (".c", ".cpp", ".cc", ".cxx", ".c++")


async def compile_file(host: Host, source: Path, env: Mapping[str, str]) -> Path:
    source = source.parent.resolve() / source.name
    if source.suffix == ".c":
        names, compiler, flags = "cc gcc clang", env.get("CC", ""), env.get("CFLAGS", "")
    else:
        names, compiler, flags = (
            "c++ g++ clang++",
            env.get("CXX", ""),
            f"-std=gnu++20 {env.get('CXXFLAGS', '')}",
        )
    argv = [*(split_arguments(compiler) or [str(find_tool(names, "gcc or clang"))]), "-g", "-O0"]
    libraries = [*(["-pthread", "-lm"] if LINUX else []), *split_arguments(env.get("LDFLAGS", ""))]
    return await compile_to_scratch(
        host, source, [*argv, *split_arguments(flags), str(source), *libraries], env
    )


def is_optimised(program: Path) -> bool:
    """gcc records its flags in the debug information. Other compilers do not by default."""
    if binaries.holds(program, b" -fsanitize="):  # A sanitizer's own start-up code is optimised.
        return binaries.matches(program, rb" -O[123sz] [^\0]{0,1000}-fsanitize=")
    is_rusts = binaries.holds(program, b"rustc version")  # Its library has optimised C in it.
    return not is_rusts and any(binaries.holds(program, b" -O%c " % level) for level in b"123sz")
