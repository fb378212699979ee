"""Variables and quoting, where VS Code's source settles what its docs leave open."""

import os

import pytest

from haltpoint.core.errors import BadRequest
from haltpoint.vscode.project import Project
from haltpoint.vscode.tasks import Planner
from haltpoint.vscode.variables import Variables
from tests.fuzz import readers


def variables(folder, **files):
    return Variables(Project(readers.project(folder, **files)), {"file": "lib/a.py"}, folder)


def line(folder, shell, **task):
    task |= {"label": "t", "type": "shell", "options": {"shell": {"executable": shell}}}
    return Planner(variables(folder, tasks={"tasks": [task]})).plan("t").argv[-1]


def test_a_relative_file_starts_from_the_folder_that_is_named(tmp_path):
    (tmp_path / "lib").mkdir()

    found = variables(tmp_path).expand(
        ["${relativeFile}", "${relativeFile:lib}", "${relativeFileDirname:lib}"]
    )

    assert found == [os.path.join("lib", "a.py"), "a.py", "."]


def test_a_list_setting_is_joined_and_an_object_is_refused(tmp_path):
    given = variables(tmp_path, settings={"a": {"b.c": ["x", 1]}})

    assert given.expand("${config:a.b.c}") == "x,1"
    given.expand("${config:a}")
    with pytest.raises(BadRequest, match="is an object"):
        given.check()


@pytest.mark.parametrize(("written", "said"), [("${env:}", "names no variable"), ("${env:\ud800}", "half a")])
def test_a_variable_without_a_usable_name_is_refused(tmp_path, written, said):
    with pytest.raises(BadRequest, match=said):
        variables(tmp_path).expand(written)


@pytest.mark.parametrize(("shell", "expected"), [("bash", r"echo it\'s\ (a)"), ("pwsh", "echo it`'s` `(a`)")])
def test_escaping_covers_quotes(tmp_path, shell, expected):
    assert (
        line(tmp_path, shell, command="echo", args=[{"value": "it's (a)", "quoting": "escape"}]) == expected
    )


def test_powershell_calls_a_lone_path_that_has_a_space(tmp_path):
    folder = tmp_path / "my app"

    assert line(folder, "pwsh", command="${workspaceFolder}/make.cmd") == f"& '{folder}/make.cmd'"
