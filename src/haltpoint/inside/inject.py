"""Makes a running Python process load `boot.py` and call one of our functions.

    python inject.py PYDEVD_FOLDER PID MODULE FUNCTION CONFIG

pydevd's injector does the work, through gdb on Linux. If the function raises, the exit code is 1, and the
last line printed is the error.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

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
try:
    getattr(boot["load"]({module!r}), {function!r})({config!r})
except Exception as error:
    # The injector would print it in the program's output, and report success.
    with open({report!r}, "w", encoding="utf-8") as file:
        file.write(str(error) or repr(error))
"""


def main(pydevd: str, pid: str, module: str, function: str, config: str) -> None:
    helpers = os.path.join(pydevd, "pydevd_attach_to_process")
    sys.path[:1] = [helpers, pydevd]
    injector = importlib.import_module("add_code_to_python_process")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "error")
        paths = {"helpers": helpers, "boot": os.path.join(_FOLDER, "boot.py"), "report": str(report)}
        call = _CALL.format(module=module, function=function, config=json.loads(config), **paths)
        # The code passes through a shell and gdb, so it may hold no quotes. Its names stay out of `__main__`.
        code = f"exec(bytes({list(call.encode())}).decode(), dict())".replace(" ", "")
        injector.run_python_code(int(pid), code, connect_debugger_tracing=True)
        if report.exists():
            print(report.read_text(encoding="utf-8"))
            sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
