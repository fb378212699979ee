"""Reading the launch.json entries for Python, Go, Node, .NET, Ruby and Java."""

import contextlib
import os
import re
from pathlib import Path

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.process.system import split_arguments
from haltpoint.vscode.draft import Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import read_object, table
from haltpoint.vscode.tasks import node_tool
from haltpoint.vscode.words import local_path, path_text


def python(fields: Fields, draft: Draft) -> None:
    # These would make debugpy print all output twice, or wait for a key.
    fields.drop("redirectOutput", "debugOptions", "logToFile", "autoStartBrowser", "showReturnValue")
    if fields.flag("sudo"):
        raise NotSupported("sudo needs a terminal for its password. Start the program yourself, and attach.")
    runtime, *flags = fields.texts("python") or fields.texts("pythonPath") or [_configured_python(fields)]
    draft.runtime = _runtime(runtime, draft.cwd, fields.root)
    if flags := [*flags, *fields.words("pythonArgs")]:
        draft.adapter_args["pythonArgs"] = flags
    if draft.attaching:
        _attach_python(fields, draft)
        return
    if fields.flag("gevent"):
        draft.base_env["GEVENT_SUPPORT"] = "True"
    if not draft.env_files:
        usual = fields.variables.expand(_setting(fields, "python.envFile") or ".env")
        draft.env_files = [each for each in [local_path(usual, fields.root)] if os.path.isfile(each)]
    fields.drop("pathMappings", "host", "port")
    draft.take_program(fields)
    draft.module = fields.text("module") or None
    draft.code = "\n".join(fields.texts("code")) or None
    purpose = fields.texts("purpose")
    given = [each for each in (draft.program, draft.module, draft.code) if each]
    if len(given) > 1:
        raise BadRequest("it has more than one of program, module and code. Keep one.")
    if not given and "debug-test" in purpose:
        raise NotSupported("it only holds settings for the editor's test explorer. Call launch with test.")
    if not given:
        draft.program = Path(fields.variables.expand("${file}"))


def _setting(fields: Fields, name: str) -> str:
    """A text in settings.json; empty if that file is broken, since the entry does not depend on it."""
    with contextlib.suppress(BadRequest):
        value = fields.variables.project.setting(name)
        return value if isinstance(value, str) else ""
    return ""


def _configured_python(fields: Fields) -> str:
    """The interpreter in the project's settings, if this machine has it."""
    written = fields.variables.expand(_setting(fields, "python.defaultInterpreterPath"))
    path = fields.root / path_text(written)
    return str(path) if re.search(r"[/\\]", written) and os.path.exists(path) else ""


def _runtime(written: str, cwd: Path, root: Path) -> str | None:
    """The runtime to start: a bare name as it is, or a path made absolute."""
    if not re.search(r"[/\\]", written):
        return written or None
    near = local_path(written, cwd)
    return str(near if os.path.exists(near) else local_path(written, root))


def _attach_python(fields: Fields, draft: Draft) -> None:
    if "listen" in fields.left:
        raise NotSupported(
            "listen waits for the program to call the debugger, which haltpoint does not do. "
            "Have the program call debugpy.listen, and attach with connect."
        )
    address = fields.table("connect") or {"host": fields.take("host"), "port": fields.take("port")}
    if any(address.values()):
        draft.listen_at(address.get("host"), address.get("port"))
    else:
        draft.take_process(fields, "processId")
    mappings = fields.tables("pathMappings")
    if "remoteRoot" in fields.left:
        mappings.append({"localRoot": fields.take("localRoot"), "remoteRoot": fields.take("remoteRoot")})
    if any(str(each.get("remoteRoot")).startswith(".") for each in mappings):
        draft.adapter_args["pathMappings"] = mappings  # Only debugpy knows the program's folder.
        return
    for each in mappings:
        draft.map_folder(each.get("localRoot"), each.get("remoteRoot"), fields.root)


def go(fields: Fields, draft: Draft) -> None:
    fields.drop("debugAdapter", "apiVersion", "dlvLoadConfig", "showLog", "logOutput", "output")
    mode, host, port = fields.text("mode"), fields.take("host"), fields.take("port")
    if mode == "remote" or (draft.attaching and port and mode != "local"):
        draft.listen_at(host, port or 2345)
        for each in fields.tables("substitutePath"):
            draft.map_folder(each.get("from"), each.get("to"), fields.root)
        if there := fields.text("remotePath"):
            draft.map_folder(str(draft.cwd), there, fields.root)
        fields.drop("program")
    elif draft.attaching:
        draft.take_process(fields, "processId")
    elif mode in ("", "auto", "debug", "test", "exec"):
        draft.program = fields.path("program") or fields.root
        if mode == "test":
            draft.stop_on_entry = draft.stop_on_entry or False
            draft.program = draft.program.parent if draft.program.suffix == ".go" else draft.program
        if not fields.left.get("cwd") and mode != "exec":
            draft.cwd = draft.program.parent if draft.program.suffix == ".go" else draft.program
        draft.adapter_args["mode"] = mode or "auto"
    else:
        raise NotSupported(
            f"mode {mode[:50]} is not supported. Use auto, debug, test, exec, local or remote."
        )


