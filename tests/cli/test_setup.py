import codecs
import json
import os
import re
import stat
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from ruamel.yaml import YAML

from haltpoint.cli.clients import variables
from haltpoint.cli.clients.editing import own_command
from haltpoint.cli.setup import CLIENTS, setup
from haltpoint.core import jsonc
from haltpoint.core.errors import HaltpointError

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")
COMMAND = own_command().fields()


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "LOCALAPPDATA", "CODEX_HOME", "DSH_HOME", "CONTINUE_GLOBAL_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("GEMINI_CLI_HOME", *variables.folders()):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def run(*args):
    result = CliRunner().invoke(setup, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def edited(client, text, *flags):
    path = Path("settings")
    path.write_bytes(text.encode())
    run(client, "--file", path, *flags)
    return path.read_bytes().decode()


def entry(client, text):
    if client == "codex":
        return tomllib.loads(text).get("mcp_servers", {}).get("haltpoint")
    if client == "continue":
        return next((each for each in YAML().load(text)["mcpServers"] if each["name"] == "haltpoint"), None)
    if client == "dsh":
        configs = [row.get("config", {}) for patch in YAML().load(text) for row in patch.get("insert", [])]
        return next((each for each in configs if each.get("serverName") == "haltpoint"), None)
    return jsonc.parse(text, "").value["servers" if client == "vscode" else "mcpServers"].get("haltpoint")


FILES = {
    "claude-desktop": "Claude/claude_desktop_config.json",
    "claude-code": ".mcp.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "vscode": ".vscode/mcp.json",
    "continue": ".continue/config.yaml",
    "gemini": ".gemini/settings.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
    "dsh": ".dsh/profiles/web/cordis.patch.yml",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_is_printed_set_up_once_and_removed(client, tmp_path):
    printed = run(client, "--print")
    assert "is not in" in run(client, "--remove")
    assert not list(tmp_path.iterdir())
    run(client)
    [path] = (each for each in tmp_path.rglob("*") if each.is_file())
    assert path.match(FILES[client])
    assert path.read_text("utf-8") == printed
    assert entry(client, printed)["command"] == COMMAND["command"]
    before = path.stat()
    assert "already" in run(client)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    run(client, "--remove")
    assert entry(client, path.read_text("utf-8")) is None


@pytest.mark.anyio
async def test_the_written_command_serves_with_an_empty_path(home):
    server = StdioServerParameters(
        **json.loads(run("cursor", "--print"))["mcpServers"]["haltpoint"],
        env={"PATH": "", "HALTPOINT_HOME": str(home)},
    )
    async with Client(server) as client:
        assert "diagnose" in [tool.name for tool in (await client.list_tools()).tools]


def test_gemini_is_set_up_in_its_own_home_with_a_word_on_trust(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "other"))
    assert "untrusted folder" in run("gemini")
    assert entry("gemini", (tmp_path / "other/.gemini/settings.json").read_text("utf-8")) == COMMAND


def test_toolchains_variables_are_forwarded_and_no_secret_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    for name in ("HTTPS_PROXY", "GOPATH", "HALTPOINT_TOKEN"):
        monkeypatch.setenv(name, "http://ann:hunter2@proxy")
    codex = edited("codex", '[mcp_servers.haltpoint]\nenv_vars = ["MINE", {name = "GOPATH"}]\n')
    names = entry("codex", codex)["env_vars"]
    assert names[:2] == ["MINE", {"name": "GOPATH"}]
    assert [each in names for each in ("JAVA_HOME", "GOPATH", "HALTPOINT_TOKEN")] == [True, False, False]
    assert "hunter2" not in codex
    for text in ("", "mcpServers:\n- name: haltpoint\n", "mcpServers: [{name: haltpoint}]\n"):
        assert entry("continue", edited("continue", text))["env"] == {"JAVA_HOME": str(tmp_path)}


RESTORED = [
    ("cursor", '{"mcpServers":{"a":{}},"n":1.50}'),
    ("cursor", '{\n\t"mcpServers": {}\n}\n'),
    ("vscode", '// top\n{\n  "servers": {\n    "a": {} // a, b\n    // "off": {},\n  }\n}'),
    ("vscode", '{\n  "servers": {\n    "a": {}, /* é */\n  },\n}\n'),
    ("vscode", '{\n  "servers": {\n    // none {\n  }\n}\n'),
    ("codex", 'model = "x" # mine\nn = nan\n\n[mcp_servers.a]\ncommand = "a"\n\n# end\n'),
    ("codex", 'mcp_servers.a.command = "a"\n'),
    ("codex", ""),
    ("continue", "name:   x\nmcpServers:\n- name: a  # why\n  env:\n\n# next\nmodels: []\n"),
    ("continue", "mcpServers:\n    -   name: a\n        note: |\n          # text\n\nrules: [a]"),
    ("continue", "mcpServers: [] # none\nrules: [a]\n"),
    ("continue", "mcpServers: [{name: a}]\n"),
    ("continue", "base: &b {name: a}\nmcpServers: &all\n- *b\n"),
    ("dsh", "# mine\n[]\n"),
    (
        "dsh",
        "---\n- id: a\n  config:\n    key: !!js process.env.KEY\n    f: !!js |\n      1 + 1\n# end\n...\n",
    ),
]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("client", "text"), RESTORED)
def test_removing_gives_back_every_byte(client, text, ending):
    text = text.replace("\n", ending)
    added = edited(client, text)
    assert entry(client, added)["args"] == COMMAND["args"]
    assert "\r" not in text or added.count("\n") == added.count("\r\n")
    assert edited(client, added, "--remove") == text


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("gemini", "// mine"),
        ("gemini", '{"theme": "mine"}'),
        ("gemini", '{"mine": 1, "mcpServers": null}'),
        ("gemini", '{"mcpServers": {"haltpoint": {"mine": 1}}}'),
        ("codex", "mcp_servers = { a = { command = 'mine' } }"),
        ("codex", "[mcp_servers.haltpoint.env]\nA = 'mine'\n"),
        ("continue", "# mine"),
        ("continue", "name: mine"),
        ("continue", "mcpServers:\n  # mine\nname: x\n"),
        ("continue", '{"name": "mine"}'),
        ("continue", "mcpServers:\n  - name: haltpoint\n    args:\n    cwd: mine\n"),
        ("dsh", "# mine"),
        ("dsh", "---\n# mine\n"),
        ("dsh", "[\n  # mine\n]\n"),
    ],
)
def test_a_sparse_file_gains_the_entry(client, text):
    added = edited(client, text)
    assert "mine" in added
    assert {key: entry(client, added)[key] for key in COMMAND} == COMMAND


