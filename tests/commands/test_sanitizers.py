"""Sanitizers' reports, and crashes in Python's extensions, from real builds."""

import re
import subprocess
import sys
import sysconfig

import pytest

from tests.support import needs
from tests.support.agent import line_of, values

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(sys.platform != "linux", reason="the sanitizers are built for Linux"),
]

FREED = """
    #include <stdlib.h>
    static void drop(int *items) {
        free(items); // mark: free
    }
    int main(void) {
        int *items = malloc(8), index = 1; // mark: allocate
        drop(items);
        return items[index]; // mark: use
    }
"""
LEAKS = """
    #include <stdlib.h>
    static void small(void) { malloc(4); }
    static void large(void) { malloc(100); }
    int main(void) {
        for (int i = 0; i < 3; i++) small();
        large();
        small();
    }
"""
OVERFLOW = """
    static int add(int a, int b) { return a + b; }
    int main(int count, char **words) { return add(2147483647, count) == 0; }
"""
RACE = """
    #include <pthread.h>
    int total, done;
    static void *work(void *unused) {
        total = 1;
        __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
        return 0;
    }
    int main(void) {
        pthread_t other;
        pthread_create(&other, 0, work, 0);
        while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {}
        int seen = total;
        pthread_join(other, 0);
        return seen - 1;
    }
"""
EXTENSION = """
    #include <Python.h>
    static int pick(int *items, int index) {
        return items[index]; // mark: use
    }
    static PyObject *read_at(PyObject *self, PyObject *index) {
        return PyLong_FromLong(pick(ITEMS, PyLong_AsLong(index)));
    }
    static PyMethodDef methods[] = {{"read_at", read_at, METH_O, ""}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext", 0, -1, methods};
    PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&module); }
"""


@pytest.fixture
def build(write, tmp_path):
    needs.native_debugger()

    def built(text, *flags, compiler="gcc", name="app"):
        source = write("app.c", text)
        argv = [needs.program(compiler), "-g", "-w", *flags, source, "-o", name]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
        if done.returncode and re.search(r"libclang_rt|cannot find .*san", done.stderr):
            needs.missing(f"the sanitizers' runtime for {compiler}")
        assert done.returncode == 0, done.stderr
        return source

    return built


@pytest.fixture
def extension(build):
    headers = f"-I{sysconfig.get_paths()['include']}"
    return lambda *flags: build(EXTENSION, "-shared", "-fPIC", headers, *flags, name="ext.so")


def check_use_after_free(answer, source):
    use, free = line_of(source, "use"), line_of(source, "free")
    assert (
        f"AddressSanitizer: heap-use-after-free: read of 4 bytes in main (app.c:{use}); "
        f"freed in drop (app.c:{free})" in answer["verdict"]
    )
    assert [(each["title"], each["frames"][0]["line"]) for each in answer["related"]] == [
        ("freed here", free),
        ("allocated here", line_of(source, "allocate")),
    ]


@pytest.mark.parametrize(
    ("compiler", "options"),
    [
        ("gcc", None),
        ("gcc", "log_path=report:symbolize=0:exitcode=0"),
        ("clang-19", "color=always:strip_path_prefix={}/:abort_on_error=0"),
    ],
)
async def test_a_use_after_free_names_the_freer(ask, build, tmp_path, compiler, options):
    source = build(FREED, "-fsanitize=address", compiler=compiler)
    env = {"ASAN_OPTIONS": options.format(tmp_path)} if options else {}
    answer = await ask("diagnose", program="app", env=env)
    check_use_after_free(answer, source)
    assert values(answer["frames"][0])["index"] == "1"
    assert "Shadow" not in answer.get("output", "")


@pytest.mark.parametrize("recipe", ["./app; seq 400000", "ASAN_OPTIONS=log_path=report ./app"])
async def test_a_report_is_read_under_make(ask, build, write, recipe):
    needs.program("make")
    source = build(FREED, "-fsanitize=address")
    write("Makefile", f"check: ; {recipe}\n")
    check_use_after_free(await ask("diagnose", command="make check"), source)


