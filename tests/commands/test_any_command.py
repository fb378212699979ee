"""Python and Node processes anywhere under a command."""

import json
import subprocess
import sys

import pytest

from haltpoint.process.system import WINDOWS
from tests.support import needs
from tests.support.agent import holds, named, values

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(WINDOWS, reason="the commands are a POSIX shell's")]

PYTHON = "def f(n):\n    m = n + 1\n    print('ran', m)\nf(1)\n"
NODE = "function f(n) {\n  const m = n + 1;\n  console.log('ran', m);\n}\nf(1);\n"


@pytest.fixture
def preloading():
    needs.linux(3)
    needs.program("cc")


@pytest.mark.parametrize("target", [{"command": "make test"}, {"program": "make", "args": ["test"]}])
async def test_python_under_make_is_traced(ask, write, target):
    needs.program("make")
    write("app.py", PYTHON)
    write("Makefile", "test:\n\tpython app.py\n\tpython app.py\n")
    answer = await ask("trace_values", **target, at="app.py:3")
    assert (answer["hits"], named(answer["values"], "m")["first"]) == (2, "2")


async def test_an_exception_under_a_shell_has_its_values(ask, write):
    write("app.py", "table = {'a': 1}\ntable['k']\n")
    answer = await ask("diagnose", command=["sh", "-c", "python app.py || exit 7"])
    assert answer["verdict"].startswith("exception: KeyError: 'k'")
    assert (values(answer["frames"][0]), answer["exit_code"]) == ({"table": "{'a': 1}"}, 7)


async def test_an_exception_that_the_command_survives_is_only_noted(ask):
    answer = await ask("diagnose", command=["sh", "-c", "python -c 'import absent'; true"])
    assert answer["verdict"].startswith("exit code 0")
    assert "ModuleNotFoundError" in answer["notes"][0]


async def test_a_failed_tap_check_is_shown_although_many_pass_after_it(ask, write):
    write(
        "checks.py",
        """
        print("# drains\\nok 1 starts\\nnot ok 2 plan != count\\n  expected: 1\\nnot ok 3 later # TODO")
        for n in range(4, 400):
            print(f"ok {n} fine")
        raise SystemExit(1)
        """,
    )
    output = (await ask("diagnose", command="sh -c 'python checks.py'"))["output"]
    assert output.startswith("…\n# drains\nnot ok 2 plan != count\n  expected: 1\n…\n")
    assert output.endswith("ok 399 fine\n")


async def test_a_failure_that_was_not_seen_is_no_all_clear(ask):
    answer = await ask("diagnose", command="sh -c 'echo broken; exit 3'")
    holds(answer, verdict="exit code 3: its cause was not seen, so read the output", output="broken\n")


@pytest.mark.parametrize("runtime", ["python", "python3.9", "python3.13"])
async def test_the_projects_sitecustomize_and_path_stay(ask, write, runtime):
    python = "python" if runtime == "python" else needs.program(runtime)
    write("site/sitecustomize.py", "MARK = 'mine'\n")
    write(
        "app.py",
        "import sys, sitecustomize\nprint(sitecustomize.MARK, sys.path[1][-4:], sys.argv[1:])\n1 / 0",
    )
    answer = await ask("diagnose", command=["PYTHONPATH=site", python, "-u", "app.py", "a b"])
    assert (answer["kind"], answer["output"]) == ("exception", "mine site ['a b']\n")


async def test_a_script_that_replaces_the_variables_is_still_entered(ask, write, preloading):
    needs.program("node")
    write("app.py", PYTHON)
    write("app.js", NODE)
    script = "PYTHONPATH=src python app.py; NODE_OPTIONS=--max-old-space-size=512 node app.js"
    for file in ("app.py", "app.js"):
        assert (await ask("trace_values", command=["sh", "-c", script], at=f"{file}:3"))["hits"] == 1


async def test_the_projects_node_options_stay(ask, write):
    needs.program("node")
    write("first.js", "globalThis.mark = 'mine';\n")
    write("app.js", "console.log(mark);\nnull.x;\n")
    answer = await ask("diagnose", command="node app.js", env={"NODE_OPTIONS": "--require ./first.js"})
    assert (answer["kind"], answer["output"][:5]) == ("exception", "mine\n")


async def test_a_process_that_cannot_be_entered_is_named(ask, write, preloading):
    write("app.py", PYTHON)
    answer = await ask("trace_values", command="sh -c 'python -E app.py'", at="app.py:3")
    assert "never" not in answer["verdict"]
    assert answer["notes"] == ["Could not enter `python -E app.py`, so nothing there was seen."]


async def test_a_native_crash_gives_the_call_that_debugs_it(ask, agent, write, tmp_path, preloading):
    needs.native_debugger()
    source = write(
        "crash.c", "int main(int count, char **words) {\n  return *(volatile int *)0 + count;\n}\n"
    )
    subprocess.run(["cc", "-g", "-o", tmp_path / "crash", source], check=True)
    write("run.sh", "ulimit -c 0\n./crash 'a b'\nexit 1\n")
    verdict = (await ask("diagnose", command="sh run.sh"))["verdict"]
    assert verdict.startswith("crash: `./crash 'a b'` was killed by SIGSEGV")
    followed = await agent("@diagnose", **json.loads(verdict.partition("call diagnose ")[2]))
    assert (followed["frames"][0]["line"], values(followed["frames"][0])["count"]) == (2, "2")


