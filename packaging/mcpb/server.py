"""The bundle's entry point."""

import os
import sys

from haltpoint.cli.main import main

# `uv run` activates the bundle's environment, which must not pass for that of the user's project.
os.environ.pop("VIRTUAL_ENV", None)
own = os.path.dirname(sys.executable)
os.environ["PATH"] = os.pathsep.join([*(each for each in os.get_exec_path() if each != own), own])

sys.argv[1:1] = ["serve"]
main()
