import os
import platform
import signal
import subprocess
import sys

import pytest

from haltpoint.process.breakpoint_removal import remove_breakpoints

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="breakpoints are mended on x86 Linux"
)

MAPPER = """
import mmap, sys
with open(sys.argv[1], "rb") as file:
    code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
print(flush=True)
input()
print(code[1], code[4097], code[4098])
"""


def test_breakpoints_go_and_the_programs_own_patches_stay(tmp_path):
    code = tmp_path / "code"
    code.write_bytes(b"\1" * 8192)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", MAPPER, code], **pipes) as program:
        try:
            program.stdout.readline()
            with open(f"/proc/{program.pid}/maps", encoding="utf-8") as maps:
                start = next(int(line.partition("-")[0], 16) for line in maps if str(code) in line)
            with open(f"/proc/{program.pid}/mem", "r+b") as memory:
                os.pwrite(memory.fileno(), b"\xcc", start + 1)
                os.pwrite(memory.fileno(), b"\xcc\7", start + 4097)
            program.send_signal(signal.SIGSTOP)

            remove_breakpoints(program.pid)

            assert program.communicate(b"\n", timeout=60)[0].split() == [b"1", b"204", b"7"]
        finally:
            program.kill()
