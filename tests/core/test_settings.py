import os
from pathlib import Path

import pytest

from haltpoint.core import folders
from haltpoint.core.errors import BadRequest
from haltpoint.core.settings import AdapterSettings, Settings, load_settings

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests/samples/config-v1.toml"


@pytest.fixture
def config(home, monkeypatch):
    """Writes the user's settings file, with no variable set to override it."""
    for name in list(os.environ):
        if name.startswith("HALTPOINT_") and name != "HALTPOINT_HOME":
            monkeypatch.delenv(name)
    return lambda text, encoding="utf-8": (home / "config.toml").write_bytes(text.encode(encoding))


pytestmark = pytest.mark.usefixtures("config")


def test_version_1_file_opens():
    settings = load_settings(SAMPLE)

    assert (settings.request_timeout_ms, settings.session_idle_timeout_ms) == (45_000, 0)
    assert (settings.auto_install_adapters, settings.redact_secrets) == (True, False)
    assert settings.adapters["ruby"].as_dict() == {
        "command": "rdbg",
        "args": ["--open", "--port", "4711"],
        "env": {"RUBY_DEBUG_NO_COLOR": "1"},
        "cwd": "/srv/café",
        "transport": "tcp",
        "connect_host": "localhost",
        "connect_port": 4711,
        "extensions": [".rb", ".rake"],
        "launch_args": {"useBundler": True},
        "exception_filter_map": {"raised": ["any"]},
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_file_saved_on_windows_reads_the_same(config, encoding):
    config(SAMPLE.read_text(encoding="utf-8").replace("\n", "\r\n"), encoding)

    assert load_settings() == load_settings(SAMPLE)


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    config("max_variables = 1\nmaxStackFrames = 1\nmax-result-chars = 1")
    monkeypatch.setenv("HALTPOINT_MAX_VARIABLES", "2")
    monkeypatch.setenv("HALTPOINT_MAX_STACK_FRAMES", "2")
    monkeypatch.setenv("HALTPOINT_MAX_RESULT_CHARS", "")

    settings = load_settings(flags={"max_variables": 3, "max_stack_frames": None})

    assert (settings.max_variables, settings.max_stack_frames, settings.max_result_chars) == (3, 2, 1)


def test_file_in_the_working_folder_is_never_read(tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text("redact_secrets = false", encoding="utf-8")
    monkeypatch.chdir(tmp_path)

    assert load_settings() == Settings()


def test_named_file_must_exist(tmp_path):
    with pytest.raises(BadRequest, match=r"Cannot read settings from .*missing\.toml"):
        load_settings(tmp_path / "missing.toml")


def test_variables_change_single_keys_of_an_adapter(config, monkeypatch):
    config('[adapters.my-Ruby]\ncommand = "rdbg"\nenv = { A = "1" }')
    monkeypatch.setenv("HALTPOINT_ADAPTERS__MY_RUBY__ARGS", '["--open"]')
    monkeypatch.setenv("HALTPOINT_ADAPTERS__MY_RUBY__ENV__B", "[text")

    assert load_settings().adapters == {
        "my-Ruby": AdapterSettings(command="rdbg", args=["--open"], env={"A": "1", "B": "[text"})
    }


def test_adapter_takes_the_forms_that_people_type(config):
    config('[adapters.x]\ncommand = ["dbg", "-p"]\nargs = [80]\nextensions = "*.RB"\nenv = { ON = true }')

    assert load_settings().adapters["x"] == AdapterSettings(
        command="dbg", args=["-p", "80"], extensions=[".rb"], env={"ON": "true"}
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("max_varables = 1", "Did you mean max_variables?"),
        ("max_variables = 0", "max_variables is 0. It should be greater than or equal to 1."),
        ("max_variables = true", "not true or false"),
        ("max_variables = 1\nmaxVariables = 2", "set twice"),
        ("[adapters.x]\nmax_variables = 1", "Move it above the first [table]."),
        ('adapters.x = "dbg"', "under a [adapters.x] line"),
        ('[adapters.x]\nextensions = ".a, .b"', "one file extension for each item"),
        ('[adapters.x]\ncommand = "C:\\Users\\dbg"', "single quotes"),
        ("redact_secrets = False", "lower case"),
        ("[adapters.x]\ncommand = “dbg”\n", "straight quotes"),
        ("version = 2", "Upgrade haltpoint."),
    ],
)
def test_mistake_names_the_file_and_the_fix(config, text, advice):
    config(text)

    with pytest.raises(BadRequest) as caught:
        load_settings()

    assert "config.toml" in str(caught.value)
    assert advice in str(caught.value)


def test_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("HALTPOINT_STEP_TIMEOUT_MS", "10s")

    with pytest.raises(BadRequest, match="HALTPOINT_STEP_TIMEOUT_MS: step_timeout_ms is '10s'"):
        load_settings()


def test_error_does_not_repeat_an_adapters_environment(config):
    config('[adapters.x]\nenv = "PIN=4242"')

    with pytest.raises(BadRequest, match=r"adapters\.x\.env has a bad value") as caught:
        load_settings()

    assert "PIN" not in str(caught.value)


def test_home_variable_moves_every_folder_and_expands_a_tilde(monkeypatch):
    monkeypatch.setenv("HALTPOINT_HOME", "~/hp")
    home = Path.home() / "hp"

    assert (folders.config_file(), folders.ledger_folder()) == (home / "config.toml", home)
    assert (folders.adapters_folder(), folders.cache_folder()) == (home / "adapters", home / "cache")


def test_manual_lists_every_setting():
    manual = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    names = (*Settings.fields, *AdapterSettings.fields)

    assert [name for name in names if f"`{name}" not in manual] == []
