"""The settings, and how they are read from flags, `HALTPOINT_*` variables and a TOML file."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from haltpoint.core import bounded
from haltpoint.core.checking import After, Before, Invalid, Limits, Table
from haltpoint.core.errors import BadRequest, OverLimit, did_you_mean
from haltpoint.core.folders import config_file
from haltpoint.core.text import read_text

VERSION = 1
MAX_FILE_BYTES = 1024 * 1024
MAX_DEPTH = 100
_PREFIX = "HALTPOINT_"
# tomllib takes time and memory by the square of a dotted key's length.
_DEEP_KEY = (
    rf"""(?m)(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}"""
)


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int) else value


def _extension(text: str) -> str:
    bare = text.strip().lstrip("*.").lower()
    if not re.fullmatch(r"[^\s,;/\\*]+", bare):
        raise ValueError('Input should be one file extension for each item, as in [".rb", ".rake"]')
    return "." + bare


_Positive = Annotated[int, Limits(ge=1), Before(_no_boolean)]
_Amount = Annotated[int, Limits(ge=0), Before(_no_boolean)]
_Port = Annotated[int, Limits(ge=1, le=65535), Before(_no_boolean)]
_Text = Annotated[str, Before(_as_text)]
_Texts = Annotated[list[str], Before(_as_list)]
_Filled = Annotated[str, Limits(min_length=1)]
_Token = Annotated[str, Limits(pattern=r"^[!-~]+$"), Before(_as_text)]
_Extension = Annotated[str, After(_extension)]


class AdapterSettings(Table):
    """A debug adapter of the user's own, or changes to the built-in one of the same name."""

    command: _Filled | None = None
    """The adapter's executable."""
    args: list[_Text] = []
    env: dict[str, _Text] = {}
    """Variables added to its environment."""
    cwd: str | None = None
    transport: Literal["stdio", "tcp"] | None = None
    connect_host: _Filled = "127.0.0.1"
    connect_port: _Port | None = None
    extensions: Annotated[list[_Extension], Before(_as_list)] = []
    """The file extensions that choose this adapter."""
    launch_args: dict[str, Any] = {}
    """Added to each launch request."""
    exception_filter_map: dict[str, _Texts] = {}
    """The adapter's own exception filters, for each name that a caller may use."""

    @property
    def is_remote(self) -> bool:
        """Whether the adapter runs on another machine or in a container, where our files are not."""
        first = os.path.basename((self.command or "").partition(" ")[0])
        return first.lower().removesuffix(".exe") in ("ssh", "docker", "podman", "kubectl", "oc", "wsl")

    @classmethod
    def prepared(cls, given: Any) -> Any:
        """A command that is a list holds the first arguments."""
        if isinstance(given, dict):
            command, args = given.get("command"), given.get("args", [])
            if isinstance(command, list) and command and isinstance(args, list):
                return {**given, "command": command[0], "args": command[1:] + args}
        return super().prepared(given)


def _split_at(separator: str) -> Before:
    def split(value: object) -> object:
        if not isinstance(value, str):
            return value
        return [each.strip() for each in value.split(separator) if each.strip()]

    return Before(split)


def _host(text: str) -> str:
    found = re.fullmatch(r"(?:(?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", text.lower())
    if not found or int(found[1] or 0) > 65535:
        raise ValueError('Input should be a host or host:port, as in "localhost:8000" or "[::1]"')
    return text.lower()


_Name = Annotated[str, Limits(min_length=1, pattern=r"^[^\x00]*$")]


class WorkspaceSettings(Table):
    """What the workspace tools may reach."""

    roots: Annotated[list[_Name] | None, _split_at(os.pathsep)] = None
    """The folders whose files can be read; by default the server's folder."""
    commands: Annotated[list[_Name], _split_at(",")] = []
    """The programs that run_command may start."""
    databases: dict[str, _Name] = {}
    """By name, a SQLite file or a PostgreSQL connection string."""
    http_hosts: Annotated[list[Annotated[str, After(_host)]], _split_at(",")] = []
    """The hosts that http_request may reach, each with or without a port."""


