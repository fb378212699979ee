"""A Python program runs under the debugger as it does alone, and stops where it should all the same."""

import dis
import os
import signal
import subprocess
import sys
import threading

import anyio
import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, values

pytestmark = pytest.mark.anyio

FOLDER = PROGRAMS / "python" / "unchanged"
every_python = pytest.mark.parametrize("runtime", [None, "python3.9", "python3.13"])


def interpreter(name):
    return str(needs.program(name)) if name else sys.executable


@every_python
@pytest.mark.parametrize("name", ["threads", "signals", "objects", "own_tracer", "given_locals", "forks"])
async def test_program_prints_what_it_does_alone(agent, name, runtime):
    if name in ("signals", "forks") and sys.platform == "win32":
        pytest.skip("Windows has neither signal masks nor fork")
    if (name, runtime) == ("given_locals", "python3.9"):
        pytest.skip("before 3.11, the interpreter refreshes locals() for every trace function")
    program, runtime = FOLDER / f"{name}.py", interpreter(runtime)
    alone = subprocess.run([runtime, "-u", program], capture_output=True, encoding="utf-8", check=True)
    stop = await agent.snap("launch", program=program, runtime=runtime, breakpoints=[at(program, "stop")])
    assert stop["stop_reason"] == "breakpoint"
    await agent("step_over")
    end = await agent.snap("continue")
    assert (end["exit_code"], end["output"].split()) == (0, (alone.stdout + alone.stderr).split())


@pytest.mark.parametrize("library", ["gevent", "eventlet"])
async def test_green_threads_stop_and_step_with_no_setting(agent, library):
    program, runtime = FOLDER / "green.py", needs.python_with(library)
    places = [at(program, "sleep") + " if n == 2"]
    stop = await agent.snap("launch", program=program, args=[library], runtime=runtime, breakpoints=places)
    assert values(stop) == {"n": "2"}
    await agent("step_over")
    await agent("step_over")
    assert await agent.value("square") == "4"
    end = await agent.snap("continue")
    assert (end["exit_code"], end["output"].strip()) == (0, "[4, 9]")


@every_python
async def test_breakpoint_fires_after_a_recursion_error(agent, write, runtime):
    deep = "def deep(n):\n    return deep(n + 1)\n"
    program = write("p.py", deep + "try: deep(0)\nexcept RecursionError: pass\nmark = 1\ndeep(0)\n")
    await agent("launch", program=program, runtime=interpreter(runtime), breakpoints=[f"{program}:6"])
    assert await agent.value("mark") == "1"
    stop = await agent.snap("continue")
    assert (stop["exception"]["type"], list(values(stop))) == ("RecursionError", ["n"])


@every_python
async def test_step_out_of_a_generator_ends_at_its_yield(agent, write, runtime):
    source = "def numbers():\n    n = 1\n    yield n\n    yield 2\ngot = []\nfor each in numbers():\n"
    program = write("p.py", source + "    got.append(each)\n")
    await agent("launch", program=program, runtime=interpreter(runtime), breakpoints=[f"{program}:2"])
    assert "p.py:6 in <module>" in await agent.text("step_out")
    assert await agent.value("got") == "[]"


@every_python
async def test_step_over_a_yield_stays_in_the_generator_until_its_last(agent, write, runtime):
    program = write("p.py", "def numbers():\n    yield 1\n    yield 2\nfor each in numbers():\n    pass\n")
    await agent("launch", program=program, runtime=interpreter(runtime), breakpoints=[f"{program}:2"])
    assert "p.py:3 in numbers" in await agent.text("step_over")
    assert "in <module>" in await agent.text("step_over")


@every_python
async def test_project_modules_named_as_standard_ones_are_the_programs_alone(agent, write, runtime):
    for name in ("json", "ast", "linecache", "tokenize", "socket"):
        write(f"{name}.py", f"print('imported {name}')\n")
    own = write("queue.py", "class Jobs:\n    def total(self):\n        self.__n = 3\n        return 3\n")
    program = write("p.py", "import queue\nprint(queue.Jobs().total())\n")
    await agent("launch", program=program, runtime=interpreter(runtime), breakpoints=[f"{own}:4"])
    assert await agent.value("self.__n") == "3"
    await agent("evaluate", expression="extra = 1", context="repl")
    assert (await agent.snap("continue"))["output"].strip() == "3"


