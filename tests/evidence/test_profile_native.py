"""`profile` on C, C++ and Rust."""

import subprocess

import pytest

from haltpoint.languages.c.profiler.names import short_name
from tests.support import needs
from tests.support.agent import line_of

pytestmark = pytest.mark.anyio

WORK = """#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
static int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }
static int numbers[20000], poller;
static inline void order(void) {
    qsort(numbers, 20000, sizeof(int), compare);  // mark: sort
}
static void *work(void *endless) {
    struct epoll_event event;
    while (endless || clock() < CLOCKS_PER_SEC / 2) {
        order();
        if (epoll_wait(poller, &event, 1, 0)) exit(9);
    }
    return 0;
}
int main(int count, char **words) {
    pthread_t thread;
    struct epoll_event event;
    poller = epoll_create1(0);
    pthread_create(&thread, 0, work, words[1]);
    pthread_join(thread, 0);
    printf("ready: %d\\n", epoll_wait(poller, &event, 1, 100));
    nanosleep(&(struct timespec){0, 500000000}, 0);  // mark: wait
    return 0;
}
"""
HEAP = """#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *kept[100];
int main(int count, char **words) {
    signal(SIGPIPE, SIG_IGN);
    for (int n = 0; n < 60; n++) {
        char *block = malloc(400000);  // mark: allocate
        memset(block, 1, 400000);
        if (*words[1] == 'k') kept[n] = block;
        if (*words[1] == 'f') free(block);
        usleep(10000);
    }
    if (*words[1] == 's') pause();
    return system("test -z \\"$LD_PRELOAD\\"") != 0;
}
"""


@pytest.fixture
def build(tmp_path):
    needs.linux(3, 4)
    needs.program("addr2line")

    def build(source, *flags):
        (tmp_path / "app.c").write_text(source, encoding="utf-8")
        argv = [needs.program("gcc"), *flags, "-pthread", "app.c", "-o", "app"]
        subprocess.run(argv, cwd=tmp_path, check=True)
        return tmp_path / "app"

    return build


@pytest.mark.parametrize("flag", ["-O0", "-O2"])
async def test_computing_and_waiting_have_their_lines(agent, build, tmp_path, flag):
    found = await agent("@profile", program=build(WORK, "-g", flag), cwd=tmp_path)
    hot = {each["line"]: each for each in found["hot"]}
    sort, wait = (hot[line_of(tmp_path / "app.c", mark)] for mark in ("sort", "wait"))
    assert sort["function"] == "order"
    assert (sort.get("waiting") or 0) < 0.5 < wait["waiting"]
    assert found["exit_code"] == 0
    assert "ready: 0" in found["output"]


async def test_a_command_without_debug_information_gives_functions(agent, build, tmp_path):
    build(WORK)
    text = await agent.text("@profile", command="sh -c './app; true'", cwd=tmp_path)
    assert "% order app" in text
    assert "Add -g" in text


async def test_a_running_process_runs_on(agent, build, tmp_path):
    needs.attaching()
    with subprocess.Popen([build(WORK, "-g", "-O2"), "endless"]) as process:
        try:
            found = await agent("@profile", process_id=process.pid, cwd=tmp_path, timeout_ms=1500)
            assert "order" in [each["function"] for each in found["hot"]]
            assert process.poll() is None
            with open(f"/proc/{process.pid}/status", encoding="utf-8") as status:
                assert "TracerPid:\t0\n" in status.read()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("mode", "verdict"),
    [("lose", "leaked"), ("serve", "leaked"), ("keep", "resident size grew"), ("free", "no leak")],
)
async def test_memory_that_is_lost_kept_or_freed(agent, build, tmp_path, mode, verdict):
    program = build(HEAP, "-g")
    if b"/" not in subprocess.check_output(["gcc", "-print-file-name=liblsan.so"]):
        needs.missing("liblsan")
    limit = 1500 if mode == "serve" else 30_000
    found = await agent(
        "@profile", program=program, cwd=tmp_path, args=[mode], what="memory", timeout_ms=limit
    )
    assert verdict in found["verdict"]
    assert found.get("exit_code") == (None if mode == "serve" else 0)
    leaks = [line_of(tmp_path / "app.c", "allocate")] if verdict == "leaked" else []
    assert [each["line"] for each in found.get("hot", [])] == leaks


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("void shop::sort<std::vector<int> >(std::vector<int>&) const", "shop::sort"),
        ("bool std::operator< <char>(std::string const&, char const*)", "std::operator<"),
        ("(anonymous namespace)::Cache::get[abi:cxx11](int) [clone .cold]", "Cache::get"),
        ("operator new(unsigned long)", "operator new"),
        ("_$LT$app..Grid$u20$as$u20$core..fmt..Debug$GT$::fmt::h0123456789abcdef", "Grid::fmt"),
        ("app::run::<u8>::{closure#0}", "app::run::{closure}"),
    ],
)
def test_names_are_short(name, short):
    assert short_name(name) == short
