"""Sets up `.venv`, then shows a real MCP client finding the bug in examples/orders.py."""

import sys

from _environment import PYTHON, prepare, run

if __name__ == "__main__":
    prepare()
    sys.exit(run(PYTHON, "examples/mcp_client.py"))
