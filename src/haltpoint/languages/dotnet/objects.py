"""Opens one level of the program's own objects, by the members that the source shows to be stored."""

import contextlib
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from haltpoint.adapters.netcoredbg_connection import NetcoredbgConnection
from haltpoint.core.frames import Variable
from haltpoint.core.sources import project_files, source_lines
from haltpoint.dap.client import Refused
from haltpoint.languages.dotnet.syntax import GRAMMARS, Members, stored_members
from haltpoint.languages.syntax.outline import Outline

_MAX_FILES, _MAX_MEMBERS = 2000, 8


def sources(root: Path) -> list[Path]:
    return list(islice((each for each in project_files(root) if each.suffix == ".cs"), _MAX_FILES))


def outline(file: Path | str) -> Outline:
    return Outline(GRAMMARS[0], tuple(source_lines(file)))


def _declarations(root: Path, name: str) -> Iterator[Members]:
    declares = re.compile(rf"\b(?:class|struct|record) {name}\b")
    for file in sources(root):
        if any(map(declares.search, source_lines(file))):
            yield from stored_members(outline(file), name)


async def opened(connection: NetcoredbgConnection, local: Variable) -> str | None:
    """A local's text with its members. None unless the project declares its type, once."""
    found = re.fullmatch(r"(?:\w+\.)*(\w+)(?:<.*>)? \{…\}", local.value)
    place = connection.state.frames.get(local.reference)
    if not (found and place and (root := connection.arguments.get("cwd"))):
        return None
    known = connection.declarations
    if found[1] not in known:
        known[found[1]] = list(_declarations(Path(root), found[1]))
    if len(known[found[1]]) != 1:
        return None
    fields, properties, is_whole = known[found[1]][0]
    # Even an automatic property's getter needs a thread that can run.
    names = [*fields, *(properties if place.can_call else ())][:_MAX_MEMBERS]
    texts = []
    for name in names:
        with contextlib.suppress(Refused):
            asked = {"expression": f"{local.name}.{name}", "frameId": place.frame_id}
            texts.append(f"{name}: {(await connection.request('evaluate', asked))['result']}")
    texts += [] if is_whole and len(texts) == len(fields) + len(properties) else ["…"]
    return f"{found[1]} {{{', '.join(texts)}}}"
