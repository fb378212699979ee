import json
import sys
from pathlib import Path

import pytest

from haltpoint.process.system import LINUX, WINDOWS
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, running, values

pytestmark = pytest.mark.anyio

BUGS = Path(__file__).parent.parent / "real_bugs"
CASES = json.loads((BUGS / "cases.json").read_text(encoding="utf-8"))
HANG_MS = 5000 if WINDOWS else 1500  # It includes the start of the interpreter.


@pytest.fixture
def diagnose(agent, write):
    async def run(source, **arguments):
        program = write("p.py", source)
        return await agent("@diagnose", program=program, cwd=program.parent, **arguments)

    return run


@pytest.fixture(params=[None, "python3.9", "python3.13"])
def runtime(request):
    return request.param and needs.program(request.param)


def everything(answer):
    return json.dumps(answer, ensure_ascii=False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["package"])
async def test_real_bug_is_answered_in_one_call(agent, case):
    python = needs.variable("HALTPOINT_TEST_BUGS_PYTHON", "the environment with the buggy packages")
    target = {"program": BUGS / case["script"], "runtime": python}
    telling = case["locals"] | ({case["expression"]: case["value"]} if case["expression"] else {})
    if case["kind"] == "wrong_value":
        answer = await agent(
            "@trace_values", **target, at=f"{case['file']}:{case['line']}", expressions=list(telling)
        )
        assert {each["name"]: each["first"] for each in answer["values"]} == telling
    else:
        answer = await agent("@diagnose", **target, timeout_ms=3000 if case["kind"] == "hang" else None)
        top = answer["frames"][0]
        assert (top["name"].rpartition(".")[2], top["line"]) == (case["function"], case["line"])
        assert telling.items() <= values(top).items()


async def test_exception_shows_what_each_statement_uses_and_its_cause(diagnose, runtime):
    answer = await diagnose(
        """
        class Box:
            size = property(lambda self: print("a property ran"))
            def __init__(self):
                self.items = [1, 2]
            def take(self, at):
                try:
                    return self.items[at]
                except IndexError as error:
                    raise LookupError(len(self.items) or self.size) from error
        job = {"at": 5}
        Box().take(job["at"])
        """,
        runtime=runtime,
    )
    assert (answer["verdict"], answer["exit_code"], answer["output"]) == ("exception: LookupError: 2", 1, "")
    assert values(answer["frames"][0])["self.items"] == "[1, 2]"
    assert values(answer["frames"][1]) == {"job['at']": "5"}
    assert answer["related"][0]["title"].startswith("caused by IndexError")


WORK = "def work(n):\n    return 1 / (n - 3)\n"
ELSEWHERE = {
    "thread": "import threading\nthreading.Thread(target=work, args=(3,)).start()",
    "task": "import asyncio\nasync def job(): work(3)\nasync def main():\n"
    "    asyncio.create_task(job()); await asyncio.sleep(0)\nasyncio.run(main())",
    "process": "import multiprocessing as m\nif __name__ == '__main__':\n"
    "    p = m.get_context('spawn').Process(target=work, args=(3,)); p.start(); p.join()",
    "pool": "import multiprocessing as m\nif __name__ == '__main__':\n"
    "    with m.Pool(1) as p: p.map(work, [3])",
    "subprocess": "import subprocess, sys\n"
    "work(3) if sys.argv[1:] else subprocess.run([sys.executable, '-u', __file__, 'x'])",
    "group": "try: work(3)\nexcept Exception as e: raise ExceptionGroup('both', [e, KeyError(1)]) from None",
    "log": "import logging\ntry: work(3)\nexcept Exception: logging.exception('oops')",
    "exit": "import sys\ntry: work(3)\nexcept Exception: sys.exit(4)",
}


@pytest.mark.parametrize("where", ELSEWHERE)
async def test_exception_is_found_wherever_it_happens(diagnose, where):
    answer = await diagnose(WORK + ELSEWHERE[where])
    stacks = [{**answer, "title": answer["verdict"]}, *answer.get("related", ())]
    stacks = [each for each in stacks if "the first is" not in each["title"]]
    found = next(each for each in stacks if "ZeroDivisionError" in each["title"])
    assert (found["frames"][0]["name"], values(found["frames"][0])["n"]) == ("work", "3")


