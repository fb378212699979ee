"""Reading the launch.json entries for C, C++ and Rust. Each may run on any of three debuggers."""

import json
import os
import re
from pathlib import Path

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.process.system import split_arguments
from haltpoint.vscode.draft import Cargo, Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import as_list, table
from haltpoint.vscode.words import local_path, word

_LLDBS = ("lldb-dap", "codelldb")
_LLDB_COMMANDS = ("initCommands", "preRunCommands", "postRunCommands", "exitCommands")
_MI_COMMANDS = {
    "-gdb-set": "set",
    "-environment-directory": "directory",
    "-environment-cd": "cd",
    "-file-exec-and-symbols": "file",
    "-file-symbol-file": "symbol-file",
    "-break-insert": "break",
    "-exec": "",
}


def reaches_a_stub(fields: Fields) -> bool:
    """Whether the entry connects to a gdb stub."""
    commands = " ".join(map(str, as_list(fields.left.get("processCreateCommands"))))
    return "gdb-remote" in commands or any(
        map(fields.left.get, ("miDebuggerServerAddress", "gdb-remote-port"))
    )


def cpptools(fields: Fields, draft: Draft) -> None:
    _refuse_dumps(fields, "coreDumpPath", "dumpPath")
    fields.drop("targetArchitecture", "visualizerFile", "showDisplayString", "avoidWindowsConsoleRedirection")
    if Path(str(fields.left.get("miDebuggerPath") or "gdb")).stem in ("gdb", "lldb", "lldb-mi"):
        fields.drop("miDebuggerPath")
    for_gdb = fields.text("MIMode") != "lldb"
    draft.take_program(fields)
    draft.take_redirections()
    if address := fields.text("miDebuggerServerAddress"):
        draft.listen_at(*address.rpartition(":")[::2])
    elif fields.left.get("customLaunchSetupCommands"):
        raise NotSupported("customLaunchSetupCommands are not run. Use program, or miDebuggerServerAddress.")
    elif draft.attaching:
        draft.take_process(fields, "processId")
    commands = [
        (word(table(each).get("text", each), "setupCommands").strip(), table(each).get("ignoreFailures"))
        for each in as_list(fields.take("setupCommands"))
    ]
    commands = [pair for pair in commands if pair[0] not in ("", "-enable-pretty-printing")]
    if draft.adapter == "gdb" and for_gdb:
        _add_init_commands(
            draft, [line for text, may_fail in commands for line in _gdb_command(text, may_fail, draft)]
        )
    elif any(not may_fail for _, may_fail in commands):
        draft.notes.append(f"setupCommands are not run on {draft.adapter}.")
    sources = fields.table("sourceFileMap").items()
    _map_sources(
        draft, [(built, table(here).get("editorPath", here)) for built, here in sources], fields.root
    )


def _gdb_command(text: str, may_fail: object, draft: Draft) -> list[str]:
    """A setup command as gdb's console takes it; cpptools also allows gdb's machine interface."""
    name, _, rest = text.partition(" ")
    if name == "-interpreter-exec" and rest.startswith("console "):
        text = " ".join(split_arguments(rest)[1:])
    elif name in _MI_COMMANDS:
        text = f"{_MI_COMMANDS[name]} {rest}".strip()
    elif name.startswith("-"):
        draft.notes.append(f"The setup command {name} is not run.")
        return []
    guarded = f"try: gdb.execute({text!r})\nexcept gdb.error: pass"
    return [f"python exec({guarded!r})" if may_fail else text]


def lldb(fields: Fields, draft: Draft) -> None:
    """Reads an entry for CodeLLDB or lldb-dap, which share most keys."""
    _refuse_dumps(fields, "coreFile")
    if draft.adapter != "codelldb":
        fields.drop("sourceLanguages", "expressions")
    if draft.adapter in _LLDBS:
        draft.adapter_args |= {key: lines for key in _LLDB_COMMANDS if (lines := fields.texts(key))}
    root = local_path(
        word(fields.variables.expand(fields.left.get("debuggerRoot", ".")), "root"), fields.root
    )
    if "cargo" in fields.left:
        _take_cargo(fields, draft)
    if "${cargo:program}" not in str(fields.left.get("program")):
        draft.program = fields.path("program", base=root)
    fields.drop("program")
    _take_custom_commands(fields, draft)
    _take_stdio(fields, draft)
    if port := fields.take("gdb-remote-port"):
        draft.listen_at(fields.take("gdb-remote-hostname", "gdb-remote-host"), port)
    elif draft.attaching and not draft.connect:
        if draft.program and not fields.left.get("pid"):
            draft.process = draft.program.name
        else:
            draft.take_process(fields, "pid")
    sources = fields.take("sourceMap") or {}
    pairs = list(sources.items()) if isinstance(sources, dict) else as_list(sources)
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise BadRequest("sourceMap is neither an object nor a list of pairs. Correct it.")
    _map_sources(draft, pairs, fields.root)