class Settings(Table):
    """Every setting. `Settings()` holds the defaults; `load_settings` reads the user's choices.

    docs/settings.md says what each means. The lists and dicts are shared, and are not to be changed.
    """

    auto_install_adapters: bool = False
    request_timeout_ms: _Positive = 30_000
    step_timeout_ms: _Positive = 10_000
    session_idle_timeout_ms: _Amount = 1_800_000
    max_sessions_per_owner: _Positive = 5
    max_result_chars: _Positive = 8_000
    max_stack_frames: _Positive = 20
    max_variables: _Positive = 100
    max_output_chars: _Positive = 1_000_000
    max_recording_mb: _Positive = 256
    redact_secrets: bool = True
    workspace: WorkspaceSettings = WorkspaceSettings()
    token: _Token | None = None
    tokens: dict[str, _Token] = {}
    max_requests_per_minute: _Positive = 1200
    symbol_paths: _Texts = []
    symbol_timeout_ms: _Positive = 15_000
    symbol_cache_mb: _Amount = 4_000
    cdb_path: str | None = None
    kd_path: str | None = None
    adapters: dict[str, AdapterSettings] = {}


def load_settings(config: Path | None = None, flags: Mapping[str, Any] = {}) -> Settings:
    """The settings in force: `flags` (None means not given), then variables, then the file."""
    path = config or config_file()
    values = _overlay({}, _read_file(path, required=config is not None), str(path))
    for variable in sorted(os.environ):
        if variable.startswith(_PREFIX) and os.environ[variable]:
            values = _overlay(values, _read_variable(variable, values.get("adapters", {})), variable)
    given = {key: value for key, value in flags.items() if value is not None}
    return Settings(**_overlay(values, given, "Command line"))


def _read_file(path: Path, *, required: bool) -> dict[str, Any]:
    try:
        text = read_text(path, MAX_FILE_BYTES)
    except OSError as error:
        if not required and isinstance(error, FileNotFoundError | NotADirectoryError):
            return {}
        raise BadRequest(f"Cannot read settings from {path}: {error.strerror}. Check the path.") from None
    import tomllib

    if re.search(_DEEP_KEY, text):
        raise _too_deep(str(path))
    try:
        values = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(str(path)) from None
    except ValueError as error:
        raise BadRequest(f"{path} is not valid TOML: {error}. {_toml_fix(text, str(error))}") from None
    version = values.pop("version", VERSION)
    if str(version) != str(VERSION):
        newer = isinstance(version, int) and version > VERSION
        fix = "Upgrade haltpoint." if newer else f"Write version = {VERSION}."
        raise BadRequest(f"{path}: version is {version!r}, but this haltpoint reads version {VERSION}. {fix}")
    return values


def _too_deep(source: str) -> OverLimit:
    return OverLimit(f"{source}: values are nested over {MAX_DEPTH} deep. Flatten them.")


