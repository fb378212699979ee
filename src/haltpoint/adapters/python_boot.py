"""Getting code of ours into a Python process: at its start, or as it runs."""

import importlib.util
import json
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing
from haltpoint.core.target import Attach, Launch
from haltpoint.dap.types import Body
from haltpoint.inside import commandline
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.process.hooks import Hook
from haltpoint.process.run import run
from haltpoint.process.spawn import Process
from haltpoint.process.system import LINUX, find_program


def pydevd_folder() -> Path:
    package = importlib.util.find_spec("debugpy")
    if package is None or package.origin is None:
        raise AdapterMissing("debugpy is missing from haltpoint's environment. Install haltpoint again.")
    return Path(package.origin).parent / "_vendored" / "pydevd"


async def launch(host: Host, target: Launch, config: Body, pytest_options: Sequence[str] = ()) -> Process:
    """The target's process. `config["host"]` names the module of `inside` that watches it."""
    what = ["-m", target.module] if target.module else [str(target.program)]
    if target.module == "pytest" and target.test:  # Its command line is ours.
        what += ["-q", "-s", "--tb=short", *pytest_options]
    argv = [str(target.runtime), *target.adapter_args.get("pythonArgs", ()), *what, *target.args]
    argv, env = commandline.watched(argv, target.environment(), _write_hook(host, config))
    return await host.start_program(argv, target.cwd, {**env, commandline.FIRST: "1"})


def hook(host: Host, config: Body) -> Hook:
    """What has each Python process under a command watched."""
    return Hook("python", "PYTHONPATH", os.pathsep, _write_hook(host, config)["hook"])


def _write_hook(host: Host, config: Body) -> Body:
    """Writes a `sitecustomize.py` that holds the config. Returns the config, with that file's folder."""
    folder = tempfile.mkdtemp(prefix="python", dir=host.scratch())
    plain: Body = json.loads(json.dumps({**config, "hook": folder}))
    given = f"BOOT, CONFIG = {os.path.join(INSIDE, 'boot.py')!a}, {plain!a}\n"
    source = Path(INSIDE, "sitecustomize.py").read_text(encoding="utf-8")
    Path(folder, "sitecustomize.py").write_text(given + source, encoding="utf-8")
    return plain


def _remote_interpreter(pid: int) -> str:
    """The process's own program, if that may be a Python with `sys.remote_exec`. Never another user's."""
    import psutil

    try:
        process = psutil.Process(pid)
        program = process.exe() if process.username() == psutil.Process().username() else ""
    except psutil.Error:
        return ""
    name = re.fullmatch(r"python(?:3(?:\.(\d+))?)?[tdw]*(?:\.exe)?", Path(program).name.lower())
    return program if name and int(name[1] or 14) >= 14 else ""


async def inject(host: Host, target: Attach, config: Body) -> None:
    """Has the target's process call `attach` in the module that `config["host"]` names."""
    pid, env = target.process_id, target.environment()
    assert pid is not None
    interpreter = _remote_interpreter(pid)
    gdb = find_program("gdb") if LINUX else None
    if LINUX and gdb is None and not interpreter:
        raise AdapterMissing(
            "Reaching a Python process before 3.14 by its id needs gdb. Install it, or start the program "
            "with `python -m debugpy --listen 127.0.0.1:5678` and attach with connect."
        )
    if gdb is not None:
        env |= {"PATH": os.pathsep.join([str(gdb.parent), *os.get_exec_path()]), "DEBUGINFOD_URLS": ""}
    host.progress(f"entering process {pid}")
    script = os.path.join(INSIDE, "inject.py")
    argv = [
        sys.executable,
        script,
        str(pydevd_folder()),
        str(pid),
        config["host"],
        "attach",
        json.dumps(config),
        interpreter,
    ]
    done = await run(argv, env=env, merge=True, may_finish=True)
    if done.code:
        raise AdapterFailed(f"Cannot enter process {pid}: {done.stdout.strip()[-600:]}")
