"""A child process on Windows, in a Job Object that the system kills when our handle to it closes."""

import _winapi
import asyncio
import ctypes
import errno
import json
import os
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from ctypes import wintypes
from typing import Any

import psutil

from haltpoint.core.waiting import first_of
from haltpoint.process.base import STREAM_LIMIT, Output, Process
from haltpoint.process.commandline import command_line, system_folder
from haltpoint.process.system import which

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_ASSIGN_AND_WAIT = 0x100101  # SYNCHRONIZE, PROCESS_SET_QUOTA and PROCESS_TERMINATE
_COMPLETION_PORT, _EXTENDED_LIMITS = 7, 9
_KILL_ON_CLOSE = 0x2000
_NO_PROCESS_LEFT = 4
_DETACH_SECONDS = 5.0
_KEEPER = os.path.join(os.path.dirname(__file__), "keeper.py")
_FOREVER = wintypes.DWORD(0xFFFFFFFF)

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
for _function in (_kernel.CreateJobObjectW, _kernel.CreateIoCompletionPort, _kernel.OpenProcess):
    _function.restype = wintypes.HANDLE


def _checked(result: int | None) -> wintypes.HANDLE:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return wintypes.HANDLE(result)


async def start(
    argv: Sequence[str], cwd: str | None, env: Mapping[str, str], output: Output, suspended: bool
) -> Process:
    """A running child, in a job of its own."""
    if cwd is not None and not os.path.isdir(cwd):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), cwd)
    # Names have no case here. Without SYSTEMROOT, a program can open no socket.
    pairs = [("SYSTEMROOT", os.path.dirname(system_folder())), *env.items()]
    variables = {name.upper(): (name, value) for name, value in pairs}
    program = _find_executable(argv[0], cwd, variables.get("PATH", ("", ""))[1])
    line = command_line([program, *argv[1:]])
    process = _JobProcess()
    try:
        await process.start(line, cwd, dict(variables.values()), output, suspended)
    except BaseException as error:
        process.abandon_start()
        if isinstance(error, OSError) and error.strerror:
            error.filename, error.strerror = argv[0], error.strerror.replace("%1", "it")
        raise
    return process


def _find_executable(name: str, cwd: str | None, path: str) -> str:
    """The program's whole path. Windows would add only .exe, and look in our folder and on our PATH."""
    if os.path.dirname(name):
        given = os.path.abspath(os.path.join(cwd or "", name))
        found = which(given, "") or (given if os.path.isfile(given) else None)
    else:
        found = which(name, path + os.pathsep + system_folder())
    if found is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    return os.path.abspath(found)


class _Streams(asyncio.subprocess.SubprocessStreamProtocol):
    def __init__(self, on_exit: Callable[[int], None]) -> None:
        super().__init__(STREAM_LIMIT, asyncio.get_running_loop())
        self._on_exit = on_exit

    def connection_made(self, transport: Any) -> None:
        self._child = transport
        super().connection_made(transport)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, None)  # A child may well leave its input unread.

    def process_exited(self) -> None:
        self._on_exit(self._child.get_returncode())
        super().process_exited()


