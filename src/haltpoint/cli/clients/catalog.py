"""The MCP clients that `setup` knows: where each keeps its configuration, and in which format."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from haltpoint.cli.clients.entry import ConfigFormat
from haltpoint.cli.clients.json_config import JsonConfig
from haltpoint.cli.clients.toml_config import TomlConfig
from haltpoint.cli.clients.yaml_config import ContinueConfig, DshConfig
from haltpoint.core.errors import BadRequest

_STORE_CLAUDE = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"
_GEMINI_TRUST = "Gemini CLI starts no MCP server in an untrusted folder: trust yours with /permissions."


@dataclass(frozen=True)
class Client:
    title: str
    format: ConfigFormat
    advice: str = ""
    """What else the user must do or know for the entry to work."""


CLIENTS = {
    "claude-desktop": Client("Claude Desktop", JsonConfig()),
    "claude-code": Client("Claude Code", JsonConfig()),
    "codex": Client("Codex", TomlConfig()),
    "cursor": Client("Cursor", JsonConfig()),
    "vscode": Client("VS Code", JsonConfig("servers", {"type": "stdio"})),
    "continue": Client("Continue", ContinueConfig()),
    "gemini": Client("Gemini CLI", JsonConfig(), _GEMINI_TRUST),
    "windsurf": Client("Windsurf", JsonConfig()),
    "dsh": Client("dsh", DshConfig()),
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
        "gemini": _folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json",
        "windsurf": home / ".codeium/windsurf/mcp_config.json",
        "dsh": _folder("DSH_HOME", home / ".dsh") / "profiles" / _profile(profile) / "cordis.patch.yml",
    }[client].absolute()


def refuse_to_hide_settings(client: str, path: Path) -> None:
    """Raises if creating the file would make the client ignore its present settings."""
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
