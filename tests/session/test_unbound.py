"""An unbound breakpoint says why, and what would bind it."""

import shutil
import subprocess

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

MAIN = """
static int twice(int x) {
  return x * 2;
}
int main(void) {
  return twice(0);
}
#ifdef NEVER
int gone(void) {
  return 1;
}
#endif
"""


@pytest.fixture(autouse=True)
def patient_search(monkeypatch):
    """On a busy machine, the search for a near name would give up."""
    monkeypatch.setattr("haltpoint.session.unbound._SEARCH_SECONDS", 60)


async def reasons(agent, program, *breakpoints, **target):
    snapshot = await agent.snap(
        "launch", program=program, cwd=program.parent, breakpoints=breakpoints, **target
    )
    return [each["message"] for each in snapshot["never_fired"]]


@pytest.mark.parametrize("adapter", ["gdb", "lldb-dap"])
async def test_native(agent, write, tmp_path, adapter):
    needs.linux()
    needs.debugger(adapter)
    write("main.c", MAIN)
    write("other.c", "int other(void) {\n  return 1;\n}\n")
    for name, flags in {"bare": [], "fast": ["-g", "-gz", "-O2"]}.items():
        subprocess.run([needs.program("gcc"), *flags, "main.c", "-o", name], cwd=tmp_path, check=True)
    (bare,) = await reasons(agent, tmp_path / "bare", "main.c:2", adapter=adapter)
    assert "bare has no debug information. Build it with -g" in bare
    line, file, name = await reasons(
        agent, tmp_path / "fast", "main.c:9", "other.c:2", "twise", adapter=adapter
    )
    assert "built with -O2" in line
    assert "no debug information on other.c" in file and "library" in file
    assert "did you mean twice?" in name


async def test_a_native_program_that_was_built_from_another_copy(agent, write, tmp_path):
    needs.linux()
    built, _ = write("old/main.c", MAIN), write("new/main.c", MAIN)
    subprocess.run([needs.program("gcc"), "-g", "main.c", "-o", "../app"], cwd=built.parent, check=True)
    (why,) = await reasons(agent, tmp_path / "app", "new/main.c:2", adapter=needs.debugger("gdb"))
    assert f"app was built from {built}" in why


async def test_go(agent, write, tmp_path):
    needs.debugger("dlv")
    write("app/go.mod", "module app\ngo 1.20\n")
    write("app/main.go", "package main\nfunc unused() int {\n\treturn 1\n}\nfunc main() {}\n")
    write("app/other.go", "//go:build never\n\npackage main\nfunc other() int {\n\treturn 1\n}\n")
    line, file = await reasons(agent, tmp_path / "app", "app/main.go:3", "app/other.go:5")
    assert "no code for this line" in line and "not in the build" in file


async def test_javascript(agent, write):
    needs.debugger("js-debug")
    text = "exports.total = () => {\n  return 1\n}\n"
    for name in ("src/cart.ts", "dist/cart.js", "lib/fees.js", "vendor/lib/fees.js", "idle.js"):
        write(name, text)
    program = write("app.js", "require('./dist/cart.js'); require('./vendor/lib/fees.js')\n")
    mapless, copied, idle = await reasons(agent, program, "src/cart.ts:2", "lib/fees.js:2", "idle.js:2")
    assert "cart.js, which has no source map" in mapless
    assert "it loaded vendor" in copied and "has not loaded this file" in idle


async def test_python(agent, write, tmp_path):
    write("src/shop/fees.py", "def total():\n    return 1\n")
    shutil.copytree(tmp_path / "src/shop", tmp_path / "shop")
    program = write("app.py", "from shop import fees\nfees.total()\n")
    copied, misspelt = await reasons(agent, program, "src/shop/fees.py:2", "totl")
    assert "never loaded this file; it loaded shop" in copied
    assert misspelt.endswith("did you mean total?")
    assert "did you mean total?" in await agent.text(
        "@trace_call", program=program, cwd=tmp_path, function="totl"
    )


async def test_ruby(agent, write):
    needs.debugger("rdbg")
    for name in ("lib/fees.rb", "vendor/lib/fees.rb"):
        write(name, "def total\n  1\nend\n")
    program = write("app.rb", "require_relative 'vendor/lib/fees'\ntotal\n")
    copied, misspelt = await reasons(agent, program, "lib/fees.rb:2", "totl")
    assert "it loaded vendor" in copied and misspelt.endswith("did you mean total?")