def _take_cargo(fields: Fields, draft: Draft) -> None:
    written = fields.left.pop("cargo")
    block = Fields(written if isinstance(written, dict) else {"args": written}, fields.variables)
    words = block.words("args")
    cut = words.index("--") if "--" in words else len(words)
    args, passed = [each for each in words[:cut] if not each.startswith("--message-format")], words[cut + 1 :]
    at = 1 if args and args[0].startswith("+") else 0
    action = "".join(args[at : at + 1])
    if not action:
        raise BadRequest('cargo has no args. Add some, such as ["build"].')
    if action in ("run", "r"):
        args[at] = "build"
    if action in ("test", "t", "bench"):
        args += [] if "--no-run" in args else ["--no-run"]
        draft.stop_on_entry = draft.stop_on_entry or False
    if action == "rustc" and passed:
        raise NotSupported("cargo rustc with flags after -- is not supported. Put them in env.RUSTFLAGS.")
    draft.args = [*passed, *draft.args]
    has_package = (
        draft.cwd and os.path.isfile(draft.cwd / "Cargo.toml") and "--manifest-path" not in " ".join(args)
    )
    usual = draft.cwd if has_package and not os.path.isfile(fields.root / "Cargo.toml") else None
    draft.cargo = Cargo(
        args, block.path("cwd") or usual or fields.root, block.environment("env"), block.table("filter")
    )


def _take_custom_commands(fields: Fields, draft: Draft) -> None:
    """Takes the program, its arguments or its stub from targetCreateCommands and processCreateCommands."""
    for line in fields.texts("targetCreateCommands"):
        words = split_arguments(line)
        if any(each in ("-c", "--core") for each in words):
            raise NotSupported("it opens a core dump, which an entry cannot do here.")
        if words[:-1] in (["target", "create"], ["file"]):
            draft.program = local_path(words[-1], fields.root)
        elif draft.adapter in _LLDBS:
            _add_init_commands(draft, [line])
    for line in fields.texts("processCreateCommands"):
        if found := re.fullmatch(r"gdb-remote\s+(\S+)", line.strip()):
            draft.listen_at(*found[1].rpartition(":")[::2])
        elif found := re.fullmatch(r"(?:process launch|run|r)(?:\s+--\s(.*))?", line.strip()):
            draft.args = split_arguments(found[1] or "") or draft.args
        elif line.strip() not in ("c", "continue", "process continue"):
            raise NotSupported(
                f"of processCreateCommands only process launch and gdb-remote are run, not: {line[:100]}."
            )


def _take_stdio(fields: Fields, draft: Draft) -> None:
    written = fields.take("stdio")
    named = [written.get(key) for key in ("stdin", "stdout", "stderr")] if isinstance(written, dict) else None
    source, *sinks = named or as_list(written) or [None]
    if source:
        draft.stdin_file = local_path(word(source, "stdio"), draft.cwd)
    if any(sinks):
        draft.notes.append("Output goes to the session: the files in stdio are not written.")


def _map_sources(draft: Draft, pairs: list[tuple[str, object]], root: Path) -> None:
    """Maps the folders that sources were built in to local ones. Unlike `path_map`, only for sources."""
    moved = [(str(built), str(local_path(here, root))) for built, here in pairs if isinstance(here, str)]
    if moved and draft.adapter == "gdb":
        quoted = ([json.dumps(path, ensure_ascii=False) for path in pair] for pair in moved)
        _add_init_commands(draft, [f"set substitute-path {built} {here}" for built, here in quoted])
    elif moved:
        draft.adapter_args["sourceMap"] = (
            dict(moved) if draft.adapter == "codelldb" else list(map(list, moved))
        )


def _add_init_commands(draft: Draft, commands: list[str]) -> None:
    if commands:
        draft.adapter_args.setdefault("initCommands", []).extend(commands)


def _refuse_dumps(fields: Fields, *keys: str) -> None:
    for key in keys:
        if fields.left.get(key):
            raise NotSupported(f"{key} opens a dump, which an entry cannot do here.")
