"""Starts a Python process under a command again, through `boot.py`, and then loads the project's own file.

A copy of this is first on PYTHONPATH, with BOOT and CONFIG set before it. Any version of Python may read it.
"""

import os
import sys

_given = globals()
_folder = os.path.normcase(os.path.dirname(os.path.abspath(__file__)))
sys.path[:] = [each for each in sys.path if os.path.normcase(each) != _folder]
if sys.version_info >= (3, 9):  # noqa: UP036
    _boot = {"__name__": "boot", "__file__": _given["BOOT"]}
    with open(_given["BOOT"], "rb") as _file:
        exec(compile(_file.read(), _given["BOOT"], "exec"), _boot)
    _boot["load"]("relaunch").enter(_given["CONFIG"])
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")  # `site` takes its absence quietly.
