"""From one configuration in launch.json to a Draft: the keys that all types share, and the types."""

from collections.abc import Callable
from typing import Any, NamedTuple

from haltpoint.adapters.registry import ALIASES, first_installed
from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.settings import Settings
from haltpoint.plan import named_adapter
from haltpoint.vscode import languages, native, pages, pipes
from haltpoint.vscode.draft import Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import PLATFORM, PLATFORMS, Data, folded, table
from haltpoint.vscode.words import local_path


class Kind(NamedTuple):
    read: Callable[[Fields, Draft], None]
    adapters: tuple[str, ...]
    """The best first."""
    own: bool = True
    """The first adapter is the one that VS Code uses, and so understands the entry's other keys."""


KINDS = {
    **dict.fromkeys(("debugpy", "python"), Kind(languages.python, ("debugpy",))),
    "go": Kind(languages.go, ("dlv",)),
    "cppdbg": Kind(native.cpptools, ("gdb", "lldb-dap", "codelldb"), own=False),
    "cppvsdbg": Kind(native.cpptools, ALIASES["cppvsdbg"], own=False),
    "lldb": Kind(native.lldb, ("codelldb", "lldb-dap", "gdb")),
    **dict.fromkeys(("lldb-dap", "lldb-vscode"), Kind(native.lldb, ("lldb-dap", "codelldb", "gdb"))),
    **dict.fromkeys(("coreclr", "dotnet"), Kind(languages.dotnet, ("netcoredbg",))),
    **dict.fromkeys(("node", "pwa-node", "node2", "node-terminal"), Kind(languages.node, ("js-debug",))),
    **dict.fromkeys(("chrome", "pwa-chrome"), Kind(pages.chrome, ("browser",))),
    **dict.fromkeys(("msedge", "pwa-msedge"), Kind(pages.edge, ("browser",))),
    "java": Kind(languages.java, ("jdi",)),
    "rdbg": Kind(languages.ruby, ("rdbg",)),
}
_ELSEWHERE = {
    "firefox": "debugs Firefox",
    "extensionhost": "debugs an extension inside VS Code",
}
# What only concerns the editor's own windows, or is ours to decide.
_EDITOR_KEYS = (
    "name", "type", "presentation", "console", "terminal", "externalConsole", "runInTerminal", "consoleName",
    "consoleTitle", "internalConsoleOptions", "justMyCode", "serverReadyAction", "launchBrowser", "logging",
    "trace", "noDebug", "suppressMultipleSessionWarning", "preLaunchTask", "postDebugTask", *PLATFORMS,
)  # fmt: skip
_NOT_PASSED = ("debugServer", "debugAdapterPath", "debugAdapterExecutable", "runtimeVersion", "dlvToolPath")


def for_this_system(written: Any) -> Data:
    if not isinstance(written, dict):
        raise BadRequest("it is not an object. Write it in braces.")
    return written | table(written.get(PLATFORM))


def read(fields: Fields, settings: Settings, adapter: str | None) -> Draft:
    """`adapter` is the caller's choice, if any."""
    kind = _kind(fields.text("type").strip(), settings, adapter)
    request = folded(fields.text("request")) or "launch"
    if request not in ("launch", "attach", "custom"):
        raise BadRequest(f"its request is {request[:50]}. Make it launch or attach.")
    fields.drop(*_EDITOR_KEYS)
    folder = Fields({"cwd": fields.left.get("cwd")}, fields.variables).path("cwd")
    draft = Draft(request == "attach", _adapter(kind, fields, settings, adapter), folder or fields.root)
    if fields.left.get("pipeTransport"):
        pipes.take(fields, draft)
    draft.stop_on_entry = fields.flag("stopOnEntry", "stopAtEntry")
    line = fields.left.get("args")
    draft.args = fields.words("args")
    if isinstance(line, str) and any(each.lstrip("12&").startswith(("<", ">")) for each in line.split()):
        draft.take_redirections()
    draft.env = fields.environment("environment") | fields.environment("env")
    draft.env_files = [local_path(each, fields.root) for each in fields.texts("envFile") if each]
    kind.read(fields, draft)
    fields.drop("cwd")
    if not (
        draft.attaching
        or draft.url
        or draft.program
        or draft.module
        or draft.code
        or draft.cargo
        or draft.runtime
    ):
        raise BadRequest("it has no program. Add one.")
    _pass_on(fields, draft, kind)
    return draft


def _kind(name: str, settings: Settings, adapter: str | None) -> Kind:
    if folded(name) in KINDS:
        return KINDS[folded(name)]
    if declared := adapter or (name if name in settings.adapters else None):
        return Kind(languages.other, (declared,))
    if not name:
        raise BadRequest("it has no type. Add one, or pass adapter.")
    if what := _ELSEWHERE.get(name.lower().removeprefix("pwa-")):
        raise NotSupported(f"type {name} {what}, which haltpoint does not do. Choose another entry.")
    near = did_you_mean(name, KINDS, cutoff=0.8)
    raise NotSupported(
        f"there is no debugger for type {name[:50]}.{near} Declare it as adapters.{name[:50]}."
    )


def _adapter(kind: Kind, fields: Fields, settings: Settings, chosen: str | None) -> str:
    if chosen:
        return named_adapter(chosen, settings)
    if fields.left.get("pipeTransport"):
        return pipes.adapter_for(fields, kind.adapters)
    names = kind.adapters
    if fields.left.get("MIMode") == "lldb":
        names = ALIASES["lldb"]
    if len(names) > 1 and native.reaches_a_stub(fields):
        names = tuple(name for name in names if name != "codelldb")
    return first_installed(names, settings)


def _pass_on(fields: Fields, draft: Draft, kind: Kind) -> None:
    """The keys that are left go to the adapter if it is the type's own, and else into a note."""
    is_own = kind.own and draft.adapter == kind.adapters[0]
    comments = [key for key in fields.left if key.startswith(("//", "_comment", "comment", "$"))]
    fields.drop(*comments)
    ignored = [key for key, value in fields.left.items() if value and (key in _NOT_PASSED or not is_own)]
    if ignored:
        draft.notes.append(f"Ignored in the entry: {', '.join(ignored)}.")
    if is_own:
        fields.drop(*_NOT_PASSED)
        draft.adapter_args = fields.variables.expand(fields.left) | draft.adapter_args