_TOML_FIXES = (
    (r"\x00", "Save the file as UTF-8."),
    (r"[\u201c\u201d\u2018\u2019]", "Use straight quotes."),
    (r"[\xa0\u200b\u3000\ufeff]", "Remove the invisible or non-breaking space on that line."),
    (r'"[^"]*\\', r"Put a path with backslashes in single quotes: 'C:\tools'."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true or false in lower case."),
    (r"^```", "That line is a Markdown code fence: remove it."),
    (r"^\s*(//|;)", "Start a comment with #."),
)


def _toml_fix(text: str, problem: str) -> str:
    place = re.search(r"at line (\d+), column \d+\)$", problem)
    line = text.split("\n")[int(place[1]) - 1 if place else -1][:1000]
    usual = 'Write each setting once, as key = value, with text in "quotes".'
    return next((fix for pattern, fix in _TOML_FIXES if re.search(pattern, line)), usual)


def _read_variable(variable: str, adapters: Mapping[str, Any]) -> dict[str, Any]:
    """The variable as a table of settings; empty if it names none."""
    keys = variable.removeprefix(_PREFIX).split("__", 3)
    if keys[0].startswith("WORKSPACE_") and _field_name(WorkspaceSettings, keys[0].partition("_")[2]):
        keys[:1] = keys[0].split("_", 1)
    field = _field_name(Settings, keys[0])
    if field is None:
        return {}
    keys[0] = field
    if field == "workspace":
        keys = [key.lower() for key in keys]
    if len(keys) > 1:
        keys[1] = next(
            (name for name in adapters if _normalized(name) == _normalized(keys[1])), keys[1].lower()
        )
    value: Any = os.environ[variable]
    is_text = len(keys) == 4 and _normalized(keys[2]) == "env"
    if value.startswith(("[", "{")) and not is_text:
        try:
            value = json.loads(value)
        except (ValueError, RecursionError) as error:
            raise BadRequest(f"{variable}: {error}. Write a list or a table as JSON.") from None
    for key in reversed(keys[1:]):
        value = {key: value}
    return {field: value}


def _overlay(below: dict[str, Any], given: Mapping[str, Any], source: str) -> dict[str, Any]:
    """`below`, overlaid with one source. Each source is checked alone, so that an error can name it."""
    if bounded.depth(dict(given)) > MAX_DEPTH:
        raise _too_deep(source)
    values = _with_field_names(Settings, given, source)
    if isinstance(values.get("adapters"), dict):
        values["adapters"] = {
            name: _with_field_names(AdapterSettings, table, source, f"adapters.{name}.")
            if isinstance(table, dict)
            else table
            for name, table in values["adapters"].items()
        }
    if isinstance(values.get("workspace"), dict):
        values["workspace"] = _with_field_names(WorkspaceSettings, values["workspace"], source, "workspace.")
    try:
        checked = Settings(**values)
    except Invalid as error:
        raise BadRequest(f"{source}: {' '.join(_problems(error))}") from None
    return _merge(below, checked.as_dict(only_given=True))


def _problems(error: Invalid) -> Iterator[str]:
    for problem in error.problems[:3]:
        key = ".".join(map(str, problem["loc"]))
        given = problem["input"]
        # A table or a long text in the wrong place may hold a credential.
        may_be_secret = len(repr(given)) > 20 or re.search(r"\.env|^token|^workspace\.databases", key)
        shown = "has a bad value" if may_be_secret else f"is {given!r}"
        if problem["type"] == "dict_type":
            yield f"{key} {shown}. It should be a table: put its keys under a [{key}] line."
        else:
            yield f"{key} {shown}. {problem['msg'].removeprefix('Value error, ').replace('Input', 'It', 1)}."


def _with_field_names(
    model: type[Table], given: Mapping[str, Any], source: str, parent: str = ""
) -> dict[str, Any]:
    """The table with each key in its standard spelling. Raises for one that is unknown or repeated."""
    values: dict[str, Any] = {}
    for key, value in given.items():
        field = _field_name(model, key)
        if field is None:
            if parent and (key == "version" or _field_name(Settings, key)):
                fix = " Move it above the first [table]."
            else:
                fix = did_you_mean(key.lower(), model.fields)
            fix = fix or f" Use one of: {', '.join(model.fields)}."
            raise BadRequest(f"{source}: unknown setting {parent}{key[:100]}.{fix}")
        if field in values:
            raise BadRequest(f"{source}: {parent}{field} is set twice, once as {key}. Remove one.")
        values[field] = value
    return values


def _field_name(model: type[Table], key: str) -> str | None:
    return next((field for field in model.fields if _normalized(field) == _normalized(key)), None)


def _normalized(key: str) -> str:
    return key.replace("_", "").replace("-", "").lower()


def _merge(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        both_tables = isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = _merge(below[key], value) if both_tables else value
    return merged