@every_python
async def test_equal_function_in_another_file_does_not_hide_a_breakpoint(agent, write, runtime):
    write("one.py", "def f():\n    return 1\n")
    two = write("two.py", "def f():\n    return 1\n")
    program = write("p.py", "import one, two\none.f()\ntwo.f()\n")
    text = await agent.text("launch", program=program, runtime=interpreter(runtime), breakpoints=[f"{two}:2"])
    assert "two.py:2 in f" in text


@every_python
@pytest.mark.parametrize("start", ["threading.Thread(target=f).start()", "_thread.start_new_thread(f, ())"])
async def test_exception_that_ends_a_thread_stops(agent, write, runtime, start):
    source = f"import _thread, threading\ndef f(n=0):\n    1 / n\n{start}\nthreading.Event().wait()\n"
    program = write("p.py", source)
    stop = await agent.snap("launch", program=program, runtime=interpreter(runtime), stop_on_entry=False)
    assert (stop["exception"]["type"], values(stop)) == ("ZeroDivisionError", {"n": "0"})


async def test_finalizer_at_exit_is_not_said_never_to_have_run(agent, write):
    program = write("p.py", "class File:\n    def __del__(self):\n        print('closed')\nkept = File()\n")
    text = await agent.text("launch", program=program, breakpoints=[f"{program}:3"])
    assert "closed" in text
    assert "`File.__del__` may have run at exit" in text


async def test_line_run_under_coverage_is_not_said_never_to_have_run(agent, write, tmp_path):
    program = write("p.py", "def fee(n):\n    return n + 1\nfee(2)\n")
    options = {"runtime": needs.python_with("coverage"), "cwd": tmp_path, "breakpoints": [f"{program}:2"]}
    text = await agent.text("launch", module="coverage", args=["run", str(program)], **options)
    assert "p.py:2 in fee" in text or "took the place of ours" in text


@every_python
async def test_every_step_lands_among_threads_that_keep_waking(agent, write, runtime):
    start = "for _ in range(100):\n    threading.Thread(target=tick, daemon=True).start()\n"
    source = f"import threading, time\ndef tick():\n    while True: time.sleep(0.05)\n{start}n = [0]\n"
    program = write("p.py", source + "while n:\n    n[0] += 1\n")
    await agent("launch", program=program, runtime=interpreter(runtime), breakpoints=[f"{program}:6"])
    assert [(await agent.snap("step_over"))["stop_reason"] for _ in range(21)] == ["step"] * 21
    assert await agent.value("n") == "[10]"


async def test_generator_does_not_keep_the_exception_that_its_caller_handled(agent, write):
    source = "import sys\ndef g():\n    yield\n    print(sys.exc_info()[0])\n    yield\nit = g()\n"
    program = write("p.py", source + "try: 1 / 0\nexcept Exception: next(it)\nnext(it)\n")
    assert (await agent.snap("launch", program=program, stop_on_entry=False))["output"].strip() == "None"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
async def test_child_forked_from_a_thread_ends_with_that_thread(agent, write):
    work = "def work():\n    if child := os.fork():\n        print('status', os.waitpid(child, 0)[1])\n"
    program = write("p.py", f"import os, threading\n{work}threading.Thread(target=work).start()\n")
    end = await agent.snap("launch", program=program, stop_on_entry=False)
    assert (end["exit_code"], "status 0" in end["output"]) == (0, True)


@every_python
async def test_debugger_leaves_no_garbage_while_the_program_runs(agent, write, runtime):
    source = "import gc, time\ngc.disable()\ngc.collect()\ntime.sleep(0.7)\nprint(gc.collect())\n"
    options = {"runtime": interpreter(runtime), "stop_on_entry": False}
    assert (await agent.snap("launch", program=write("p.py", source), **options))["output"].strip() == "0"


@every_python
async def test_unraisable_hook_is_given_a_bare_threads_own_function(agent, write, runtime):
    source = (
        "import _thread, queue, sys\ndef f():\n    1 / 0\n"
        "seen = queue.Queue()\nsys.unraisablehook = seen.put\n_thread.start_new_thread(f, ())\n"
        "got = seen.get()\nname = got.exc_traceback.tb_frame.f_code.co_name\n"
        "print(got.object is (f if sys.version_info < (3, 13) else None), name, got.err_msg)\n"
    )
    await agent("launch", program=write("p.py", source), runtime=interpreter(runtime), stop_on_entry=False)
    output = (await agent.snap("continue"))["output"]
    assert output.startswith("True f Exception ignored in thread started by")


