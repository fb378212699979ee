"""What the languages' builds share: finding tools, and reporting their failures."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest
from haltpoint.core.target import Target
from haltpoint.process.system import WINDOWS, find_program

_MESSAGE_CHARS = 5000


def find_tool(names: str, package: str) -> Path:
    """The first installed of `names`, which are separated by spaces."""
    found = find_program(*names.split())
    if found is None:
        raise AdapterMissing(f"Building this needs {names.replace(' ', ' or ')}. Install {package}.")
    return found


def find_runtime(target: Target, what: str) -> Path | None:
    """The executable that the caller has named as runtime, if any. `what` says what it should be."""
    if not target.runtime:
        return None
    if found := find_program(str(target.cwd / os.path.expanduser(target.runtime)), target.runtime):
        return found
    raise BadRequest(f"The runtime {target.runtime} is not an executable. Pass the path of {what}.")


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


async def compile_to_scratch(host: Host, source: Path, argv: Sequence[str], env: Mapping[str, str]) -> Path:
    """The executable that a compiler makes of a lone source file, outside the user's folder."""
    output = host.scratch() / (re.sub(r"\W", "_", source.stem, flags=re.ASCII) + (".exe" if WINDOWS else ""))
    done = await host.build([*argv, "-o", str(output)], source.parent, env)
    if done.code:
        raise build_failure(os.path.basename(argv[0]), done.stdout + done.stderr)
    return output
