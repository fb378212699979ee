"""A watched Python program starts, and starts its children, as it does alone."""

import subprocess
import sys

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

LOOKS_AROUND = '''
    """Its docstring."""
    import sys
    loaded = [name for name in ("json", "ast", "re", "queue", "typing") if name in sys.modules]
    import os, queue, signal, subprocess, time, traceback
    def depth(n):
        try:
            return depth(n + 1)
        except RecursionError:
            return n
    def work():
        return 1
    def ours(names):
        return [name for name in names if name.startswith(("_HALT", "PYTHONPATH", "LD_PRE", "NODE_OP"))]
    work()
    print(loaded, queue.JOBS, __doc__, sys.argv[1:], sys.path[0] == os.getcwd(), type(__loader__).__name__)
    print(len(traceback.extract_stack()), depth(0), ours(os.environ), sys.excepthook is sys.__excepthook__)
    if os.name == "posix":
        print(ours(subprocess.check_output(["env"], text=True).split()))
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.05)
        print(signal.sigwait([signal.SIGTERM]))
'''
TOOLS = {
    "@diagnose": {},
    "@trace_values": {"at": ["work"]},
    "@trace_call": {"function": "work"},
    "launch": {"stop_on_entry": False},
}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("way", ["program", "module", "command"])
async def test_the_program_sees_what_it_does_alone(agent, write, tmp_path, monkeypatch, tool, way):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    write("app.py", LOOKS_AROUND)
    write("queue.py", "JOBS = [1, 2]")
    words = [sys.executable, *(["-m", "app"] if way == "module" else ["app.py"]), "x y"]
    alone = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    target = {"command": words} if way == "command" else {way: words[-2], "args": ["x y"]}
    answer = await agent(tool, cwd=tmp_path, **target, **TOOLS[tool])
    answer = answer.get("snapshot", answer)
    assert (answer["output"].strip(), answer["exit_code"]) == (alone.strip(), 0)


async def test_a_hook_of_the_programs_own_does_not_hide_its_exception(agent, write):
    program = write("app.py", "import sys\nsys.excepthook = lambda *_: print('mine')\nn = 0\n1 / n\n")
    answer = await agent("@diagnose", program=program)
    assert (answer["verdict"], answer["output"]) == (
        "exception: ZeroDivisionError: division by zero",
        "mine\n",
    )


async def test_an_isolated_child_is_entered(agent, write):
    write("child.py", "def f(n):\n    return n\nf(3)\n")
    program = write("app.py", "import subprocess, sys\nsubprocess.run([sys.executable, '-I', 'child.py'])\n")
    answer = await agent("@trace_values", program=program, cwd=program.parent, at=["child.py:2"])
    assert (answer["hits"], answer.get("unseen")) == (1, None)


async def test_a_finalizer_is_seen_as_python_shuts_down(agent, write):
    program = write(
        "app.py", "class Held:\n    def __del__(self):\n        gone = 1\nkept = [Held(), Held()]\n"
    )
    assert (await agent("@trace_values", program=program, at=[f"{program}:3"]))["hits"] == 2


async def test_a_daemon_that_closes_all_descriptors_is_still_seen(agent, write):
    needs.linux()
    program = write("app.py", "import os\nos.closerange(3, 4096)\nn = 0\n1 / n\n")
    assert (await agent("@diagnose", program=program))["kind"] == "exception"


@pytest.mark.parametrize(
    ("runs_it", "kind"),
    [
        ("exec(open('job.py').read())", "code"),
        ("exec(compile(__import__('pathlib').Path('job.py').read_text(), 'job.py', 'exec'))", "code"),
        ("import subprocess; subprocess.run(['sh', 'job.sh'])", "process"),
    ],
)
async def test_code_that_ran_unseen_is_not_said_never_to_have_run(agent, write, tmp_path, runs_it, kind):
    needs.linux()
    write("job.py", "n = 4\nprint('ran', n)\n")
    write("job.sh", f"'{sys.executable}' job.py\n")
    answer = await agent("@trace_values", program=write("app.py", runs_it), cwd=tmp_path, at=["job.py:2"])
    assert "ran 4" in answer["output"]
    assert "never" not in answer["verdict"]
    assert [each["kind"] for each in answer["unseen"]] == [kind]


@pytest.mark.parametrize("tool", TOOLS)
async def test_a_child_that_a_thread_forks_ends_with_that_thread(agent, write, tool):
    needs.linux()
    source = """
        import os, threading
        def work():
            if child := os.fork():
                print(os.waitpid(child, 0)[1])
        threading.Thread(target=work).start()
    """
    answer = await agent(tool, program=write("app.py", source), **TOOLS[tool])
    assert answer.get("snapshot", answer)["exit_code"] == 0


MOCKS_BUILTINS = """
    import builtins, os, sys, threading
    def work(items):
        return items
    calls, real = [], dict(vars(builtins))
    def spy(name):
        def call(*args, **options):
            if sys._getframe(1).f_globals is not vars(os.path):  # Python loads it before us, so it is shared.
                calls.append(name)
            return real[name](*args, **options)
        return call
    for name in ("open", "len", "isinstance"):
        setattr(builtins, name, spy(name))
    work([1, "two"])
    vars(builtins).update(real)
    print(calls, threading.__builtins__ is vars(builtins))
"""


@pytest.mark.parametrize("tool", [*TOOLS, "record"])
async def test_a_rebound_builtin_is_called_by_the_program_alone(agent, write, tool):
    program = write("app.py", MOCKS_BUILTINS)
    if tool == "record":
        await agent("launch", program=program, record=True)
        answer = await agent("output", offset=0)
    else:
        answer = await agent(tool, program=program, **TOOLS[tool])
        answer = answer.get("snapshot", answer)
    assert answer["output"].strip() == "[] True"