async def test_a_sanitized_program_runs_as_it_would(ask, write, tmp_path, preloading):
    source = write("fine.c", "int main(void) { return 0; }\n")
    if subprocess.run(["cc", "-fsanitize=address", "-o", tmp_path / "fine", source], check=False).returncode:
        pytest.skip("this compiler has no AddressSanitizer")
    holds(await ask("diagnose", command="sh -c './fine; echo $?'"), output="0\n")


async def test_a_hang_under_a_shell_is_examined(ask, write):
    write("app.py", "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()\n")
    answer = await ask("diagnose", command="sh -c 'python app.py; true'", timeout_ms=2000)
    assert (answer["kind"], answer["frames"][0]["line"]) == ("deadlock", 4)


async def test_an_unwatched_process_that_runs_on_is_named(ask):
    answer = await ask("diagnose", command="sh -c 'sleep 60; true'", timeout_ms=500)
    assert answer["verdict"].startswith("unfinished: `sleep 60` was still running")


async def test_a_program_is_followed_through_exec(ask, write):
    again = "import os, sys\n"
    again += "if not sys.argv[1:]:\n  os.execv(sys.executable, [sys.executable, __file__, 'x'])\n"
    write("app.py", again + "stage = 2\nsys.exit(stage * 2)\n")
    holds(await ask("trace_values", program="app.py", at="app.py:5"), hits=1, exit_code=4)
    holds(await ask.launch(program="app.py", stop_on_entry=False), state="terminated", exit_code=4)


async def test_breakpoints_stop_in_each_language_in_turn(ask, agent, write):
    needs.debugger("js-debug")
    write("app.py", PYTHON)
    write("app.js", NODE)
    script = "node app.js; python app.py; node app.js; exit 3"
    stop = await ask.launch(command=["sh", "-c", script], breakpoints=["app.py:3", "app.js:3"])
    for adapter in ("js-debug", "debugpy", "js-debug"):
        assert (stop["adapter"], stop["location"]["line"], values(stop)["m"]) == (adapter, 3, "2")
        stop = await agent.snap("continue", timeout_ms=30_000)
    holds(stop, state="terminated", exit_code=3)
    assert (await agent("output", offset=0))["output"] == "ran 2\n" * 3


async def test_an_npm_script_that_replaces_node_options_still_stops(ask, write, preloading):
    needs.debugger("js-debug")
    write("app.js", NODE)
    write("package.json", json.dumps({"scripts": {"start": "NODE_OPTIONS=--no-warnings node app.js"}}))
    entry = {"name": "npm", "type": "node", "runtimeExecutable": "npm", "runtimeArgs": ["start"]}
    write(".vscode/launch.json", json.dumps({"configurations": [entry]}))
    for target in ({"launch_config": "npm"}, {"command": "npm start"}):
        assert (await ask.launch(**target, breakpoints="app.js:3"))["location"]["line"] == 3


@pytest.mark.parametrize("command", ["tox -q", "uv run --no-project --offline python app.py"])
async def test_python_under_an_environment_manager(ask, write, runners, command):
    write("app.py", PYTHON)
    write("run.sh", "python app.py\n")
    write("tox.ini", "[testenv]\nskip_install = true\nallowlist_externals = sh\ncommands = sh run.sh\n")
    tool, *rest = command.split()
    answer = await ask("trace_values", command=[runners / "venv" / "bin" / tool, *rest], at="app.py:3")
    holds(answer, hits=1, exit_code=0)


@pytest.mark.parametrize(
    ("target", "code", "said"),
    [
        ({"command": "sh a && sh b"}, "bad_request", "sh -c"),
        ({"command": "no-such-tool test"}, "bad_request", "no-such-tool is not on PATH"),
        ({"command": "sh", "module": "a"}, "bad_request", "not module and command"),
        ({"test": "x", "runner": "vites"}, "not_supported", "Did you mean vitest?"),
        ({"test": "Some.Thing"}, "not_supported", "No known test runner"),
        ({"test": "absent.py::test_a"}, "bad_request", "There is no file"),
    ],
)
async def test_what_cannot_run_is_refused(ask, target, code, said):
    assert said in await ask.refusal(code, **target)


async def test_a_line_in_a_language_that_is_not_followed_is_refused(ask, write):
    write("a.c", "int main(void) {}\n")
    assert "as program" in await ask.refusal(
        "not_supported", "trace_values", command="sh -c true", at="a.c:1"
    )


def test_the_command_line_takes_a_command_after_two_dashes(write, tmp_path):
    write("app.py", "raise ValueError('bad')\n")
    words = [sys.executable, "-m", "haltpoint", "diagnose", "--", "sh", "-c", f"{sys.executable} app.py"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, done.stdout[:26]) == (1, "exception: ValueError: bad")


async def test_no_all_clear_is_given_where_nothing_was_watched(ask):
    answer = await ask("diagnose", command="sh -c 'true; true'")
    assert answer["verdict"].startswith("exit code 0: nothing was watched")
