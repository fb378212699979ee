"""Makes a running Python process load `boot.py` and call one of our functions.

    python inject.py PYDEVD_FOLDER PID MODULE FUNCTION CONFIG

pydevd's injector does the work, through gdb on Linux.
"""

from __future__ import annotations

import importlib
import json
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_CALL = """
import sys
if "threading" not in sys.modules:
    # Importing it from the injected thread would make that one the main thread.
    sys.path.insert(0, {helpers!r})
    try:
        __import__("attach_script").fix_main_thread_id()
    finally:
        sys.path.remove({helpers!r})
boot = {{"__name__": "boot", "__file__": {boot!r}}}
with open({boot!r}, "rb") as source:
    exec(compile(source.read(), {boot!r}, "exec"), boot)
getattr(boot["load"]({module!r}), {function!r})({config!r})
"""


def main(pydevd: str, pid: str, module: str, function: str, config: str) -> None:
    helpers = os.path.join(pydevd, "pydevd_attach_to_process")
    boot = os.path.join(_FOLDER, "boot.py")
    call = _CALL.format(
        helpers=helpers, boot=boot, module=module, function=function, config=json.loads(config)
    )
    # The code passes through a shell and gdb, so it may hold no quotes. Its names stay out of `__main__`.
    code = f"exec(bytes({list(call.encode())}).decode(), dict())".replace(" ", "")
    sys.path[:1] = [helpers, pydevd]
    injector = importlib.import_module("add_code_to_python_process")
    injector.run_python_code(int(pid), code, connect_debugger_tracing=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
