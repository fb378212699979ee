import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haltpoint.core.errors import BadRequest
from haltpoint.process import system

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and file modes")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text('ab \t"\\', max_size=6), max_size=4))
def test_windows_splitting_undoes_windows_quoting(words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(system, "WINDOWS", True)

        assert system.split_arguments(subprocess.list2cmdline(words)) == words


def test_posix_rules_can_be_asked_for_on_windows(monkeypatch):
    monkeypatch.setattr(system, "WINDOWS", True)

    assert system.split_arguments(r"a\ b #c", posix=True) == ["a b", "#c"]


@pytest.mark.parametrize("windows", [False, True])
def test_open_quote_is_a_bad_request(monkeypatch, windows):
    monkeypatch.setattr(system, "WINDOWS", windows)

    assert system.split_arguments('-k "a b" $X *') == ["-k", "a b", "$X", "*"]
    with pytest.raises(BadRequest, match="pass a list"):
        system.split_arguments('-k "a b')


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (3, "exit code 3"),
        (0xC0000005, "exit code 0xC0000005 (access violation)"),
        pytest.param(-11, "killed by SIGSEGV", marks=posix_only),
        pytest.param(-200, "killed by signal 200", marks=posix_only),
    ],
)
def test_exit_is_described_in_words(code, words):
    assert system.describe_exit(code) == words


@posix_only
def test_programs_are_found_on_path_then_in_extra_then_in_usual_folders(tmp_path, monkeypatch):
    places = [tmp_path / folder / "some-adapter" for folder in ("path", "extra", "go/bin")]
    for place in places:
        place.parent.mkdir(parents=True)
        place.touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("HOME", str(tmp_path))

    for place in places:
        assert system.find_program("some-adapter", extra_folders=[tmp_path / "extra"]) == place
        place.unlink()
    assert system.find_program("some-adapter") is None


@posix_only
def test_virtual_environment_interpreter_keeps_its_link(tmp_path):
    assert system.venv_python(tmp_path) is None
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(sys.executable)

    assert system.venv_python(tmp_path) == tmp_path / "bin/python"
