"""Windows' rules for command lines, names and paths, which hold on any system."""

import subprocess

import pytest

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.locations import Location, parse_location
from haltpoint.core.paths import PathMap
from haltpoint.process import system
from haltpoint.process.commandline import command_line


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(system, "WINDOWS", True)


def test_program_gets_the_c_runtimes_quoting():
    argv = [r"C:\a b\x.exe", 'say "%A%"', "dir\\", "a&b"]

    assert command_line(argv) == subprocess.list2cmdline(argv)


@pytest.mark.parametrize("script", [r"C:\a&b\npm.cmd", r"C:\a&b\NPM.BAT", r"C:\a&b\npm.cmd. "])
def test_script_gets_each_special_word_in_quotes(script, monkeypatch):
    monkeypatch.setenv("SYSTEMROOT", r"D:\Win")

    line = command_line([script, "--run", "a&b", "", "x=1", "C:\\a b\\"])

    assert line == rf'"D:\Win\System32\cmd.exe" /d /v:off /s /c ""{script}" --run "a&b" "" "x=1" "C:\a b\\""'


@pytest.mark.parametrize("word", ["%PATH%", 'a"b', "a\nb", "a\rb"])
def test_what_quotes_cannot_hide_from_the_shell_is_refused(word):
    with pytest.raises(BadRequest, match=r"npm\.cmd runs in cmd\.exe"):
        command_line([r"C:\npm.cmd", word])


def test_line_for_the_shell_keeps_its_quotes():
    assert command_line([r"C:\cmd.exe", "/d", "/C", 'echo "a b"']) == r'C:\cmd.exe /d /C "echo "a b""'


@pytest.mark.parametrize(("program", "length"), [("x.exe", 33_000), ("x.cmd", 8_200)])
def test_line_past_the_limit_is_refused(program, length):
    assert command_line([program, "a" * (length - 500)])
    with pytest.raises(OverLimit):
        command_line([program, "a" * length])


def test_backslashes_in_arguments_are_text():
    words = system.split_arguments(r'C:\new\t.txt "\\host\a b" ' + "it's")

    assert words == [r"C:\new\t.txt", r"\\host\a b", "it's"]


def test_single_quotes_group_only_a_whole_word():
    words = system.split_arguments(r"""-k 'a "b" C:\' '' "x 'y' z" 'tis""")

    assert words == ["-k", 'a "b" C:\\', "", "x 'y' z", "'tis"]


def test_look_up_adds_endings_and_passes_over_the_current_folder(tmp_path, write, monkeypatch):
    monkeypatch.chdir(write("here/npm.exe", "").parent)
    write("bin/npm", "#!/bin/sh")
    script = write("bin/npm.cmd", "")

    assert system.which("npm", ".") is None
    for name in ("npm", "npm.cmd", str(tmp_path / "bin" / "npm")):
        assert system.which(name, str(script.parent)) == str(script)
    program = write("bin/npm.exe", "")
    assert system.which("npm", f'"{script.parent}"') == str(program)


def test_programs_name_has_no_case_or_ending():
    assert [system.program_name(name) for name in ("Git.EXE", "python3.11")] == ["git", "python3.11"]


@pytest.mark.parametrize(
    "file", [r"C:\dir\x.py", "c:/dir/x.py", r"C:\1 a\2.py", r"\\host\share\x.py", r"\\?\C:\x.py", r"sub\x.py"]
)
def test_location_keeps_its_drive(file):
    assert parse_location(f"{file}:12 if a[1:2]") == Location(file=file, line=12, condition="a[1:2]")
    assert parse_location(f"{file}:/a = 1/") == Location(file=file, text="a = 1")


@pytest.mark.parametrize(
    ("here", "there", "path", "moved"),
    [
        (r"C:\Work", "/app", r"c:\work\Sub\x.py", "/app/Sub/x.py"),
        (r"C:\Work", "/app", r"C:\Workshop\x.py", r"C:\Workshop\x.py"),
        (r"C:\Work", "/", r"C:\Work", "/"),
        ("/app", r"D:\src", "/app/a/x.py", r"D:\src\a\x.py"),
        ("/app", "D:/src", "/app/a/x.py", "D:/src/a/x.py"),
        ("/app", "D:\\", "/app", "D:\\"),
        ("/app", r"\\host\share", "/app/x.py", r"\\host\share\x.py"),
    ],
)
def test_mapped_path_takes_the_other_sides_separators(here, there, path, moved):
    assert PathMap({here: there}).there(path) == moved
    assert PathMap({there: here}).here(path) == moved
