"""A child process on Windows, in a Job Object that the system kills when our handle to it closes."""

import asyncio
import ctypes
import struct
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ctypes import wintypes

import psutil

from haltpoint.process.base import STREAM_LIMIT, Output, Process

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_SET_QUOTA_AND_TERMINATE = 0x101
_COMPLETION_PORT, _EXTENDED_LIMITS = 7, 9
_KILL_ON_CLOSE = 0x2000
_NO_PROCESS_LEFT = 4
_FOREVER = wintypes.DWORD(0xFFFFFFFF)

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
for _maker in (_kernel.CreateJobObjectW, _kernel.CreateIoCompletionPort, _kernel.OpenProcess):
    _maker.restype = wintypes.HANDLE


def _checked(result: int | None) -> wintypes.HANDLE:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return wintypes.HANDLE(result)


async def start(argv: Sequence[str], cwd: str | None, env: Mapping[str, str], output: Output) -> Process:
    """A running child, in a job of its own."""
    process = _InJob()
    try:
        await process.start(argv, cwd, env, output)
    except BaseException:
        process.abandon_start()
        raise
    return process


class _InJob(Process):
    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.SubprocessTransport | None = None
        self._job: wintypes.HANDLE | None = _checked(_kernel.CreateJobObjectW(None, None))
        self._port = _checked(_kernel.CreateIoCompletionPort(wintypes.HANDLE(-1), None, None, 1))

    async def start(
        self, argv: Sequence[str], cwd: str | None, env: Mapping[str, str], output: Output
    ) -> None:
        self._set_limits(_KILL_ON_CLOSE)
        self._configure(_COMPLETION_PORT, struct.pack("PP", 0, self._port.value))
        note_exit = self._note_exit

        class Protocol(asyncio.subprocess.SubprocessStreamProtocol):
            def process_exited(self) -> None:
                note_exit(self._transport.get_returncode())
                super().process_exited()

        # Suspended, so that it starts nothing before it is in the job.
        self._transport, streams = await self._loop.subprocess_exec(
            lambda: Protocol(STREAM_LIMIT, self._loop),
            *argv,
            cwd=cwd,
            env=env,
            stderr=subprocess.PIPE if output == "separate" else subprocess.STDOUT,
            creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
        )
        self.pid = self._transport.get_pid()
        self.stdin, self.stdout = streams.stdin, streams.stdout
        self.stderr = streams.stderr or asyncio.StreamReader()
        if not streams.stderr:
            self.stderr.feed_eof()
        child = _checked(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self.pid))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._job, child))
        finally:
            _kernel.CloseHandle(child)
        psutil.Process(self.pid).resume()
        threading.Thread(target=self._watch, name="job-watcher", daemon=True).start()

    def abandon_start(self) -> None:
        if self._transport:
            self._transport.close()
        self._close_job()
        _kernel.CloseHandle(self._port)

    def set_farewell(self, messages: Sequence[bytes], read_fd: int, write_fd: int) -> None:
        """Nothing outlives the server here to deliver one."""

    def reads_stdin(self, any_thread: bool = False) -> bool:
        return False

    def descriptors(self) -> tuple[int, int]:
        return -1, -1

    def _watch(self) -> None:
        news, key, detail = wintypes.DWORD(), ctypes.c_void_p(), ctypes.c_void_p()
        while news.value != _NO_PROCESS_LEFT:
            if not _kernel.GetQueuedCompletionStatus(
                self._port, *map(ctypes.byref, (news, key, detail)), _FOREVER
            ):
                break
        _kernel.CloseHandle(self._port)
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._job_emptied)

    def _job_emptied(self) -> None:
        self._close_job()
        self._last_exit = self._loop.create_task(self._exited.wait())
        self._last_exit.add_done_callback(lambda _: self._tree_ended.set())

    def _terminate(self) -> None:
        self.stdin.close()  # The nearest thing to SIGTERM for a program with no window.

    def _kill(self) -> None:
        if self._job:
            _kernel.TerminateJobObject(self._job, 1)

    def _give_up(self) -> None:
        self._close_job()
        self._note_exit(1)
        self._tree_ended.set()

    def _close_streams(self) -> None:
        # The output pipes close themselves at their end, and closing them sooner would lose data.
        self.stdin.close()

    def _let_go(self) -> None:
        if self._job:
            self._set_limits(0)
        self.stdin.close()
        for reader in (self.stdout, self.stderr):
            reader.feed_eof()
        for number in (1, 2):
            if self._transport and (pipe := self._transport.get_pipe_transport(number)):
                pipe.get_protocol().data_received = lambda _: None
                pipe.resume_reading()

    def _set_limits(self, flags: int) -> None:
        size = 144 if struct.calcsize("P") == 8 else 112
        self._configure(_EXTENDED_LIMITS, struct.pack("16xI", flags).ljust(size, b"\0"))

    def _configure(self, kind: int, data: bytes) -> None:
        _checked(_kernel.SetInformationJobObject(self._job, kind, data, len(data)))

    def _close_job(self) -> None:
        if self._job:
            _kernel.CloseHandle(self._job)
            self._job = None
