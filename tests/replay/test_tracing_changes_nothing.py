"""A program does the same under `trace_call` and `record` as it does alone. Both use a trace function."""

import subprocess
import sys

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

PROGRAMS = {
    "recursion": """
        import sys, traceback
        def down(n):
            global deepest
            deepest = n
            down(n + 1)
        def main():
            for limit in (200, 25):
                sys.setrecursionlimit(limit)
                try:
                    down(0)
                except RecursionError as error:
                    sys.setrecursionlimit(1000)
                    print(deepest, error, len(traceback.extract_tb(error.__traceback__)))
    """,
    "locals": """
        def main(city="x"):
            given = locals()
            kept = dict(given)
            print(given, kept)
    """,
    "own __class__": """
        def main():
            class Proxy:
                def parent(self):
                    return super()
                __class__ = 413
            print(Proxy().__class__)
    """,
    "own tracer": """
        import sys
        def twice(n):
            return 2 * n
        def main():
            seen = []
            def tracer(frame, event, argument):
                seen.append((frame.f_code.co_name, event, frame.f_lineno))
                return tracer
            print(sys.gettrace())
            sys.settrace(tracer)
            sys._getframe().f_trace = tracer
            twice(2)
            is_mine = sys.gettrace() is tracer
            sys.settrace(None)
            twice(3)
            print(is_mine, seen)
    """,
    "finalizers": """
        import weakref
        class Loud:
            def __init__(self, name):
                self.name = name
            def __del__(self):
                print("freed", self.name)
        class Plain:
            def __init__(self):
                self.n = 1
        HELD = {"a": Loud("a"), "b": Loud("b")}
        def empty():
            HELD.clear(); print("emptied")
        def main():
            x, y = Loud("x"), Loud("y")
            del y, x; print("deleted")
            items = [Loud(1), Loud(2)]
            items.pop(); print("popped")
            empty()
            plain = Plain()
            weak = weakref.ref(plain)
            del plain; print(weak(), weakref.ref(Plain())())
            try:
                raise ValueError(Loud("error"))
            except ValueError:
                pass
            print("handled")
    """,
    "signals": """
        import signal
        def ring(number, frame):
            raise TimeoutError
        def main():
            signal.signal(signal.SIGALRM, ring)
            for n in range(30):
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.002)
                    while True:
                        n += 0
                except TimeoutError:
                    pass
            print(n)
    """,
    "garbage": """
        import gc, sys
        class Node:
            pass
        def keep_frame():
            frame = sys._getframe()
        def main():
            gc.collect()
            a, b = Node(), Node()
            a.other, b.other = b, a
            del a, b
            print(gc.collect())
            keep_frame()
            print(gc.collect())
    """,
    "threads": """
        import sys
        print("threading" in sys.modules)
        import threading
        def main():
            count = 0
            lock = threading.Lock()
            def work():
                nonlocal count
                for _ in range(200):
                    with lock:
                        count += 1
            sys.setswitchinterval(1e-5)
            threads = [threading.Thread(target=work) for _ in range(20)]
            [each.start() for each in threads]
            [each.join() for each in threads]
            print(count, threading._trace_hook, threading.active_count())
    """,
}
GREEN = """
    import {package}, {package}.{module}
    {package}.{patch}()
    import threading, time
    def work(name):
        for n in range(2):
            time.sleep(0)
            print(name, n)
    def main():
        threads = [threading.Thread(target=work, args=(name,)) for name in "ab"]
        [each.start() for each in threads]
        [each.join() for each in threads]
"""
ENDING = """    last = "reached"\n    return last\nmain()\n"""


async def assert_unchanged(agent, write, source, runtime):
    program = write("p.py", source)
    program.write_text(program.read_text("utf-8") + ENDING, "utf-8")
    alone = subprocess.run([runtime, program], capture_output=True, text=True, check=True).stdout

    traced = await agent("@trace_call", program=program, function="main", runtime=runtime)
    assert (traced["output"], traced["exit_code"]) == (alone, 0)
    assert traced["returned"] == "'reached'"

    await agent("launch", program=program, record=True, runtime=runtime)
    assert (await agent("output", offset=0))["output"] == alone
    assert [each["new"] for each in (await agent("history", name="last"))["changes"]] == ["'reached'"]


