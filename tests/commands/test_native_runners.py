"""go test, cargo test, GoogleTest, Catch2 and ctest, each the real one."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import holds, named, values

pytestmark = pytest.mark.anyio

SLOW = {"timeout_ms": 200_000}


@pytest.fixture
def go(write):
    needs.debugger("dlv")
    write("go.mod", "module example.test/shop\n\ngo 1.21\n")
    write(
        "main.go",
        'package main\n\nimport "example.test/shop/fee"\n\nfunc main() {\n\tprintln(fee.Of(4))\n}\n',
    )
    write("fee/fee.go", "package fee\n\nfunc Of(qty int) int {\n\treturn qty * 2\n}\n")
    write(
        "cart/cart_test.go",
        'package cart\n\nimport "testing"\nimport "example.test/shop/fee"\n\n'
        "func TestCart(t *testing.T) { fee.Of(9) }\n",
    )
    write(
        "fee/fee_test.go",
        """
        //go:build slow
        package fee

        import "testing"

        func TestOf(t *testing.T) {
            for _, c := range []struct{ name string; qty int }{{"none", 0}, {"two items", 2}, {"three", 3}} {
                t.Run(c.name, func(t *testing.T) {
                    if got := Of(c.qty); got != c.qty {
                        t.Errorf("got %d, want %d", got, c.qty)
                    }
                })
            }
        }
        """,
    )


@pytest.mark.parametrize("command", ["go test -tags slow ./...", "make test"])
async def test_go_test_names_subtests_and_gives_their_values(ask, go, write, command):
    needs.program(command.split()[0])
    write("Makefile", "test:\n\tgo test -v -count=1 -tags slow ./...\n")
    answer = await ask("diagnose", command=command, **SLOW)
    assert (
        answer["verdict"] == "failed test: 2 failures, 1 cause: TestOf/two_items, TestOf/three: got 4, want 2"
    )
    assert (values(answer["frames"][0])["got"], answer["tests"]) == (
        "4",
        {"passed": 2, "failed": 2, "skipped": 0},
    )
    assert "second run of TestOf/two_items" in answer["notes"][0]


async def test_go_packages_are_traced_and_debugged_in_turn(ask, go):
    holds(await ask("diagnose", test="./...", **SLOW), verdict="exit code 0: no test failed")
    traced = await ask("trace_values", command="go test -tags=slow ./...", at="fee/fee.go:4", **SLOW)
    assert (named(traced["values"], "qty")["all"], traced["exit_code"]) == (["9", "0", "2", "3"], 1)
    stop = await ask.launch(command="go test ./... -tags slow -run TestOf/three")
    assert (stop["location"]["line"], values(stop)["got"]) == (10, "6")


@pytest.mark.parametrize(
    "target", [{"command": "go run -trimpath . x"}, {"program": ".", "env": {"GOFLAGS": "-trimpath"}}]
)
async def test_a_go_program_stops_although_its_paths_would_be_trimmed(ask, go, target):
    assert values(await ask.launch(**target, breakpoints="fee/fee.go:4"))["qty"] == "4"


async def test_go_tells_a_failed_build_a_panic_and_a_hang_apart(ask, go, write):
    test = 'package cart\n\nimport ("testing"; "time")\n\nfunc TestCart(t *testing.T) {\n'
    test += "\tvar items []int\n\t%s\n\ttime.Sleep(time.Hour)\n}\n"
    write("cart/cart_test.go", test % "_ = items + nonsense")
    broken = await ask("diagnose", command="go test ./cart", **SLOW)
    assert broken["verdict"].startswith("the build of example.test/shop/cart failed: cart/cart_test.go:7")
    write("cart/cart_test.go", test % "_ = items[3]")
    panicked = await ask("diagnose", command="go test ./cart", **SLOW)
    assert ("index out of range" in panicked["verdict"], panicked["frames"][0]["line"]) == (True, 7)
    write("cart/cart_test.go", test % "_ = items")
    hung = await ask("diagnose", command="go test ./cart", timeout_ms=3000)
    assert (hung["kind"], hung["frames"][0]["line"]) == ("blocked", 8)


async def test_an_unknown_go_subtest_is_refused(ask, go):
    assert "is no test" in await ask.refusal("bad_request", test="TestCart/absent", **SLOW)


async def test_go_reports_a_race(ask, go, write):
    needs.program("cc")
    body = "n, done := 0, make(chan bool)\n\tgo func() { n++; done <- true }()\n\tn++\n\t<-done"
    write(
        "cart/cart_test.go",
        f'package cart\n\nimport "testing"\n\nfunc TestCart(t *testing.T) {{\n\t{body}\n}}\n',
    )
    verdict = (await ask("diagnose", command="go test -race ./cart", **SLOW))["verdict"]
    assert verdict.startswith("failed test: TestCart: data race: ") and "cart_test.go:7" in verdict


async def test_a_repeated_go_test_fails_although_its_last_run_passes(ask, go, write):
    write(
        "cart/cart_test.go",
        """
        package cart

        import "testing"

        var runs int

        func TestCart(t *testing.T) {
            t.Log("fine so far")
            if runs++; runs == 2 {
                t.Errorf("run %d", runs)
            }
        }
        """,
    )
    answer = await ask("diagnose", command="go test -count 3 ./cart", **SLOW)
    holds(answer, kind="failed test", tests={"passed": 0, "failed": 1, "skipped": 0})
    assert "run 2" in answer["verdict"]


@pytest.mark.parametrize(
    ("case", "expected"), [("<-time.After(time.Second / 5)", 1), ("<-time.Tick(2e8)", 0)]
)
async def test_a_go_test_that_gives_up_waiting_shows_what_is_stuck(ask, go, write, case, expected):
    write(
        "cart/cart_test.go",
        f"""
        package cart

        import ("sync"; "testing"; "time")

        func drain(done chan bool) {{
            var workers sync.WaitGroup
            workers.Add(1)
            workers.Wait()
            done <- true
        }}

        func TestCart(t *testing.T) {{
            done := make(chan bool)
            go drain(done)
            select {{
            case <-done:
            case {case}:
                t.Fatal("no good")
            }}
        }}
        """,
    )
    related = (await ask("diagnose", command="go test ./cart", **SLOW)).get("related", [])
    seen = [("waits for a WaitGroup" in each["title"], each["frames"][0]["name"]) for each in related]
    assert seen == [(True, "cart.drain")] * expected


@pytest.fixture
def cargo(write):
    needs.rust_debugger()
    needs.program("cargo")
    write("Cargo.toml", '[workspace]\nmembers = ["menu", "mac"]\nresolver = "2"\n')
    package = '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n'
    write("mac/Cargo.toml", package % "mac" + "[lib]\nproc-macro = true\n")
    write("mac/src/lib.rs", "#[test]\nfn adds() {\n    let n = 2;\n    assert_eq!(n + 1, 3);\n}\n")
    write("menu/Cargo.toml", package % "menu")
    write("menu/data.txt", "soup")
    write(
        "menu/src/main.rs",
        """
        fn price(count: usize) -> usize {
            count * 3
        }
        fn main() {
            println!("{}", price(std::env::args().count()));
        }
        mod tests {
            #[test]
            fn reads() {
                let size = std::fs::read_to_string("data.txt").unwrap().len();
                assert_eq!(super::price(size), 8);
            }
        }
        """,
    )


async def test_cargo_test_in_a_workspace(ask, cargo):
    answer = await ask("diagnose", command="cargo test --workspace", **SLOW)
    assert (
        answer["verdict"] == "failed test: tests::reads: assertion `left == right` failed left: 12 right: 8"
    )
    assert (values(answer["frames"][0])["size"], answer["tests"]) == (
        "4",
        {"passed": 1, "failed": 1, "skipped": 0},
    )
    assert (await ask.launch(command="cargo test -q"))["location"]["line"] == 11
    assert "nearest are: tests::reads" in await ask.refusal("bad_request", test="tests::raeds", **SLOW)


async def test_a_proc_macro_crates_test_and_cargo_run_stop_at_breakpoints(ask, cargo):
    assert values(await ask.launch(test="adds", breakpoints="mac/src/lib.rs:4"))["n"] == "2"
    assert (
        values(await ask.launch(command="cargo run -p menu -- a b", breakpoints="main.rs:2"))["count"] == "3"
    )


async def test_a_hang_under_cargo_test_is_examined(ask, cargo, write):
    needs.attaching()
    write("mac/src/lib.rs", "#[test]\nfn adds() {\n    loop { std::thread::park(); }\n}\n")
    answer = await ask("diagnose", command="cargo test -p mac --lib", timeout_ms=3000)
    stacks = [answer, *answer.get("related", ())]
    assert any(
        (e["file"], e["line"]) == ("mac/src/lib.rs", 3) for stack in stacks for e in stack["frames"]
    ), answer


async def test_an_entrys_cwd_finds_its_cargo_package(ask, write):
    needs.rust_debugger()
    write("tool/Cargo.toml", '[package]\nname = "tool"\nversion = "0.1.0"\n')
    write("tool/src/main.rs", 'fn main() {\n    let n = 2;\n    println!("{}", n);\n}\n')
    entry = {"name": "t", "type": "lldb", "cwd": "${workspaceFolder}/tool", "cargo": {"args": ["build"]}}
    write(".vscode/launch.json", json.dumps({"configurations": [entry]}))
    assert values(await ask.launch(launch_config="t", breakpoints="tool/src/main.rs:3"))["n"] == "2"


SOURCES = {
    "googletest": """
        #include <gtest/gtest.h>
        TEST(Tally, Empty) { EXPECT_TRUE(true); }
        TEST(Tally, Repeats) {
          int got = 1;
          EXPECT_EQ(got, 4);
        }
        """,
    "catch2": """
        #include <catch2/catch_test_macros.hpp>
        TEST_CASE("Tally.Empty") { CHECK(true); }
        TEST_CASE("Tally.Repeats") {
          int got = 1;
          CHECK(got == 4);
        }
        """,
}


@pytest.fixture(scope="module", params=SOURCES)
def built(request, tmp_path_factory):
    """A folder with the executable `tests`, and a list of its tests for ctest."""
    needs.native_debugger()
    if request.param == "catch2":
        prefix = Path(needs.variable("HALTPOINT_TEST_CATCH2", "Catch2"))
        flags = [
            f"-I{prefix / 'include'}",
            f"-L{prefix / 'lib'}",
            "-lCatch2Main",
            "-lCatch2",
            f"-Wl,-rpath,{prefix / 'lib'}",
        ]
    elif os.path.exists("/usr/include/gtest/gtest.h"):
        flags = ["-lgtest_main", "-lgtest", "-pthread"]
    else:
        needs.missing("GoogleTest")
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "tally.cpp").write_text(textwrap.dedent(SOURCES[request.param]).lstrip(), encoding="utf-8")
    subprocess.run(
        [needs.program("c++"), "-g", "-o", "tests", folder / "tally.cpp", *flags], cwd=folder, check=True
    )
    flag = "--gtest_filter=" if request.param == "googletest" else ""
    listed = (
        f'add_test({name} "{folder / "tests"}" "{flag}{name}")\n' for name in ("Tally.Empty", "Tally.Repeats")
    )
    (folder / "CTestTestfile.cmake").write_text("".join(listed), encoding="utf-8")
    return folder


TARGETS = [
    {"program": "tests", "test": "Tally.Repeats"},
    {"command": "./tests"},
    {"command": "ctest"},
    {"test": "Tally.Repeats"},
]


@pytest.mark.parametrize("target", TARGETS, ids=["id", "executable", "ctest", "ctest-id"])
async def test_a_cpp_test_fails_with_its_values(ask, built, target):
    needs.program("ctest")
    answer = await ask("diagnose", cwd=built, **target, **SLOW)
    assert answer["verdict"].startswith("failed test: Tally.Repeats: ") and "4" in answer["verdict"]
    assert (answer["frames"][0]["line"], values(answer["frames"][0])["got"]) == (5, "1")
    assert answer["tests"] == {"passed": int("test" not in target), "failed": 1, "skipped": 0}
    stop = await ask.launch(cwd=built, **target, stop_on_entry=False)
    assert (stop["location"]["line"], values(stop)["got"]) == (5, "1")


@pytest.mark.parametrize("program", ["tests", None])
async def test_an_unknown_cpp_test_lists_the_nearest(ask, built, program):
    needs.program("ctest")
    assert "nearest are: Tally.Repeats" in await ask.refusal(
        "bad_request", cwd=built, program=program, test="Tally.Repeat"
    )