DSH_ROW = "  - id: own\n    name: '@deepseek-ai/dsh-mcp-client'\n    config:\n      serverName: haltpoint\n"


@pytest.mark.parametrize(
    ("client", "text"),
    [
        (
            "cursor",
            '{"mcpServers": {"haltpoint": {"command": "old", /* c */ "args": ["serve", "-x"], "env": {}}}}',
        ),
        ("codex", '[mcp_servers.haltpoint]\ncommand = "old" # c\nargs = ["serve", "-x"]\nenv.A = "1"\n'),
        (
            "continue",
            'mcpServers:\n- name: haltpoint\n  command: "old" # c\n  args: [serve, -x]\n  env: {}\n',
        ),
        (
            "dsh",
            f'- insert:\n{DSH_ROW}      command: "old"\n      args: [serve]\n      env: !!js process.env\n',
        ),
    ],
)
def test_an_old_entry_changes_only_in_its_command(client, text):
    added = re.sub(r"env_vars = .*\n", "", edited(client, text))
    assert added == text.replace('"old"', json.dumps(COMMAND["command"], ensure_ascii=False))


@pytest.mark.parametrize(
    "fields",
    [
        "  command: old\n  args: [old]\n",
        "  args:\n  - old\n  command: old\n",
        "  args:\n",
        "",
    ],
)
def test_a_yaml_entry_gets_its_command_and_args_in_one_edit(fields):
    added = edited("continue", f"mcpServers:\n- name: haltpoint\n{fields}# mine\nrules: [a]\n")
    assert entry("continue", added) == {"name": "haltpoint", **COMMAND}
    assert added.endswith("\n# mine\nrules: [a]\n")


