"""Where haltpoint keeps its files. Nothing here creates one."""

import os
from pathlib import Path

from platformdirs import PlatformDirs

_USER = PlatformDirs("haltpoint", appauthor=False)


def config_file() -> Path:
    """The user's settings file."""
    return (_home() or _USER.user_config_path) / "config.toml"


def ledger_folder() -> Path:
    """The folder that holds `ledger*.jsonl`."""
    return _home() or _USER.user_state_path


def adapters_folder() -> Path:
    """The folder that adapters are installed in."""
    return (_home() or _USER.user_data_path) / "adapters"


def cache_folder() -> Path:
    """The folder for files that can be made again."""
    home = _home()
    return home / "cache" if home else _USER.user_cache_path


def _home() -> Path | None:
    # MCP clients pass variables on without a shell, so `~` arrives unexpanded.
    home = os.environ.get("HALTPOINT_HOME")
    return Path(os.path.abspath(os.path.expanduser(home))) if home else None