async def test_runaway_recursion_is_folded(agent, write):
    program = write(
        "p.py", "def even(n):\n    return odd(n - 2)\ndef odd(n):\n    return even(n - 2)\neven(1)\n"
    )
    text = await agent.text("@diagnose", program=program)
    assert "RecursionError" in text
    assert "recursive (the 2 above, repeated)" in text
    assert len(text) < 1500


async def test_syntax_error_shows_its_line(diagnose):
    answer = await diagnose("x = 1\ndef f(:\n")
    assert answer["verdict"].startswith("exception: SyntaxError")
    assert answer["frames"][0]["line"] == 2


@pytest.mark.parametrize(
    ("given", "verdict"), [("3", "exit code 3"), ("'no input'", "exit code 1: no input")]
)
async def test_an_exit_gives_its_code_and_its_place(diagnose, given, verdict):
    answer = await diagnose(f"import sys\nsys.exit({given})\n")
    assert (answer["verdict"], answer["frames"][0]["line"]) == (verdict, 2)


async def test_clean_run_gives_its_exit_code_and_output(diagnose):
    answer = await diagnose("print('fine')")
    assert (answer["verdict"], answer["output"]) == ("exit code 0: no exception or crash", "fine\n")


@pytest.mark.parametrize(
    "target", [{"test": "test_m.py"}, {"module": "pytest"}, {"test": "test_m"}, {"program": "test_m.py"}]
)
async def test_failed_tests_are_grouped_by_cause(agent, write, tmp_path, target):
    write(
        "test_m.py",
        """
        import unittest
        def half(n):
            return n // 0
        class Case(unittest.TestCase):
            def test_a(self): half(1)
            def test_b(self): half(2)
            def test_c(self):
                got = 4
                self.assertEqual(got, 5)
            def test_d(self): pass
        if __name__ == "__main__":
            unittest.main()
        """,
    )
    answer = await agent("@diagnose", cwd=tmp_path, **target)
    assert answer["verdict"].startswith("failed test: 3 failures, 2 causes")
    assert answer["frames"][0]["name"] == "half"
    assert values(answer["related"][0]["frames"][0])["got"] == "4"


LOCKS = "import threading\na, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)\n"
DEADLOCKS = {
    "with": (
        "def f(x, y):\n    with x:\n        both.wait()\n        with y: pass\n"
        "threading.Thread(target=f, args=(b, a), name='other').start()\nf(a, b)",
        "MainThread waits for y, held by other since p.py:4; "
        "other waits for y, held by MainThread since p.py:4",
    ),
    "acquire": (
        "def take(x): x.acquire()\ndef f(x, y): take(x); both.wait(); take(y)\n"
        "threading.Thread(target=f, args=(b, a), name='other').start()\nf(a, b)",
        "MainThread waits for x, held by other since p.py:3; "
        "other waits for x, held by MainThread since p.py:3",
    ),
    "itself": ("with b, a, a: pass", "MainThread waits for a, which it holds itself since p.py:3"),
    "join": (
        "def f():\n    with a: pass\nwith a:\n"
        "    t = threading.Thread(target=f, name='other'); t.start()\n    t.join()",
        "MainThread waits for other to end; other waits for a, held by MainThread since p.py:5",
    ),
    "leaked": (
        "t = threading.Thread(target=lambda: a.acquire(), name='other'); t.start(); t.join()\nwith a: pass",
        "MainThread waits for a, held by other since p.py:3, which has ended",
    ),
    "asyncio": (
        "import asyncio\nasync def main():\n    lock = asyncio.Lock()\n    async with lock:\n"
        "        async with lock: pass\nasyncio.run(main())",
        "task Task-1 waits for lock, which it holds itself since p.py:6",
    ),
}


@pytest.mark.parametrize("kind", DEADLOCKS)
async def test_deadlock_names_who_holds_what(diagnose, kind):
    source, said = DEADLOCKS[kind]
    assert (await diagnose(LOCKS + source, timeout_ms=HANG_MS))["verdict"] == f"deadlock: {said}"


async def test_deadlock_on_other_pythons(diagnose, runtime):
    source, said = DEADLOCKS["join"]
    assert (await diagnose(LOCKS + source, timeout_ms=HANG_MS, runtime=runtime))[
        "verdict"
    ] == f"deadlock: {said}"


