"""`pipeTransport`: a command, such as ssh, that starts the debugger on another machine."""

import os
import shlex
from pathlib import Path

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.paths import PathMap
from haltpoint.core.target import Pipe
from haltpoint.process.system import split_arguments
from haltpoint.vscode.draft import Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import PLATFORM, Data, table

_PLACE = "${debuggerCommand}"
_DEBUGGERS = {
    "gdb": ("gdb", "-q", "-nx", "-i", "dap"),
    "lldb-dap": ("lldb-dap",),
    "netcoredbg": ("netcoredbg", "--interpreter=vscode"),
}


def adapter_for(fields: Fields, adapters: tuple[str, ...]) -> str:
    """What is installed here says nothing of the other machine."""
    usable = [name for name in adapters if name in _DEBUGGERS]
    if not usable:
        raise NotSupported("pipeTransport is for cppdbg and coreclr. Attach to a forwarded port instead.")
    return "lldb-dap" if fields.left.get("MIMode") == "lldb" and "lldb-dap" in usable else usable[0]


def take(fields: Fields, draft: Draft) -> None:
    """Takes the pipe, and the keys whose paths are those of the other machine."""
    written = fields.left.pop("pipeTransport")
    if not isinstance(written, dict):
        raise BadRequest("pipeTransport is not an object. Write it in braces.")
    if draft.adapter not in _DEBUGGERS:
        raise NotSupported(f"{draft.adapter} cannot run behind pipeTransport. Leave out adapter.")
    draft.pipe = _pipe(written | table(written.get(PLATFORM)), fields, draft)
    for built, here in fields.table("sourceFileMap").items():
        draft.map_folder(table(here).get("editorPath", here), built, fields.root)
    for key in ("cwd", "program"):
        if there := fields.text(key):
            draft.adapter_args[key] = there
            fields.left[key] = PathMap(draft.path_map).here(there)
    folder = fields.path("cwd")
    draft.cwd = folder if folder and os.path.isdir(folder) else fields.root


def _pipe(written: Data, entry: Fields, draft: Draft) -> Pipe:
    fields = Fields(written, entry.variables)
    if not (program := fields.text("pipeProgram")):
        raise BadRequest("pipeTransport has no pipeProgram. Add one, such as ssh or docker.")
    debugger = _debugger(fields.text("debuggerPath"), draft)
    is_quoted, words = fields.flag("quoteArgs") is not False, fields.words("pipeArgs")
    has_place = any(_PLACE in each for each in words)
    words = [each.replace(_PLACE, debugger) for each in (words if has_place else [*words, _PLACE])]
    if not is_quoted:
        words = split_arguments(" ".join(words))
    folder = fields.path("pipeCwd") or entry.root
    if not os.path.isdir(folder):
        raise BadRequest(f"pipeCwd {str(folder)[:300]} is not a folder. Correct the entry.")
    env = {name: value for name, value in fields.environment("pipeEnv").items() if value is not None}
    is_path = Path(program).name != program
    return Pipe((str(folder / program) if is_path else program, *words), folder, env)


def _debugger(path: str, draft: Draft) -> str:
    """The command line over there. VS Code's own vsdbg and lldb-mi serve no other client."""
    name, *flags = _DEBUGGERS[draft.adapter]
    if name in path.rpartition("/")[2]:
        return " ".join([path, *flags])
    if path:
        draft.notes.append(f"{name} on the other machine's PATH takes the place of {path}.")
    return shlex.join([name, *flags])
