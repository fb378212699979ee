"""The command that each kind of task stands for. Nothing is run."""

import pytest

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.vscode.project import PLATFORM, Project
from haltpoint.vscode.tasks import MAX_DEPTH, Planner
from haltpoint.vscode.variables import Variables


@pytest.fixture
def plan(project):
    def planned(reference, *tasks, **defaults):
        folder = project(tasks=list(tasks), defaults=defaults)
        return Planner(Variables(Project(folder), {}, folder)).plan(reference)

    return planned


@pytest.mark.parametrize(
    ("reference", "task", "argv"),
    [
        ("npm: dev - web", {"type": "npm", "script": "dev", "path": "web/"}, "npm run dev"),
        ({"type": "npm", "script": "dev"}, {}, "npm run dev"),
        ("rust: cargo build", {}, "cargo build"),
        (
            "b",
            {"label": "b", "type": "cargo", "command": "test", "args": ["--no-run"]},
            "cargo test --no-run",
        ),
        ("b", {"label": "b", "type": "cmake", "command": "build", "preset": "p"}, "cmake --build --preset p"),
        ("${defaultBuildTask}", {"command": "make", "group": {"kind": "build", "isDefault": True}}, "make"),
        ("b", {"label": "b", "command": "no", "args": [1], PLATFORM: {"command": "yes"}}, "yes 1"),
        ("Bâtir all", {"label": "ba\u0302tir\u00a0all", "type": "Process", "command": "make"}, "make"),
    ],
)
def test_a_task_is_found_and_becomes_a_command(plan, reference, task, argv):
    assert plan(reference, task).argv == argv.split()


def test_the_lock_file_chooses_the_package_manager(plan, write):
    write("pnpm-lock.yaml", "")

    assert plan("npm: dev", {"type": "npm", "script": "dev"}).argv == ["pnpm", "run", "dev"]


def test_the_file_gives_defaults_and_has_inputs_of_its_own(plan):
    task = {"label": "b", "args": ["${input:goal}", {"value": "$X", "quoting": "strong"}, "$Y"]}
    shell = {PLATFORM: {"options": {"shell": {"executable": "zsh", "args": ["-l"]}}}}

    made = plan("b", task, type="shell", command="make", inputs=[{"id": "goal", "default": "a b"}], **shell)

    assert made.argv == ["zsh", "-l", "-c", "make 'a b' '$X' $Y"]


@pytest.mark.parametrize("shell", ["cmd.exe", "pwsh"])
def test_an_input_that_a_windows_shell_would_act_on_is_refused(project, shell):
    task = {"label": "b", "type": "shell", "command": "make ${input:goal}"}
    folder = project(tasks=[task | {"options": {"shell": {"executable": shell}}}])

    def line(goal):
        return Planner(Variables(Project(folder), {"goal": goal}, folder)).plan("b").argv[-1]

    assert line(r"out\all") == r"make out\all"
    with pytest.raises(BadRequest, match="would act on the '&'"):
        line("a & b")


def test_a_chain_past_the_limit_is_refused(plan):
    chain = [{"label": f"t{n}", "dependsOn": f"t{n + 1}"} for n in range(MAX_DEPTH + 5)]

    with pytest.raises(OverLimit):
        plan("t0", *chain)