class _Keeper:
    """A running `keeper.py`. It gets copies of the handles, and the `named` ones as its arguments."""

    def __init__(self, mode: str, named: Sequence[int], inherited: Sequence[int] = ()) -> None:
        self.named = named
        us, copies = _winapi.GetCurrentProcess(), dict[int, int]()
        try:
            for handle in {*named, *inherited}:
                copies[handle] = _winapi.DuplicateHandle(
                    us, handle, us, 0, True, _winapi.DUPLICATE_SAME_ACCESS
                )
            # A virtual environment's python.exe is only a launcher.
            python = getattr(sys, "_base_executable", sys.executable)
            self._process = subprocess.Popen(
                [python, "-I", "-S", _KEEPER, mode, *(str(copies[handle]) for handle in named)],
                bufsize=0,
                cwd=system_folder(),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [*copies.values()]}),
                creationflags=subprocess.CREATE_NO_WINDOW,
            )
        finally:
            for copy in copies.values():
                _winapi.CloseHandle(copy)

    def send(self, messages: Sequence[bytes]) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(json.dumps([each.hex() for each in messages]).encode() + b"\n")

    def release(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.returncode = 0  # It may outlive us.

    def kill(self) -> None:
        with self._process:
            self._process.kill()


class _JobProcess(Process):
    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._transport: Any = None
        self._streams = _Streams(self._set_exit_code)
        self._keeper: _Keeper | None = None
        self._may_finish = False
        self._child: wintypes.HANDLE | None = None
        self._job: wintypes.HANDLE | None = _checked(_kernel.CreateJobObjectW(None, None))
        self._port = _checked(_kernel.CreateIoCompletionPort(wintypes.HANDLE(-1), None, None, 1))

    async def start(
        self, line: str, cwd: str | None, env: Mapping[str, str], output: Output, suspended: bool
    ) -> None:
        self._set_limits(_KILL_ON_CLOSE)
        self._configure(_COMPLETION_PORT, struct.pack("PP", 0, self._port.value))
        streams = self._streams
        # The public subprocess_exec would quote the line again, by rules that cmd.exe does not follow.
        self._transport = await self._loop._make_subprocess_transport(  # type: ignore[attr-defined]
            streams,
            line,
            shell=False,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if output == "separate" else subprocess.STDOUT,
            bufsize=0,
            cwd=cwd,
            env=env,
            # Suspended, so that it starts nothing before it is in the job.
            creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
        )
        assert streams.stdin and streams.stdout
        self.pid = self._transport.get_pid()
        self.stdin, self.stdout = streams.stdin, streams.stdout
        self.stderr = streams.stderr or asyncio.StreamReader()
        if not streams.stderr:
            self.stderr.feed_eof()
        self._child = _checked(_kernel.OpenProcess(_ASSIGN_AND_WAIT, False, self.pid))
        _checked(_kernel.AssignProcessToJobObject(self._job, self._child))
        if not suspended:
            psutil.Process(self.pid).resume()
        threading.Thread(target=self._wait_for_empty_job, name="job-watcher", daemon=True).start()

    def abandon_start(self) -> None:
        if self._transport:
            self._transport.close()
        self._close_job()
        _kernel.CloseHandle(self._port)

    def set_detach_requests(self, messages: Sequence[bytes], read_fd: int, write_fd: int) -> None:
        if self._released or not (self._job and self._child):
            return
        others = [handle for handle in self._outputs() if handle != read_fd]
        named = [self._child.value or 0, write_fd, read_fd, *others]
        is_wanted = bool(messages) and -1 not in named
        if self._keeper and not (is_wanted and self._keeper.named == named):
            self._kill_keeper()
        if is_wanted:
            self._keeper = self._keeper or _Keeper("detach", named, [self._job.value or 0])
            self._keeper.send(messages)

    def let_finish(self) -> None:
        self._may_finish = True

    def wake(self) -> None:
        pass

    def descriptors(self) -> tuple[int, int]:
        return self._handle(1), self._handle(0)

    def _handle(self, stream: int) -> int:
        pipe = self._transport.get_pipe_transport(stream)
        return -1 if pipe is None or pipe.is_closing() else int(pipe.get_extra_info("pipe").fileno())

    def _outputs(self) -> list[int]:
        return [handle for handle in map(self._handle, (1, 2)) if handle != -1]

    def _kill_keeper(self) -> None:
        if self._keeper:
            self._keeper.kill()
            self._keeper = None

    def _wait_for_empty_job(self) -> None:
        message, key, detail = wintypes.DWORD(), ctypes.c_void_p(), ctypes.c_void_p()
        while message.value != _NO_PROCESS_LEFT:
            if not _kernel.GetQueuedCompletionStatus(
                self._port, *map(ctypes.byref, (message, key, detail)), _FOREVER
            ):
                break
        _kernel.CloseHandle(self._port)
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._on_job_empty)

    def _on_job_empty(self) -> None:
        self._close_job()
        self._last_exit = self._loop.create_task(self._exited.wait())
        self._last_exit.add_done_callback(lambda _: self._tree_ended.set())

    def _terminate(self) -> None:
        self._kill_keeper()  # It holds stdin open too.
        self.stdin.close()  # The nearest thing to SIGTERM for a program with no window.

    def _detach(self) -> None:
        if self._tree_ended.is_set() or not (self._keeper or self._may_finish):
            self._kill()
            return
        if self._keeper:
            self._keeper.release()
            self._keeper = None
        self.stdin.close()
        self._detaching = self._loop.create_task(first_of(self._exited.wait(), seconds=_DETACH_SECONDS))
        self._detaching.add_done_callback(lambda _: self._kill())

    def _kill(self) -> None:
        if self._job:
            _kernel.TerminateJobObject(self._job, 1)

    def _force_end(self) -> None:
        self._close_job()
        self._set_exit_code(1)
        self._tree_ended.set()

    def _close_streams(self) -> None:
        # The output pipes close themselves at their end, and closing them sooner would lose data.
        self.stdin.close()

    def _release(self) -> None:
        self._kill_keeper()
        if self._job:
            self._set_limits(0)
            _Keeper("drain", self._outputs()).release()
        for pipe in filter(None, map(self._transport.get_pipe_transport, range(3))):
            pipe.close()
        # When these are collected, the transport would kill the child, and Popen would warn of it.
        self._transport._closed = True
        self._transport.get_extra_info("subprocess")._child_created = False

    def _set_limits(self, flags: int) -> None:
        size = 144 if struct.calcsize("P") == 8 else 112
        self._configure(_EXTENDED_LIMITS, struct.pack("16xI", flags).ljust(size, b"\0"))

    def _configure(self, kind: int, data: bytes) -> None:
        _checked(_kernel.SetInformationJobObject(self._job, kind, data, len(data)))

    def _close_job(self) -> None:
        self._kill_keeper()
        for handle in filter(None, (self._job, self._child)):
            _kernel.CloseHandle(handle)
        self._job = self._child = None
