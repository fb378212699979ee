import asyncio
import contextlib
import os
import signal
import sys

import psutil
import pytest

from haltpoint.core.errors import BadRequest
from haltpoint.process.run import run
from haltpoint.process.spawn import guard_starting, spawn

pytestmark = pytest.mark.anyio
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a subreaper")

SLEEP = "import time; time.sleep(60)"


def python(code):
    return [sys.executable, "-S", "-u", "-c", code]


@contextlib.asynccontextmanager
async def running(code, **options):
    process = await spawn(python(code), **options)
    try:
        async with asyncio.timeout(30):
            yield process
    finally:
        await process.end()


async def test_child_gets_its_arguments_folder_and_only_the_given_environment(tmp_path, monkeypatch):
    folder = tmp_path / "мой проект"
    folder.mkdir()
    env = {**os.environ, "GIVEN": "é x"}
    monkeypatch.setenv("WITHHELD", "1")
    code = "import os, sys; print(ascii([sys.argv[1:], os.getcwd(), *map(os.getenv, ('GIVEN', 'WITHHELD'))]))"

    finished = await run([*python(code), "a b", "", "$HOME"], cwd=folder, env=env)

    assert finished.stdout.strip() == ascii([["a b", "", "$HOME"], str(folder.resolve()), "é x", None])


@pytest.mark.parametrize(("merge", "expected"), [(False, ("out", "err")), (True, ("outerr", ""))])
async def test_run_returns_the_exit_code_and_output(merge, expected):
    finished = await run(
        python("import os; os.write(1, b'out'); os.write(2, b'err'); os._exit(3)"), merge=merge
    )

    assert (finished.code, finished.stdout, finished.stderr) == (3, *expected)


async def test_run_keeps_the_head_and_tail_of_long_output():
    code = "import sys; sys.stdout.write('head' + 'x' * 3_000_000 + 'tail')"

    finished = await run(python(code), max_bytes=10)

    assert finished.stdout == "headx\n[2999998 bytes left out]\nxtail"


async def test_run_announces_lines_and_escapes_undecodable_bytes():
    lines = []

    await run(python(r"import os; os.write(1, b'caf\xc3\xa9\r\n\xff\n\nlast')"), on_line=lines.append)

    assert lines == ["café", r"\xff", "", "last"]


async def test_run_ends_a_descendant_that_holds_the_output_open():
    code = f"import os, subprocess; print(subprocess.Popen({python('import time; time.sleep(600)')!r}).pid)"

    async with asyncio.timeout(30):
        finished = await run(python(code))

    assert finished.code == 0
    assert not psutil.pid_exists(int(finished.stdout))


async def test_cancelling_run_ends_the_command():
    lines = asyncio.Queue()
    task = asyncio.create_task(
        run(python(f"import os; print(os.getpid()); {SLEEP}"), on_line=lines.put_nowait)
    )
    pid = int(await lines.get())

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert not psutil.pid_exists(pid)


async def test_failure_to_start_names_the_culprit(tmp_path):
    missing, plain = tmp_path / "missing", tmp_path / "plain"
    plain.touch()
    for argv, cwd, kind, culprit in [
        ([missing], None, FileNotFoundError, missing),
        (python(""), missing, FileNotFoundError, missing),
        ([plain], None, OSError if sys.platform == "win32" else PermissionError, plain),
    ]:
        with pytest.raises(kind) as caught:
            await spawn(argv, cwd=cwd)
        assert caught.value.filename == str(culprit)


@pytest.mark.parametrize(
    ("argument", "env", "message"),
    [
        ("a\0b", {}, "Argument 1 holds a NUL"),
        ("", {"A": "\0"}, "'A' holds a NUL"),
        ("", {"A=B": ""}, "without '='"),
    ],
)
async def test_what_the_system_cannot_pass_is_a_bad_request(argument, env, message):
    with pytest.raises(BadRequest, match=message):
        await spawn([sys.executable, argument], env=env)


async def test_output_stays_readable_after_the_end():
    async with running(f"import sys; print(input()); print('ready', file=sys.stderr); {SLEEP}") as process:
        process.stdin.write(b"last words\n")
        await process.stderr.readline()

        await process.end()

        assert (await process.stdout.read()).strip() == b"last words"


@posix_only
async def test_terminal_output_is_a_tty_that_passes_bytes_unchanged():
    code = "import os; print(*map(os.isatty, range(3))); os.write(2, b'err\\n')"
    async with running(code, output="terminal") as process:
        assert await process.stdout.read() == b"False True True\nerr\n"


@posix_only
@pytest.mark.parametrize(
    ("handler", "grace", "code"), [("lambda *_: os._exit(7)", 20, 7), ("signal.SIG_IGN", 0.05, -9)]
)
async def test_end_asks_first_and_kills_after_the_grace(handler, grace, code):
    async with running(f"import os, signal; signal.signal(15, {handler}); print(); {SLEEP}") as process:
        await process.stdout.readline()

        await process.end(grace)

        assert await process.wait() == code


async def test_released_child_outlives_end_and_may_go_on_writing(tmp_path):
    done = tmp_path / "done"
    code = f"import sys; sys.stdin.read(); print('x' * 3_000_000); open({str(done)!r}, 'w').close()"
    async with running(code) as process:
        await process.release()
        await process.end()

        assert await process.wait() == 0
        await process.wait_tree()
    assert done.exists()


@posix_only
async def test_child_ends_if_its_guard_is_killed():
    async with running(f"import os; print(os.getppid()); {SLEEP}") as process:
        os.kill(int(await process.stdout.readline()), signal.SIGKILL)

        assert await process.stdout.read() == b""
        assert await process.wait() == -signal.SIGKILL


@linux_only
async def test_waiting_for_input_is_told_from_other_waits():
    async with running("import os; input(); print(); os.read(os.pipe()[0], 1)") as process:
        while not process.reads_stdin():  # Nothing announces that a process has blocked.
            await asyncio.sleep(0.005)

        process.stdin.write(b"\n")
        await process.stdout.readline()
        while psutil.Process(process.pid).status() != psutil.STATUS_SLEEPING:
            await asyncio.sleep(0.005)

        assert not process.reads_stdin(any_thread=True)


@linux_only
async def test_ended_children_leave_no_descriptors_or_zombies():
    me = psutil.Process()
    before = me.num_fds(), me.children()

    async with running(SLEEP) as process:
        process.set_detach_requests([b"bye"], *process.descriptors())
        process.stdin.write(bytes(1_000_000))
    with pytest.raises(FileNotFoundError):
        await spawn(["/no/such/program"])

    assert me.num_fds() <= before[0]
    assert set(me.children()) <= set(before[1])


async def test_guard_that_started_early_serves_the_next_child_or_is_ended():
    before = set(psutil.Process().children())
    with guard_starting():
        pass
    assert set(psutil.Process().children()) <= before
    with guard_starting():
        child = await spawn([sys.executable, "-c", "raise SystemExit(len(input()))"])
    try:
        child.stdin.write(b"abc\n")
        assert await child.wait() == 3
    finally:
        await child.end()
