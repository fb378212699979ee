"""A hang's verdict rests on evidence: slow work, many threads, greenlets, a program that cannot answer."""

import pytest

from haltpoint.evidence.hangs import Waiter, explain
from haltpoint.evidence.progress import SampledFrame, Series, moving_value
from tests.support import needs
from tests.support.agent import values

pytestmark = pytest.mark.anyio

SLOW = "unfinished: slow, and still making progress"


@pytest.fixture
def diagnose(agent, write):
    async def on(source, name="app.py", timeout_ms=1500, **given):
        return await agent("@diagnose", program=write(name, source), timeout_ms=timeout_ms, **given)

    return on


@pytest.mark.parametrize(
    ("code", "seen", "moved"),
    [
        ("while i < n:\n    i += 1", {"i": "1 5 9", "n": "99"}, "i went from 1 to 9"),
        ("while i != 7:\n    i += 2", {"i": "10 50 90"}, None),
        ("while i < n:\n    tries += 1", {"i": "1", "n": "9", "tries": "1 2 3"}, None),
        ("while node:\n    node = node.next", {"node": "a b c"}, "node went from a to c"),
        ("while node:\n    node = node.next", {"node": "a b a"}, None),
        ("while True:\n    n += 1", {"n": "1 2 3"}, None),
        ("while True:\n    n += 1\n    if n > 99:\n        break", {"n": "1 2 3"}, "n went from 1 to 3"),
        ("for n in itertools.count():\n    pass", {"n": "1 2 3"}, None),
        ("for (const row of rows) {\n}", {"row": "b a b c"}, "row went from b to c"),
        ("for (int i = 0; i < n; i++) {\n}", {"i": "1 2", "n": "5"}, "i went from 1 to 2"),
        ("for (let i = 0; i < n; i++) {\n  all += i; }", {"all": "1 2", "n": "5"}, "all went from 1 to 2"),
        ("for (let i = 0; i < n; i++) {\n  all += i--; }", {"all": "1 2", "n": "5"}, None),
        ("for (let i = 0; i < n; i--) {\n  all += i; }", {"all": "1 2", "n": "5"}, None),
        ("for _, row := range rows {\n}", {"row": "a b"}, "row went from a to b"),
        ("for i := 0; i != 7; i += 2 {\n}", {"i": "10 20"}, None),
        ("rows.each do |row|\nend", {"row": "a b"}, "row went from a to b"),
    ],
)
def test_progress_is_a_move_of_what_decides_the_loops_end(tmp_path, code, seen, moved):
    (file := tmp_path / "loop.txt").write_text(code, encoding="utf-8")
    series = [Series(name, texts.split()) for name, texts in seen.items()]
    assert moving_value([SampledFrame(str(file), [2], series, [[1, code.count("\n") + 1]])]) == moved


async def test_slow_work_is_called_that_and_its_line_is_marked(diagnose):
    source = "def unique(rows):\n    seen = []\n    for row in rows:\n        if row not in seen:\n"
    answer = await diagnose(
        source + "            seen.append(row)\nunique([str(n) for n in range(300000)])\n"
    )
    assert answer["verdict"].startswith(SLOW)
    assert "the loop at line 3 of unique" in answer["verdict"]
    assert answer["frames"][0]["line"] == 4


async def test_a_date_that_is_made_anew_but_stays_is_unchanged(diagnose):
    source = "from datetime import date, timedelta\nday, step = date(2020, 1, 1), timedelta(0)\n"
    answer = await diagnose(source + "while day.year < 2021:\n    day += step\n")
    assert "none of its values changed" in answer["verdict"]


async def test_a_short_loop_inside_an_endless_one_is_no_progress(diagnose):
    answer = await diagnose("while True:\n    for n in range(50):\n        abs(n)\n")
    assert answer["kind"] == "busy loop"


@pytest.mark.parametrize(("text", "kind"), [("n", "unfinished"), ("'retrying'", "blocked")])
async def test_only_new_output_is_progress(diagnose, text, kind):
    source = (
        f"import time\nn = 0\nwhile True:\n    n += 1\n    print({text}, flush=True)\n    time.sleep(0.1)\n"
    )
    assert (await diagnose(source, timeout_ms=2500))["kind"] == kind


@pytest.mark.parametrize("count", [500, 5000])
async def test_a_deadlock_is_found_among_many_threads(diagnose, count, monkeypatch):
    # Reading so many threads from the system takes seconds, and the whole call has a limit.
    monkeypatch.setattr("haltpoint.tools.evidence.START_SECONDS", 120)
    source = f"""
        import threading
        threading.stack_size(256 * 1024)
        gate = threading.Lock()
        def enter():
            with gate:
                pass
        with gate:
            for _ in range({count}):
                threading.Thread(target=enter, daemon=True).start()
            enter()
        """
    answer = await diagnose(source, timeout_ms=1500 + count)
    assert answer["verdict"].startswith("deadlock: MainThread waits for gate, which it holds itself")
    assert f"(and {count - 1} more like it)" in answer["related"][0]["title"]


async def test_greenlets_waits_are_shown(diagnose):
    source = """
        from gevent import monkey
        monkey.patch_all()
        import gevent, gevent.queue
        def consume(jobs, name):
            jobs.get(timeout=600)
        gevent.joinall([gevent.spawn(consume, gevent.queue.Queue(), "first")])
        """
    answer = await diagnose(source, timeout_ms=3000, runtime=needs.python_with("gevent"))
    assert answer["verdict"].startswith("blocked: greenlet consume waits in jobs.get(timeout=600)")
    assert values(answer["frames"][0])["name"] == "'first'"


async def test_a_program_that_computes_and_cannot_answer_gets_no_guess(diagnose):
    assert (answer := await diagnose("sum(range(10**13))\n"))["kind"] == "unfinished"
    assert "is not known" in answer["verdict"]


async def test_slow_work_in_a_debugged_language(diagnose):
    needs.native_debugger()
    source = """
        int main(void) {
            volatile long total = 0;
            for (long i = 0; i < 900000000000; i++) {
                total += i % 3;
            }
        }
        """
    assert (await diagnose(source, "app.c"))["verdict"].startswith(SLOW)


async def test_a_thread_that_only_runs_is_not_called_blocked():
    async def no_frames(in_full):
        return []

    finding = await explain([Waiter(name="thread 1", wait=None, read_frames=no_frames)], note=print)
    assert finding.kind == "unfinished"
    assert finding.title.endswith("so whether it hangs is not known")


async def test_a_loop_that_keeps_releasing_the_gil_is_not_taken_for_one_native_call(agent, write):
    source = "import os\nwhile True:\n    sum(range(20_000))\n    os.urandom(1)\n"
    answer = await agent("@diagnose", program=write("app.py", source), timeout_ms=1000)
    assert "goes round the loop" in str(answer)