@pytest.mark.parametrize(
    ("client", "before", "ours", "after"),
    [
        ("cursor", '{"mcpServers": {\n  // one\n', '  "haltpoint": {},\n', '  // two\n  "b": {}\n}}'),
        ("codex", "# one\n", "[mcp_servers.haltpoint]\na = 1\n[mcp_servers.haltpoint.env]\n", "# two\n[b]\n"),
        ("cursor", '{"mcpServers": {"a": {} /* , */', ', "haltpoint": {}', "}}"),
        ("continue", "mcpServers: [ # a, b\n", "  {name: haltpoint},\n", "  {name: b}]\n"),
        ("dsh", "- insert:\n  # one\n", DSH_ROW, "  # two\n  - id: b\n"),
    ],
)
def test_removing_keeps_the_neighbours_and_their_comments(client, before, ours, after):
    assert edited(client, before + ours + after, "--remove") == before + after


@pytest.mark.parametrize(
    ("client", "text", "cause"),
    [
        ("cursor", '{"a": 1\n"b": 2}', "settings:2:1: expected a comma"),
        ("cursor", "[]", "top level must be an object"),
        ("cursor", '{"mcpServers": [1]}', "mcpServers must be an object"),
        ("cursor", '{"mcpServers": {"haltpoint": {"url": "u"}}}', "--remove first"),
        ("codex", "a = \n", "not valid TOML.*line 1"),
        ("codex", "a =\xa01\n", "line 1 has a no-break space"),
        ("continue", "```yaml\na: 1\n```\n", "code fence"),
        ("codex", "[[mcp_servers]]\n", "must be a table"),
        ("continue", "a:\n\tb: 1\n", "settings:2:1"),
        ("continue", "a: 1\na: 2\n", "repeated"),
        ("continue", "a: 1\n---\nb: 2\n", "several"),
        ("continue", "a: *b\n", "no anchor"),
        ("dsh", "a: 1\n", "a list of patches"),
        ("dsh", "\0", "not valid YAML"),
        ("dsh", "- " * 200, "nested"),
    ],
)
def test_a_bad_file_is_left_untouched(client, text, cause):
    with pytest.raises(HaltpointError, match=f"{cause}.*left untouched"):
        edited(client, text)
    assert os.listdir() == ["settings"]
    assert Path("settings").read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "cp1252")]
)
def test_the_encoding_is_kept(mark, encoding):
    path = Path(".mcp.json")
    path.write_bytes(mark + '{"a": "é"}'.encode(encoding))
    run("claude-code")
    assert path.read_bytes().startswith(mark + '{"a": "é", "mcpServers"'.encode(encoding))


@posix
def test_a_link_and_its_permissions_are_kept_with_a_backup(write):
    real = write("dotfiles/mcp.json", "{}")
    real.chmod(0o640)
    Path(".mcp.json").symlink_to(real)
    run("claude-code")
    backup = Path(".mcp.json.haltpoint.bak")
    assert Path(".mcp.json").is_symlink()
    assert "haltpoint" in real.read_text("utf-8")
    assert backup.read_bytes() == b"{}"
    assert {stat.S_IMODE(each.stat().st_mode) for each in (real, backup)} == {0o640}


def test_a_read_only_file_is_refused(write):
    write(".mcp.json", "{}").chmod(0o444)
    with pytest.raises(HaltpointError, match="read-only"):
        run("claude-code")


def test_a_failed_write_leaves_the_file_and_nothing_else(write, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = write(".mcp.json", "{}")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(HaltpointError, match="No space"):
        run("claude-code")
    assert (os.listdir(), path.read_bytes()) == ([".mcp.json"], b"{}")


def test_the_profile_and_dsh_home_choose_the_file(monkeypatch):
    monkeypatch.setenv("DSH_HOME", "~/other")
    run("dsh", "--profile", "headless")
    assert Path("other/profiles/headless/cordis.patch.yml").exists()
    with pytest.raises(HaltpointError, match="no profile name"):
        run("dsh", "--profile", "../x")


def test_continues_old_settings_are_not_hidden(write):
    write(".continue/config.json", "{}")
    with pytest.raises(HaltpointError, match="Convert"):
        run("continue")
