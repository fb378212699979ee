"""Starts watching a Python process, and then loads the project's own file of this name.

A copy of this is first on PYTHONPATH, with BOOT and CONFIG set before it. Any version of Python may read it.
The interpreter goes on to run the program in its own way, so no frame of ours lies under the program's.
"""

import os
import sys

_given = globals()
_folder = os.path.normcase(os.path.dirname(os.path.abspath(__file__)))
sys.path[:] = [each for each in sys.path if os.path.normcase(each) != _folder]
sys.path_importer_cache.pop(_given["CONFIG"]["hook"], None)
_this = sys.modules.pop("sitecustomize")
if sys.version_info >= (3, 9):  # noqa: UP036
    _modules_at_start = set(sys.modules)
    _boot = {"__name__": "boot", "__file__": _given["BOOT"]}
    _loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("boot", _given["BOOT"])
    exec(_loader.get_code("boot"), _boot)
    _boot["load"]("starting").start(_given["CONFIG"], _modules_at_start)
elif os.environ.get("_HALTPOINT_FIRST"):
    sys.stderr.write("haltpoint needs Python 3.9 or newer. Pass another interpreter as runtime.\n")
    sys.stderr.flush()
    os._exit(1)
elif os.environ.get("_HALTPOINT_SCRIPT"):
    _words = [os.environ.pop("_HALTPOINT_SCRIPT")]
    os.execv(sys.executable, [sys.executable] + _words + sys.argv[1:])  # noqa: RUF005
__import__("sitecustomize")  # `site` takes its absence quietly.
