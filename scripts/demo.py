"""Sets up `.venv`, then runs `haltpoint diagnose` on examples/report.py.

With `--mcp`, a real MCP client finds the bug in examples/orders.py instead.
"""

import argparse
import sys

from _environment import PYTHON, prepare, run

FOUND_A_FAULT = 1

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcp", action="store_true", help="debug through a real MCP client")
    as_client = parser.parse_args().mcp
    prepare()
    if as_client:
        sys.exit(run(PYTHON, "examples/mcp_client.py"))
    print("$ haltpoint diagnose examples/report.py", flush=True)
    code = run(PYTHON, "-m", "haltpoint", "diagnose", "examples/report.py")
    sys.exit(0 if code == FOUND_A_FAULT else code or "The example's bug was not found.")
