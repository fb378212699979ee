"""Getting code of ours into a Python process, through `inside/boot.py`: at its start, or as it runs."""

import importlib.util
import json
import os
import re
import sys
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing
from haltpoint.core.target import Attach, Launch
from haltpoint.dap.types import Body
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


async def launch(host: Host, target: Launch, config: Body) -> Process:
    """The target's process. `config["host"]` names the module of `inside` that runs it."""
    kind, name = ("module", target.module) if target.module else ("script", str(target.program))
    boot = [os.path.join(INSIDE, "boot.py"), json.dumps({**config, "kind": kind}), "--file", name]
    argv = [str(target.runtime), *target.adapter_args.get("pythonArgs", ()), *boot, *target.args]
    return await host.start_program(argv, target.cwd, target.environment())


def hook(host: Host, config: Body) -> Hook:
    """What has each Python process under a command start again through `inside/boot.py`."""
    folder = host.scratch() / "python"
    folder.mkdir()
    given = f"BOOT, CONFIG = {os.path.join(INSIDE, 'boot.py')!a}, {json.dumps(config)!a}\n"
    source = Path(INSIDE, "sitecustomize.py").read_text(encoding="utf-8")
    (folder / "sitecustomize.py").write_text(given + source, encoding="utf-8")
    return Hook("python", "PYTHONPATH", os.pathsep, str(folder))


async def inject(host: Host, target: Attach, config: Body) -> None:
    """Has the target's process call `attach` in the module that `config["host"]` names."""
    pid, env = target.process_id, target.environment()
    if LINUX:
        gdb = find_program("gdb")
        if gdb is None:
            raise AdapterMissing(
                "Reaching a Python process by its id needs gdb. Install it, or start the program with "
                "`python -m debugpy --listen 127.0.0.1:5678` and attach with connect."
            )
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
    ]
    done = await run(argv, env=env, merge=True, may_finish=True)
    if done.code or not re.search(r"^\$\d+ = 0$" if LINUX else "", done.stdout, re.MULTILINE):
        raise AdapterFailed(f"Cannot enter process {pid}: {done.stdout.strip()[-600:]}")