@every_python
async def test_child_with_no_environment_explains_a_hidden_module_as_it_would_alone(agent, write, runtime):
    write("fractions.py", "")
    child = write("child.py", "import fractions\nfractions.Fraction\n")
    command = [interpreter(runtime), "-E", str(child)]
    alone = await anyio.run_process(command, check=False)
    source = f"import subprocess\nprint(subprocess.run({command!r}, capture_output=True).stderr.decode())\n"
    await agent("launch", program=write("p.py", source), runtime=command[0], stop_on_entry=False)
    assert alone.stderr.decode().splitlines()[-1] in (await agent.snap("continue"))["output"]


@every_python
@pytest.mark.parametrize("is_late", [False, True])
async def test_breakpoint_fires_in_a_standard_file_that_pydevd_skips(agent, write, runtime, is_late):
    runtime = interpreter(runtime)
    where = "import queue; c = queue.Queue._put.__code__; print(f'{c.co_filename}:{c.co_firstlineno + 1}')"
    place = subprocess.check_output([runtime, "-c", where], text=True).strip()
    program = write("p.py", "import queue\njobs = queue.Queue()\njobs.put(1)\njobs.put(2)\n")
    await agent(
        "launch", program=program, runtime=runtime, breakpoints=[f"{program}:4" if is_late else place]
    )
    if is_late:
        await agent("breakpoints", add=[place])
        await agent("continue")
    assert await agent.value("item") == ("2" if is_late else "1")


async def test_an_object_shown_by_its_own_repr_is_freed_on_time(agent, write):
    source = """
        import gc, weakref
        gc.disable()
        class Job:
            def __repr__(self):
                return "a job"
        def main(job):
            return weakref.ref(job)
        print(main(Job())())
    """
    program = write("p.py", source)
    assert "job=a job" in await agent.text("launch", program=program, breakpoints=["main"])
    assert (await agent.snap("continue"))["output"].strip() == "None"


async def test_a_breakpoint_in_an_earlier_fork_hook_does_not_hang_the_child(agent, write):
    if sys.platform == "win32":
        pytest.skip("Windows has no fork")
    hook = threading._after_fork.__code__
    place = f"{hook.co_filename}:{[line for _, line in dis.findlinestarts(hook)][2]}"
    program = write("p.py", "import os\nif os.fork():\n    print(os.wait()[1])\n")
    snapshot = await agent.snap("launch", program=program, breakpoints=[place])
    assert snapshot["exit_code"] == 0
    assert "never ran" not in str(snapshot)


RINGS = """\
import os, signal, time
def ring(*_):
    open(__file__ + ".rang", "w").close()
    raise TimeoutError
def work():
    time.sleep(60)
signal.signal(signal.SIGALRM, ring)
pid = os.getpid()
try:
    work()  # mark: call
except TimeoutError:
    print("caught")  # mark: caught
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGALRM")
@pytest.mark.parametrize(("runtime", "is_function"), [(None, False), (None, True), ("python3.13", False)])
async def test_error_of_a_signal_handler_waits_until_the_stop_ends(agent, write, runtime, is_function):
    program = write("p.py", RINGS)
    places = ["work" if is_function else at(program, "call"), at(program, "caught")]
    await agent("launch", program=program, runtime=interpreter(runtime), breakpoints=places)
    os.kill(int(await agent.value("pid")), signal.SIGALRM)
    with anyio.fail_after(30):
        while not program.with_suffix(".py.rang").exists():
            await anyio.sleep(0.02)
    assert (await agent.snap("continue"))["stop_reason"] == "breakpoint"
    assert (await agent.snap("continue"))["output"] == "caught\n"


@pytest.mark.parametrize("runtime", [None, "python3.13"])
async def test_bare_name_in_a_skipped_standard_file_is_not_said_to_be_never_called(agent, write, runtime):
    program = write("p.py", "import queue\nqueue.Queue().put(1)\n")
    end = await agent.snap("launch", program=program, runtime=interpreter(runtime), breakpoints=["put"])
    assert "seen to be called" in str(end)
    assert "`queue.Queue.put` stops only under that name" in str(end)


@pytest.mark.parametrize("runtime", [None, "python3.13"])
async def test_threading_is_left_for_the_program_to_import(agent, write, runtime):
    source = (
        "import sys\nprint('threading' in sys.modules)\nimport threading, traceback\n"
        "threading.Thread(target=lambda: print(len(traceback.extract_stack()))).start()\n"
    )
    program, runtime = write("p.py", source), interpreter(runtime)
    alone = subprocess.check_output([runtime, program], text=True)
    await agent("launch", program=program, runtime=runtime, breakpoints=[f"{program}:1"])
    assert (await agent.snap("continue"))["output"] == alone
