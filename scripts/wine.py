"""Runs the tests on conda-forge's Windows Python, under Wine. Arguments go to pytest.

Needs Linux on x86-64 with wine, micromamba and mingw's gcc. Downloads are kept in HALTPOINT_CI_TOOLS.
"""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("HALTPOINT_CI_TOOLS") or Path.home() / ".cache/haltpoint-ci").resolve() / "wine"
PYTHON = TOOLS / "python"
PACKAGES = PYTHON / "Lib" / "site-packages"
VERSION = "3.11"  # From 3.12 on, the platform module asks WMI in a way that Wine 8 aborts on.
COMPILER = "x86_64-w64-mingw32-gcc"
REPORT = "report.xml"

# Wine 8 lacks this library, which every extension that is written in Rust loads.
RANDOM_BYTES = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, size); }
"""


def run(*command: str | Path, given: str | None = None) -> None:
    if subprocess.run(command, input=given, text=True, check=False).returncode:
        sys.exit(f"This failed: {' '.join(map(str, command))}")


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def install() -> None:
    """The interpreter and the pinned dependencies."""
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp, wanted = PYTHON / "installed", hashlib.sha256(inputs + VERSION.encode()).hexdigest()
    if not stamp.exists() or stamp.read_text(encoding="ascii") != wanted:
        shutil.rmtree(PYTHON, ignore_errors=True)
        run(
            *("micromamba", "create", "--yes", "--quiet", "--platform", "win-64", "--prefix", PYTHON),
            *("--override-channels", "--channel", "conda-forge", f"python={VERSION}"),
        )
        shutil.rmtree(
            PYTHON / "lib", ignore_errors=True
        )  # Laid out for Linux, and Wine would take it for Lib.
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        # pip reads markers as the host's, so it would leave out what only Windows needs.
        pins = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
        only_windows = [pin.partition(";")[0] for pin in pins if "sys_platform == 'win32'" in pin]
        run(
            *(sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"),
            *("--platform", "win_amd64", "--python-version", VERSION, "--only-binary=:all:", "--no-compile"),
            *("--no-warn-conflicts", "--root-user-action", "ignore"),
            *("--target", PACKAGES, "--constraint", ROOT / "constraints.txt"),
            *(*project["dependencies"], *project["optional-dependencies"]["test"], *only_windows, "pip"),
        )
        library = PYTHON / "bcryptprimitives.dll"
        run(COMPILER, "-shared", "-o", library, "-x", "c", "-", "-ladvapi32", given=RANDOM_BYTES)
        stamp.write_text(wanted, encoding="ascii")


def test(prefix: Path, arguments: list[str]) -> int:
    """pytest's exit code. As in `scripts/test.py`, it runs in a virtual environment."""
    environment = {
        # Nothing else is passed on, or the tests would find this system's programs.
        **{name: os.environ[name] for name in ("HOME", "PATH", "USER") if name in os.environ},
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        # No offers to install Mono or Gecko, no desktop entries, and no crash dialog.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        "WINEPATH": ";".join(map(windows_path, (PYTHON, PYTHON / "Library" / "bin"))),
        "LC_ALL": "C.UTF-8",
    }

    def wine(*command: str | Path) -> int:
        # Windows Python cannot start on a Linux file or terminal, so its streams are pipes.
        with subprocess.Popen(
            ["wine", *command],
            cwd=ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            threading.Thread(target=relay, args=(process.stdout,), daemon=True).start()
            return process.wait()

    try:
        python = prefix / "drive_c" / "venv" / "Scripts" / "python.exe"
        steps: list[list[str | Path]] = [
            ["winecfg", "-v", "win10"],
            [PYTHON / "python.exe", "-m", "venv", "--system-site-packages", "--without-pip", "C:\\venv"],
            [python, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation", "."],
        ]
        for step in steps:
            if wine(*step):
                sys.exit(f"This failed under Wine: {' '.join(map(str, step))}")
        options = ["-q", "-rfE", "-n2", "-p", "no:cacheprovider", "--junitxml", f"C:\\{REPORT}"]
        return wine(python, "-m", "pytest", *options, *arguments)
    finally:
        for flag in ("--kill", "--wait"):  # These reach only the server of our own prefix.
            subprocess.run(["wineserver", flag], env=environment, check=False)


def relay(output: IO[bytes]) -> None:
    """Wine's own services hold the pipe open, so its end says nothing."""
    with contextlib.suppress(OSError, ValueError):
        while data := os.read(output.fileno(), 1 << 16):
            sys.stdout.buffer.write(data.replace(b"\r", b""))
            sys.stdout.flush()


def summarise(report: Path) -> None:
    areas: defaultdict[str, Counter[str]] = defaultdict(Counter)
    reasons: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        outcome = "passed"
        if case.find("failure") is not None or case.find("error") is not None:
            outcome = "failed"
        elif (skipped := case.find("skipped")) is not None:
            outcome = "skipped"
            reasons[skipped.get("message", "")] += 1
        name = case.get("classname") or case.get("name", "")
        for area in (name.removeprefix("tests.").partition(".")[0], "~all"):
            areas[area][outcome] += 1
    print(f"\n{'':16}passed  failed skipped")
    for area, counts in sorted(areas.items()):
        print(f"{area.lstrip('~'):14}{counts['passed']:8}{counts['failed']:8}{counts['skipped']:8}")
    print("\nSkipped:")
    for reason, count in reasons.most_common():
        print(f"{count:6}  {reason}")


def main() -> int:
    if absent := [name for name in ("wine", "wineserver", "micromamba", COMPILER) if not shutil.which(name)]:
        sys.exit(f"Not on PATH: {', '.join(absent)}. See docs/contributing.md.")
    install()
    with tempfile.TemporaryDirectory(prefix="prefix-", dir=TOOLS) as prefix:
        code = test(Path(prefix), sys.argv[1:])
        if (report := Path(prefix, "drive_c", REPORT)).exists():
            summarise(report)
    return code


if __name__ == "__main__":
    sys.exit(main())