def node(fields: Fields, draft: Draft) -> None:
    fields.drop("outputCapture", "restart", "protocol", "disableOptimisticBPs")
    draft.expands_env = False
    # js-debug's defaults for outFiles and source maps start from this.
    draft.adapter_args["__workspaceFolder"] = str(fields.root)
    if draft.attaching:
        host, port = fields.take("address", "host"), fields.take("port")
        if fields.left.get("processId"):
            draft.take_process(fields, "processId")
        else:
            draft.listen_at(host, port or 9229)
        here, there = fields.text("localRoot"), fields.text("remoteRoot")
        if there:
            draft.map_folder(here or str(fields.root), there, fields.root)
        return
    fields.drop("port")
    runtime, *flags = fields.words("command") or [fields.text("runtimeExecutable")]
    runtime = _runtime(runtime, draft.cwd, fields.root) or "node"
    draft.runtime = None if runtime == "node" else node_tool(runtime, draft.cwd)
    if flags := [*flags, *fields.words("runtimeArgs")]:
        draft.adapter_args["runtimeArgs"] = flags
    draft.take_program(fields)
    if draft.program is None:
        if not (draft.runtime or flags or draft.args):
            raise BadRequest("it has no program or runtimeExecutable. Add one.")
        draft.runtime = draft.runtime or "node"
        draft.stop_on_entry = draft.stop_on_entry or False


def dotnet(fields: Fields, draft: Draft) -> None:
    if draft.attaching:
        draft.take_process(fields, "processId", "processName")
        return
    draft.take_program(fields, "program", "projectPath")
    file = fields.path("launchSettingsFilePath") or draft.cwd / "Properties" / "launchSettings.json"
    name, profiles = fields.text("launchSettingsProfile"), table(read_object(file).get("profiles"))
    usual = (each for each in profiles.values() if table(each).get("commandName") == "Project")
    if name and name not in profiles:
        draft.notes.append(f"{file} has no profile {name}.")
    profile = Fields(table(profiles.get(name) if name else next(usual, None)), fields.variables)
    if address := profile.text("applicationUrl"):
        draft.base_env["ASPNETCORE_URLS"] = address
    draft.base_env |= profile.environment("environmentVariables")
    draft.args = draft.args or profile.words("commandLineArgs")


def ruby(fields: Fields, draft: Draft) -> None:
    fields.drop("askParameters", "useTerminal")
    if draft.attaching:
        draft.listen_at(*fields.text("debugPort").rpartition(":")[::2])
        return
    draft.take_program(fields, "script", "program")
    command = split_arguments(fields.text("command"))
    if command not in ([], ["ruby"]):
        draft.notes.append(f"The script runs on ruby: the command {' '.join(command)} is ignored.")


def java(fields: Fields, draft: Draft) -> None:
    fields.drop("shortenCommandLine", "timeout")
    if project := fields.text("projectName"):
        draft.adapter_args["projectName"] = project
    for key in ("sourcePaths", "classPaths", "modulePaths"):
        if written := fields.texts(key):
            paths = (each if each[:1] in "$!" else str(local_path(each, fields.root)) for each in written)
            draft.adapter_args[key] = list(paths)
    if fields.table("stepFilters"):
        draft.notes.append("stepFilters is ignored: steps skip all code that has no source.")
    if draft.attaching and fields.left.get("processId"):
        draft.take_process(fields, "processId")
    elif draft.attaching:
        draft.listen_at(fields.take("hostName"), fields.take("port"))
    else:
        draft.runtime = _runtime(fields.text("javaExec"), draft.cwd, fields.root)
        encoding = [f"-Dfile.encoding={each}" for each in fields.texts("encoding")]
        draft.adapter_args["vmArgs"] = [*encoding, *fields.words("vmArgs")]
        main = fields.text("mainClass")
        if main.endswith(".java"):
            draft.program = local_path(main, fields.root)
        else:  # The class is the workspace's, whichever folder it runs in.
            draft.program, draft.adapter_args["mainClass"] = fields.root, main


def other(fields: Fields, draft: Draft) -> None:
    """Reads an entry whose type is an adapter declared in the settings."""
    draft.take_program(fields)
    if draft.attaching and "port" in fields.left:
        draft.listen_at(fields.take("host"), fields.take("port"))
    elif draft.attaching:
        draft.take_process(fields, "processId", "pid")
