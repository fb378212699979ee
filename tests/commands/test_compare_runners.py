"""Order and flakiness under each real runner. In each suite, `dirty` pollutes `victim`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

NAMES = ("a_clean", "b_dirty", "c_clean", "d_victim", "e_clean")


def each(template, clean, dirty, victim):
    bodies = {"clean": clean, "dirty": dirty, "victim": victim}
    return "".join(template.replace("NAME", name).replace("BODY", bodies[name[2:]]) + "\n" for name in NAMES)


async def check(agent, folder, **target):
    answer = await agent("@compare", cwd=folder, timeout_ms=120_000, **target)
    assert answer["verdict"].startswith("depends on order"), answer
    assert "b_dirty" in answer["polluter"] or answer["polluter"].endswith("[1:2]"), answer
    again = subprocess.run(
        answer["command"], shell=True, cwd=folder, capture_output=True, text=True, check=False
    )
    assert again.returncode == 1 or again.returncode in (8, 42, 101), answer["command"]
    assert "victim" in again.stdout + again.stderr, answer["command"]
    return answer


CASES = "import unittest\nseen = []\nclass T(unittest.TestCase):\n" + each(
    "    def test_NAME(self): BODY", "pass", "seen.append(1)", "self.assertEqual(seen, [])"
)


@pytest.mark.parametrize(
    "target",
    [{"test": "test_a.T.test_d_victim"}, {"command": "python -m unittest"}, {"command": "sh all.sh"}],
)
async def test_unittest(agent, write, tmp_path, target):
    write("test_a.py", CASES)
    write("all.sh", "python -m unittest\n")
    answer = await check(agent, tmp_path, **target)
    assert (answer["polluter"], answer["expected"], answer["actual"]) == (
        "test_a.T.test_b_dirty",
        "[]",
        "[1]",
    )


async def test_django(agent, write, tmp_path):
    write("test_a.py", CASES)
    write("settings.py", "SECRET_KEY = 'x'\n")
    write(
        "manage.py",
        """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
        execute_from_command_line(sys.argv)
        """,
    )
    await check(agent, tmp_path, test="test_a.T.test_d_victim", runtime=needs.python_with("django"))


@pytest.mark.parametrize(
    ("script", "imports", "target"),
    [
        ("vitest run", "import { describe, it } from 'vitest';", None),
        ("jest", "", None),
        ("mocha", "", {"command": "npm test"}),
        ("node --test", "const { describe, it } = require('node:test');", None),
    ],
    ids=["vitest", "jest", "mocha", "node"],
)
async def test_node(agent, write, tmp_path, runners, script, imports, target):
    needs.program("node")
    needs.link(tmp_path / "node_modules", runners / "node_modules")
    write("package.json", json.dumps({"scripts": {"test": script}}))
    tests = each("it('NAME', () => { BODY });", "", "seen++", "if (seen) throw new Error('dirty')")
    write("test/a.test.js", f"{imports}\nlet seen = 0;\ndescribe('all', () => {{\n{tests}}});\n")
    answer = await check(agent, tmp_path, **target or {"test": "test/a.test.js > all > d_victim"})
    assert answer["polluter"] == "test/a.test.js > all > b_dirty"


@pytest.mark.parametrize("target", [{"test": "Test_d_victim"}, {"command": "go test ./..."}])
async def test_go(agent, write, tmp_path, target):
    needs.program("go")
    write("go.mod", "module m\ngo 1.22\n")
    tests = each(
        "func Test_NAME(t *testing.T) { BODY }",
        "",
        "seen++",
        'if seen > 0 { t.Errorf("got %d, want 0", seen) }',
    )
    write("sub/a_test.go", f'package sub\nimport "testing"\nvar seen int\n{tests}')
    answer = await check(agent, tmp_path, **target)
    assert (answer["expected"], answer["actual"]) == ("0", "1")


@pytest.mark.parametrize("target", [{"test": "d_victim"}, {"command": "cargo test -- --test-threads=1"}])
async def test_cargo(agent, write, tmp_path, target):
    needs.program("cargo")
    write("Cargo.toml", '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n')
    tests = each(
        "#[test] fn NAME() { BODY }", "", "SEEN.store(1, SeqCst);", "assert_eq!(SEEN.load(SeqCst), 0);"
    )
    start = "#![cfg(test)]\nuse std::sync::atomic::{AtomicU8, Ordering::SeqCst};\n"
    write("src/lib.rs", f"{start}static SEEN: AtomicU8 = AtomicU8::new(0);\n{tests}")
    await check(agent, tmp_path, **target)


async def test_googletest(agent, write, tmp_path):
    if not os.path.exists("/usr/include/gtest/gtest.h"):
        needs.missing("GoogleTest")
    tests = each("TEST(All, NAME) { BODY }", "", "seen++;", "EXPECT_EQ(seen, 0);")
    write("a.cpp", f"#include <gtest/gtest.h>\nint seen;\n{tests}")
    flags = ["-lgtest_main", "-lgtest", "-pthread"]
    subprocess.run([needs.program("c++"), "-o", "tests", "a.cpp", *flags], cwd=tmp_path, check=True)
    await check(agent, tmp_path, program="tests", test="All.d_victim")


async def test_catch2(agent, write, tmp_path):
    prefix = Path(needs.variable("HALTPOINT_TEST_CATCH2", "Catch2"))
    tests = each('TEST_CASE("NAME, too") { BODY }', "", "seen++;", "CHECK(seen == 0);")
    write("a.cpp", f"#include <catch2/catch_test_macros.hpp>\nint seen;\n{tests}")
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lCatch2Main", "-lCatch2", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run([needs.program("c++"), "-o", "tests", "a.cpp", *flags], cwd=tmp_path, check=True)
    answer = await check(agent, tmp_path, program="tests", test="d_victim, too")
    assert "1 == 0" in answer["message"]


async def test_ctest(agent, write, tmp_path):
    needs.program("ctest")
    victim = "if test -e mark; then rm mark; exit 1; fi"
    write("build/CTestTestfile.cmake", each('add_test(NAME sh -c "BODY")', "true", "touch mark", victim))
    await check(agent, tmp_path, test="d_victim")


async def test_minitest(agent, write, tmp_path):
    needs.program("ruby")
    tests = each("def test_NAME; BODY; end", "", "$seen = 1", "assert_equal 0, $seen")
    write("test/a_test.rb", f"require 'minitest/autorun'\n$seen = 0\nclass T < Minitest::Test\n{tests}end\n")
    answer = await check(agent, tmp_path, test="test/a_test.rb::test_d_victim")
    assert (answer["expected"], answer["actual"]) == ("0", "1")


async def test_rspec(agent, write, tmp_path):
    needs.program("rspec")
    tests = each("it('NAME') { BODY }", "", "$seen = 1", "expect($seen).to eq(0)")
    write("spec/a_spec.rb", f"$seen = 0\nRSpec.describe 'all' do\n{tests}end\n")
    answer = await check(agent, tmp_path, test="spec/a_spec.rb::d_victim")
    assert (answer["expected"], answer["actual"]) == ("0", "1")
