"""Each client's file, and its form."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from haltpoint.cli.clients.entry import Form
from haltpoint.cli.clients.json_form import JsonForm
from haltpoint.cli.clients.toml_form import TomlForm
from haltpoint.cli.clients.yaml_forms import ContinueForm, DshForm
from haltpoint.core.errors import BadRequest

_STORE_CLAUDE = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"


@dataclass(frozen=True)
class Client:
    title: str
    form: Form


CLIENTS = {
    "claude-desktop": Client("Claude Desktop", JsonForm()),
    "claude-code": Client("Claude Code", JsonForm()),
    "codex": Client("Codex", TomlForm()),
    "cursor": Client("Cursor", JsonForm()),
    "vscode": Client("VS Code", JsonForm("servers", {"type": "stdio"})),
    "continue": Client("Continue", ContinueForm()),
    "gemini": Client("Gemini CLI", JsonForm()),
    "windsurf": Client("Windsurf", JsonForm()),
    "dsh": Client("dsh", DshForm()),
}


def usual_file(client: str, profile: str | None) -> Path:
    home = Path.home()
    return {
        "claude-desktop": _claude_folder() / "claude_desktop_config.json",
        "claude-code": Path(".mcp.json"),
        "codex": _folder("CODEX_HOME", home / ".codex") / "config.toml",
        "cursor": home / ".cursor/mcp.json",
        "vscode": Path(".vscode/mcp.json"),
        "continue": _folder("CONTINUE_GLOBAL_DIR", home / ".continue") / "config.yaml",
        "gemini": home / ".gemini/settings.json",
        "windsurf": home / ".codeium/windsurf/mcp_config.json",
        "dsh": _folder("DSH_HOME", home / ".dsh") / "profiles" / _profile(profile) / "cordis.patch.yml",
    }[client].absolute()


def check_ready(client: str, path: Path) -> None:
    """Refuses to create a file that would hide the client's present settings."""
    if client == "continue" and not os.path.exists(path) and os.path.exists(path.with_suffix(".json")):
        raise BadRequest(
            f"Continue would read a new {path} in place of the config.json beside it. "
            "Convert that to config.yaml first, or use --print."
        )


def _folder(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable, "").strip() or default))


def _claude_folder() -> Path:
    local = os.environ.get("LOCALAPPDATA")
    if local and os.path.isdir(store := Path(local, _STORE_CLAUDE)):
        return store
    return user_config_path("Claude", appauthor=False, roaming=True)


def _profile(name: str | None) -> str:
    if name is None:
        return "web"
    if name in ("", ".", "..", "node_modules") or "/" in name or "\\" in name:
        raise BadRequest(f"{name!r} is no profile name. Give a folder's name under profiles, such as web.")
    return name
