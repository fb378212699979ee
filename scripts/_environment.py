"""The checkout's own `.venv`, made and kept current with nothing but the standard library."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = CHECKOUT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
_CONSTRAINTS = "constraints.txt"


def prepare(extra: str = "") -> None:
    """Leaves haltpoint installed in `.venv`, editable and with that extra, at the pinned versions."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"haltpoint needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    stamp, wanted = VENV / f"haltpoint-{extra or 'base'}.stamp", _fingerprint()
    if PYTHON.exists() and stamp.exists() and stamp.read_text(encoding="utf-8") == wanted:
        return
    print(f"Setting up {VENV}", file=sys.stderr, flush=True)
    if not _is_usable() and run(sys.executable, "-m", "venv", "--clear", VENV):
        sys.exit("Cannot make a virtual environment. On Debian and Ubuntu, install python3-venv.")
    install = ["install", "--quiet", "--disable-pip-version-check", "--constraint", _CONSTRAINTS]
    if run(PYTHON, "-m", "pip", *install, "--editable", f".[{extra}]" if extra else "."):
        sys.exit(f"Cannot install haltpoint. Fix what pip reports above, or delete {VENV}, and try again.")
    stamp.write_text(wanted, encoding="utf-8")


def run(*argv: str | Path) -> int:
    """The exit code of a command, run in the checkout."""
    with subprocess.Popen(argv, cwd=CHECKOUT) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # The child got the interrupt too, and may have things to clean up.


def _fingerprint() -> str:
    # An editable install holds the checkout's path, so a moved checkout needs another.
    parts = [os.fsencode(CHECKOUT), *((CHECKOUT / n).read_bytes() for n in ("pyproject.toml", _CONSTRAINTS))]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _is_usable() -> bool:
    check = "import pip, sys; sys.exit(sys.version_info < (3, 11))"
    try:
        return subprocess.run([PYTHON, "-c", check], capture_output=True, check=False).returncode == 0
    except OSError:
        return False