@pytest.mark.parametrize("command", ["ctest", "sh -c 'ctest; true'"])
async def test_a_report_is_read_under_ctest(ask, build, write, tmp_path, command):
    needs.program("ctest")
    source = build(FREED, "-fsanitize=address")
    write("CTestTestfile.cmake", f'add_test(stock "{tmp_path}/app")\n')
    check_use_after_free(await ask("diagnose", command=command), source)


async def test_an_earlier_runs_log_is_not_read(ask, build, tmp_path):
    build(FREED, "-fsanitize=address")
    subprocess.run(["./app"], cwd=tmp_path, env={"ASAN_OPTIONS": "log_path=report"}, check=False)
    build("int main(void) {}", "-fsanitize=address")
    answer = await ask("diagnose", program="app", env={"ASAN_OPTIONS": "log_path=report"})
    assert (answer["verdict"], answer["exit_code"]) == ("exit code 0: no exception or crash", 0)


async def test_leaks_are_reported_by_size_despite_the_debugger(ask, build):
    build(LEAKS, "-fsanitize=address")
    answer = await ask("diagnose", program="app", env={"ASAN_OPTIONS": "detect_leaks=1"})
    assert answer["verdict"].endswith("leaked; 100 bytes in 1 object allocated in large (app.c:3)")
    assert answer["related"][0]["title"] == "12 bytes in 3 objects, allocated here"
    assert "fatal error" not in str(answer)


async def test_leaks_are_not_sought_if_they_are_turned_off(ask, build):
    build(LEAKS, "-fsanitize=address")
    answer = await ask("diagnose", program="app", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (answer["kind"], answer["exit_code"]) == ("exit", 0)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
async def test_undefined_behaviour_has_a_stack_with_values(ask, build, compiler):
    build(OVERFLOW, "-fsanitize=undefined", compiler=compiler)
    answer = await ask("diagnose", program="app")
    assert "signed integer overflow" in answer["verdict"] and answer["exit_code"] == 0
    assert [each["name"] for each in answer["frames"]] == ["add", "main"]
    assert values(answer["frames"][0]) == {"a": "2147483647", "b": "1"}


async def test_a_race_shows_both_accesses_and_runs_to_its_end(ask, build):
    build(RACE, "-fsanitize=thread")
    answer = await ask("diagnose", program="app")
    assert answer["verdict"] == (
        "sanitizer: data race: read by main thread in main (app.c:12) "
        "and earlier write by thread T1 in work (app.c:4); global 'total'"
    )
    assert answer["exit_code"] == 66


async def test_pytest_does_not_swallow_an_extensions_report(ask, extension, write):
    extension("-fsanitize=address", "-DITEMS=malloc(8)")
    write("test_ext.py", "import ext\ndef test_read():\n    ext.read_at(2)\n")
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    answer = await ask("diagnose", command=[sys.executable, "-m", "pytest"], env={"LD_PRELOAD": runtime})
    assert "heap-buffer-overflow: read of 4 bytes in pick" in answer["verdict"]
    assert [each["name"] for each in answer["frames"]][:3] == ["pick", "read_at", "test_read"]


async def test_a_passing_tests_undefined_behaviour_is_reported(ask, extension, write):
    extension("-fsanitize=undefined", "-DITEMS=(int *)((char *)calloc(9, 9) + 1)")
    write("test_ext.py", "import ext\ndef test_read():\n    ext.read_at(2)\n")
    answer = await ask("diagnose", command=[sys.executable, "-m", "pytest"])
    assert "misaligned address" in answer["verdict"] and answer["frames"][0]["name"] == "pick"


async def test_a_crash_in_an_extension_has_its_values_and_its_place(ask, agent, extension, write):
    use = line_of(extension("-DITEMS=NULL"), "use")
    write("main.py", "import ext\next.read_at(2)\n")
    top = (await ask("diagnose", program="main.py"))["frames"][0]
    assert (top["name"], top["line"], values(top)["index"]) == ("pick", use, "2")
    await ask.launch(program="main.py")
    assert f"in pick (app.c:{use}), called from <module> (main.py:2)" in await agent.text("continue")
