"""The variables that lead an interpreter to haltpoint, wherever under a command it is started."""

import hashlib
import platform
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.folders import cache_folder
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.inside.commandline import with_hook
from haltpoint.process.run import run
from haltpoint.process.system import LINUX, find_program

_FLAGS = ("-shared", "-fPIC", "-O1", "-U_FORTIFYsource", "-fno-stack-protector")


class Hook(NamedTuple):
    """A text that must lead a variable's value."""

    runtime: str
    """How the names of the executables that read the variable begin."""
    variable: str
    separator: str
    text: str


def with_hooks(env: Mapping[str, str], hooks: Sequence[Hook]) -> dict[str, str]:
    """What the variables held stays, after the hooks' texts."""
    hooked = {**env, "_HALTPOINT_HOOKS": _listed(hooks)}
    for _, variable, separator, text in hooks:
        hooked = with_hook(hooked, variable, separator, text)
    return hooked


def _listed(hooks: Sequence[Hook]) -> str:
    """For the code inside the processes, which hides the variables and gives them back to children."""
    return "".join(f"{part}\x1f" for hook in hooks for part in hook)


async def with_start_log(env: Mapping[str, str], log: Path) -> dict[str, str] | None:
    """The environment that has `inside/native/starts.c` write to a log. None where it cannot be built."""
    library = await library_to_preload("starts") if LINUX else None
    if library is None:
        return None
    log.touch()
    preloaded = " ".join(filter(None, (env.get("LD_PRELOAD"), str(library))))
    listed = env["_HALTPOINT_HOOKS"] + _listed([Hook("none", "LD_PRELOAD", " ", str(library))])
    return {**env, "LD_PRELOAD": preloaded, "_HALTPOINT_STARTS": str(log), "_HALTPOINT_HOOKS": listed}


async def library_to_preload(name: str) -> Path | None:
    """Built once from `inside/native/NAME.c`. None where it cannot be built or named to the loader."""
    source = Path(INSIDE, "native", f"{name}.c")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
    library = cache_folder() / f"{name}-{platform.machine()}-{digest}.so"
    if {" ", ":"} & set(str(library)):  # The loader splits at these.
        return None
    if not library.exists() and (compiler := find_program("cc", "gcc", "clang")):
        draft = library.with_suffix(f".{secrets.token_hex(4)}")
        try:
            library.parent.mkdir(parents=True, exist_ok=True)
            if not (await run([str(compiler), *_FLAGS, "-o", str(draft), str(source)])).code:
                draft.replace(library)
        except OSError:
            return None
    return library if library.exists() else None