@pytest.mark.parametrize("runtime", [None, "python3.13"])
@pytest.mark.parametrize("kind", PROGRAMS)
async def test_program_runs_as_alone_and_is_seen_to_its_end(agent, write, kind, runtime):
    if kind == "signals" and sys.platform == "win32":
        pytest.skip("Windows has no SIGALRM")
    await assert_unchanged(
        agent, write, PROGRAMS[kind], needs.program(runtime) if runtime else sys.executable
    )


async def test_recording_neither_hashes_nor_compares_a_class(agent, write):
    source = """
        class Meta(type):
            def __eq__(cls, other):
                print("compared")
        class Odd(Exception, metaclass=Meta):
            pass
        def main():
            held = [Odd(), {Odd(): 1}, Odd]
            try:
                raise held[0]
            except Odd as error:
                print("caught")
        main()
    """
    await agent("launch", program=write("p.py", source), record=True)
    assert (await agent("output", offset=0))["output"] == "caught\n"
    assert len((await agent("history", name="held"))["changes"]) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGALRM")
async def test_a_handler_that_raises_as_the_recorder_takes_its_lock_on_314(agent, write):
    source = PROGRAMS["signals"].replace("range(30)", "range(200)").replace("0.002", "0.001")
    program = write("p.py", source)
    program.write_text(program.read_text("utf-8") + ENDING, "utf-8")
    await agent("launch", program=program, record=True, runtime=needs.program("python3.14"))
    assert (await agent("output", offset=0))["output"] == "199\n"
    assert [each["new"] for each in (await agent("history", name="last"))["changes"]] == ["'reached'"]


@pytest.mark.parametrize(
    ("package", "module", "patch"),
    [("gevent", "monkey", "monkey.patch_all"), ("eventlet", "patcher", "monkey_patch")],
)
async def test_green_threads_run_as_alone(agent, write, package, module, patch):
    source = GREEN.format(package=package, module=module, patch=patch)
    quiet = "\n    import warnings; warnings.simplefilter('ignore')"
    await assert_unchanged(agent, write, quiet + source, needs.python_with(package))


INTERRUPTED = """
    import signal, traceback
    def ring(number, frame):
        {first}
        raise ValueError
    def step():
        return 1
    signal.signal(signal.SIGINT, ring)
    try:
        step()
    except ValueError as error:
        print([each.name for each in traceback.extract_tb(error.__traceback__)])
"""
RING = "signal.raise_signal(2)"


@pytest.mark.parametrize("first", ["pass", "del number, frame"])
@pytest.mark.parametrize(
    ("tool", "question"),
    [
        ("@trace_call", {"function": "step", "when": RING}),
        ("@trace_values", {"at": ["step"], "expressions": [RING]}),
        ("@trace_values", {"at": ["step"], "expect": RING}),
    ],
)
async def test_error_of_a_signal_handler_in_inserted_code_is_the_programs(
    agent, write, tool, question, first
):
    traced = await agent(tool, program=write("p.py", INTERRUPTED.format(first=first)), **question)
    assert traced["output"] == "['<module>', 'step', 'ring']\n"


async def test_tracing_a_name_that_warnings_defines_lets_it_be_imported(agent, write):
    source = "import sys\nsys.modules.pop('warnings', 0)\nimport warnings\nprint('done')\n"
    traced = await agent("@trace_call", program=write("p.py", source), function="Mine.__init__")
    assert (traced["output"], traced["exit_code"]) == ("done\n", 0)


COVERED = """
    import coverage
    def main(n):
        if n:
            n += 1
        return n
    def measured():
        measuring = coverage.Coverage(data_file=None, include=[__file__])
        measuring.set_option("run:core", "ctrace")
        measuring.start()
        main(1)
        main(0)
        measuring.stop()
        print(sorted({3, 4, 5} & set(measuring.get_data().lines(__file__))))
    measured()
"""


async def test_coverage_goes_on_under_trace_call(agent, write):
    target = {"program": write("p.py", COVERED), "runtime": needs.python_with("coverage")}
    traced = await agent("@trace_call", function="main", **target)
    assert (traced["returned"], traced["output"]) == ("2", "[3, 4, 5]\n")


async def test_a_native_tracer_that_displaces_ours_is_reported(agent, write):
    target = {"program": write("p.py", COVERED), "runtime": needs.python_with("coverage")}
    traced = await agent.text("@trace_call", function="measured", **target)
    assert "was not followed to its end" in traced
    assert "took the place of ours" in traced
    assert "took the place of ours" in await agent.text("launch", record=True, **target)
