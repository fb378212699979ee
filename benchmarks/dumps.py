"""What opening a 1 GB core costs the server."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from _report import Report, Row, Unavailable
from _servers import haltpoint

SOURCE = Path(__file__).resolve().parent.parent / "tests" / "programs" / "dumps" / "crash.c"
ADAPTERS = ("lldb-dap", "gdb")


def _make_core(folder: Path) -> Path:
    import resource

    subprocess.run(["cc", "-g", "-pthread", SOURCE, "-o", "crash"], cwd=folder, check=True)
    argv, limit = ["./crash", "big", "1024"], resource.getrlimit(resource.RLIMIT_CORE)[1]
    if Path("/proc/sys/kernel/core_pattern").read_text(encoding="utf-8").strip() == "core" and limit < 0:
        argv = ["sh", "-c", 'ulimit -c unlimited && exec "$@"', "sh", *argv]
    else:
        argv = ["gdb", "-batch", "-nx", "-ex", "run", "-ex", "gcore core", "--args", *argv]
    subprocess.run(argv, cwd=folder, capture_output=True, check=False)
    core = next(folder.glob("core*"), None)
    if core is None or core.stat().st_size < 1 << 30:
        raise Unavailable(f"No 1 GB core could be written in {folder}. Check the free space.")
    return core


def _peak_megabytes(process_id: int) -> float:
    status = Path(f"/proc/{process_id}/status").read_text(encoding="utf-8")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


async def measure(rounds: int) -> Report:
    if sys.platform != "linux" or not all(map(shutil.which, ("cc", *ADAPTERS))):
        raise Unavailable("It needs Linux with cc, lldb-dap and gdb. Run .ci/install-debuggers.")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        core = str(_make_core(Path(folder)))
        for adapter in ADAPTERS:
            async with haltpoint() as server:
                await server.call("debug", action="sessions")
                before, times = server.process.memory_info().rss / 1e6, []
                for _ in range(rounds):
                    reply = await server.call("debug", action="attach", dump=core, adapter=adapter)
                    times.append(reply.showing("SIGSEGV", "amount=42").ms)
                    await server.call("debug", action="disconnect")
                added = _peak_megabytes(server.process.pid) - before
            rows.append(Row(f"Added to the server by a 1 GB core, {adapter}", "MB", added, at_most=50))
            rows.append(Row(f"Opening it, {adapter}", "ms", median(times)))
    return Report("Baseline", rows, ["Memory is the server's own peak, without the debugger's process."])