async def test_busy_loop_tells_steady_values_from_changing_ones(diagnose):
    answer = await diagnose(
        "def f(low, tries):\n    while low < 5:\n        tries += 1\nf(2, 0)", timeout_ms=HANG_MS
    )
    top = answer["frames"][0]
    assert (answer["kind"], values(top), list(values(top["changing"]))) == (
        "busy loop",
        {"low": "2"},
        ["tries"],
    )


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import queue\njobs = queue.Queue()\njobs.get()", "blocked: MainThread waits in jobs.get()"),
        ("name = input('who? ')", "waiting for input"),
        (
            "import asyncio\nasync def eat(q): await q.get()\n"
            "async def main(): await asyncio.gather(eat(asyncio.Queue()))\nasyncio.run(main())",
            "blocked: task Task-2 waits in q.get()",
        ),
    ],
)
async def test_blocked_call_is_named(diagnose, source, said):
    assert (await diagnose(source, timeout_ms=HANG_MS))["verdict"].startswith(said)


@pytest.mark.skipif(not LINUX, reason="it needs a signal")
async def test_call_that_holds_the_interpreter_is_found(diagnose):
    answer = await diagnose("import re\ntext = 'a' * 60\nre.match('(a+)+b', text)", timeout_ms=HANG_MS)
    assert answer["kind"] == "busy loop"
    assert "text" in everything(answer["frames"])


@pytest.mark.skipif(not LINUX, reason="it needs a signal handler")
async def test_crash_in_native_code_has_its_address_and_the_python_values(diagnose, runtime):
    answer = await diagnose(
        "import ctypes\ndef peek(address):\n    ctypes.string_at(address)\npeek(64)", runtime=runtime
    )
    assert (answer["verdict"], answer["exit_code"]) == ("crash: SIGSEGV (fault address: 0x40)", -11)
    assert values(next(each for each in answer["frames"] if each["name"] == "peek")) == {"address": "64"}


async def test_hostile_values_and_secrets_do_no_harm(diagnose):
    answer = await diagnose(
        """
        class Hangs:
            def __repr__(self):
                while True: pass
        class Raises(Exception):
            def __str__(self): return 1 / 0
        def f(hangs, huge, password):
            raise Raises()
        f(Hangs(), "x" * 10**7, "hunter" + "2")
        """
    )
    assert answer["verdict"].startswith("exception: Raises")
    assert len(everything(answer)) < 2000
    assert values(answer["frames"][0])["password"] == "'[masked]'"


@pytest.mark.skipif(not LINUX, reason="entering by id is run on Linux only")
async def test_running_process_is_examined_and_left_unharmed(agent):
    needs.attaching_to_python()
    async with running(sys.executable, PROGRAMS / "python" / "echo.py") as process:
        assert (await agent("@diagnose", process_id=process.pid))["kind"] == "waiting for input"
        assert await answers(process) == "14"


POOL = "import concurrent.futures as f\nwith f.ThreadPoolExecutor() as pool:\n    {}\n"


@pytest.mark.parametrize("keeping", ["", "kept = "])
async def test_exception_that_a_future_loses_is_found(diagnose, keeping):
    answer = await diagnose(POOL.format(keeping + "pool.submit(lambda size: 1 / size, 0)"))
    assert "never asked for" in answer["verdict"]
    assert values(answer["frames"][0])["size"] == "0"


async def test_exception_that_is_taken_from_a_future_is_no_fault(diagnose):
    answer = await diagnose(POOL.format("pool.submit(lambda: 1 / 0).exception()"))
    assert answer["kind"] == "exit"


async def test_group_names_its_first_member_in_the_verdict(diagnose):
    answer = await diagnose("raise ExceptionGroup('a', [ExceptionGroup('b', [KeyError(7)])])")
    assert answer["verdict"].endswith("the first is KeyError: 7")


async def test_statements_joined_by_semicolons_show_their_values(diagnose):
    answer = await diagnose("def f(n):\n    pass; 1 / n\ndef g(m):\n    pass; f(m - 1)\ng(1)\n")
    assert values(answer["frames"][1]) == {"m": "1"}


async def test_loop_that_is_inside_one_long_call_is_not_blamed(diagnose):
    source = "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\nfor k in [99]:\n    fib(k)\n"
    answer = await diagnose(source, timeout_ms=HANG_MS)
    assert (answer["kind"], answer["frames"][0]["name"]) == ("busy loop", "fib")


async def test_repr_that_prints_adds_nothing_to_the_output(diagnose):
    loud = "class Loud:\n    def __repr__(self):\n        print('noise')\n        return 'loud'\n"
    answer = await diagnose(loud + "thing = Loud()\nthing + 1\n")
    assert (values(answer["frames"][0])["thing"], answer["output"]) == ("Loud()", "")
