"""The evidence tools where the user's code meets a library's or a test framework's."""

import unittest

import pytest

from haltpoint.inside import preview
from haltpoint.process.run import run
from tests.support import needs
from tests.support.agent import line_of, values

pytestmark = pytest.mark.anyio


async def test_a_node_callback_s_end_is_seen(agent, write, tmp_path):
    needs.debugger("js-debug")
    write("node_modules/each/index.js", "exports.run = (f) => {\n  f(2);\n};\nexports.log = (x) => {};\n")
    program = write(
        "app.js",
        """
        const each = require("each");
        function visit(n) {
          const twice = 2 * n;
          each.log(twice);
        }
        setImmediate(each.run, visit);
        """,
    )
    answer = await agent("@trace_call", program=program, cwd=tmp_path, function="visit")
    assert (answer["verdict"], [step["line"] for step in answer["steps"]]) == (
        "visit returned undefined",
        [3, 4],
    )


async def test_a_ruby_callback_is_not_given_its_library_s_result(agent, write, tmp_path):
    needs.debugger("rdbg")
    program = write(
        "app.rb",
        """
        require "optparse"
        def take(text)
          count = text.to_i
          count + 1
        end
        OptionParser.new { |each| each.on("-n N", method(:take)) }.parse(["-n", "3"])
        """,
    )
    answer = await agent("@trace_call", program=program, cwd=tmp_path, function="take")
    assert answer["returned"] in ("4", "`count + 1` with count=3")
    assert answer["caller"]["file"].startswith("optparse")
    stop = await agent.snap("launch", program=program, breakpoints="{file}:{line}".format(**answer["caller"]))
    assert stop["location"]["file"] == answer["caller"]["file"]


async def test_a_trapped_failure_shows_a_struct_behind_a_pointer(agent, write, tmp_path):
    needs.debugger("lldb-dap")
    source = write(
        "sums.cpp",
        r"""
        // A stand-in with GoogleTest's names, messages and setting.
        #include <csignal>
        #include <cstdio>
        #include <cstdlib>
        namespace testing::internal {
        struct AssertHelper {
          void operator=(const char *text) const {
            printf("sums.cpp:1: Failure\n%s\n", text);
            fflush(stdout);
            if (getenv("GTEST_BREAK_ON_FAILURE")) raise(SIGTRAP);
          }
        };
        }
        struct Pool { void *threads, *queue, *lock; int limit, busy; };
        int main() {
          puts("[ RUN      ] Pool.Drains");
          Pool made{&made, &made, &made, 4, 3}, *pool = &made;
          testing::internal::AssertHelper() = pool ? "Expected:\n  0" : ""; // mark: expect
          return 1;
        }
        """,
    )
    built = await run([needs.program("c++"), "-g", "-std=c++17", source, "-o", tmp_path / "sums"])
    assert not built.code, built.stderr
    answer = await agent("@diagnose", program=tmp_path / "sums", cwd=tmp_path, timeout_ms=60_000)
    assert answer["verdict"] == "failed test: Pool.Drains: Expected: 0"
    assert answer["frames"][0]["line"] == line_of(source, "expect")
    assert "busy:3" in values(answer["frames"][0])["pool"]


async def test_a_python_callee_is_spelt_as_a_call(agent, write, tmp_path):
    write(
        "site-packages/web.py",
        """
        class Proxy:
            def __getattr__(self, name):
                return 2
        def reply(*parts, code=200, **fields):
            return code
        """,
    )
    program = write(
        "app.py",
        """
        import web
        def view(request):
            return web.reply(1, total=request.size)
        class Unused:
            def view(self): ...
        view(web.Proxy())
        """,
    )
    env = {"PYTHONPATH": tmp_path / "site-packages"}
    answer = await agent("@trace_call", program=program, function="view", env=env)
    assert answer["steps"][0]["calls"] == [
        {"name": "reply", "arguments": "1, code=200, total=2", "result": "200"}
    ]
    assert "notes" not in answer


async def test_a_formatted_traceback_counts_only_if_it_is_printed(agent, write):
    program = write(
        "app.py",
        """
        import traceback
        for key in "ab":
            try:
                {}[key] if key == "a" else 1 / 0
            except Exception:
                text = traceback.format_exc()
        print(text)
        """,
    )
    answer = await agent("@diagnose", program=program)
    assert [each["title"] for each in answer["related"]] == [
        "also exception: logged ZeroDivisionError: division by zero"
    ]


async def test_futures_that_fail_alike_are_told_once(agent, write):
    program = write(
        "app.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(lambda: 1 / 0) for _ in range(2)]
        futures[0].result()
        """,
    )
    answer = await agent("@diagnose", program=program)
    assert "ZeroDivisionError" in answer["verdict"]
    assert "related" not in answer


async def test_values_that_are_cut_are_not_called_the_same(agent, write):
    program = write(
        "app.py", "class Row: ...\nfor n in range(2):\n    row = Row(); row.cells = [0] * 99 + [n]\n    row\n"
    )
    text = await agent.text("@trace_values", program=program, at=f"{program}:4")
    assert "row: alike as far as shown: Row(" in text


def test_objects_are_shown_by_what_they_hold(monkeypatch):
    class Query(dict):
        def __repr__(self):
            raise AssertionError

    class Cache:
        def __init__(self):
            self.__size = 2

    case = unittest.TestCase()
    case.cache = Cache()
    monkeypatch.setattr(preview, "run_reprs", False)
    assert preview.preview(Query(page=2)) == "Query({'page': 2})"
    assert preview.preview(case) == "TestCase(cache=Cache(__size=2))"
