"""Finding Chrome, Chromium or Edge, and the flags to start one with."""

import os
from collections.abc import Iterator
from pathlib import Path

from haltpoint.adapters import finding
from haltpoint.core.errors import AdapterMissing, BadRequest
from haltpoint.core.target import Launch
from haltpoint.process.system import LINUX, find_program

USUAL_PORT = 9222
HOW_TO_GET = "Install Chrome, Chromium or Edge, or pass its executable as runtime."

_WINDOWS_ROOTS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
# For each: its names on PATH, its application on macOS, its file on Windows, and its folder on Linux.
_KINDS = {
    "chrome": (
        ("google-chrome", "google-chrome-stable", "chrome"),
        "Google Chrome",
        "Google/Chrome/Application/chrome.exe",
        "/opt/google/chrome",
    ),
    "chromium": (
        ("chromium", "chromium-browser"),
        "Chromium",
        "Chromium/Application/chrome.exe",
        "/snap/bin",
    ),
    "msedge": (
        ("microsoft-edge", "microsoft-edge-stable", "msedge"),
        "Microsoft Edge",
        "Microsoft/Edge/Application/msedge.exe",
        "/opt/microsoft/msedge",
    ),
}
_PLAYWRIGHT = ("~/.cache/ms-playwright", "~/Library/Caches/ms-playwright", "~/AppData/Local/ms-playwright")
_QUIET = (
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-breakpad",
    "--password-store=basic",  # The system's keyring would ask for a password.
    "--use-mock-keychain",
)


def _installed(kind: str) -> Iterator[Path]:
    names, application, on_windows, folder = _KINDS[kind]
    yield from filter(None, (find_program(name, extra_folders=[Path(folder)]) for name in names))
    inner = f"Applications/{application}.app/Contents/MacOS/{application}"
    places = [Path("/", inner), Path(os.path.expanduser("~"), inner)]
    places += [Path(os.environ[root], on_windows) for root in _WINDOWS_ROOTS if root in os.environ]
    yield from filter(os.path.isfile, places)


def _of_playwright() -> Iterator[Path]:
    for root in filter(None, (os.environ.get("PLAYWRIGHT_BROWSERS_PATH"), *_PLAYWRIGHT)):
        for inner in ("chrome", "chrome.exe", "*.app/Contents/MacOS/*"):
            yield from finding.newest_in(os.path.expanduser(root), f"chromium-*/chrome-*/{inner}")


def find(preferred: str = "") -> Path | None:
    """Any of the browsers: the `preferred` kind if it is there, and Playwright's copy if no other is."""
    kinds = sorted(_KINDS, key=lambda kind: kind != preferred)
    return next((path for kind in kinds for path in _installed(kind)), None) or next(_of_playwright(), None)


def executable(target: Launch) -> Path:
    """The target's `runtime`, which is a path, a program's name or a kind of browser, or else any browser."""
    runtime = target.runtime
    if not runtime:
        found = find("msedge" if target.adapter in ("msedge", "pwa-msedge") else "")
    elif not (found := find_program(str(target.cwd / os.path.expanduser(runtime)), runtime)):
        kind = {"edge": "msedge"}.get(runtime, runtime)
        found = next(_installed(kind), None) if kind in _KINDS else None
    if found is None:
        lack = f"The browser {runtime[:200]} was not found" if runtime else "No browser was found"
        raise AdapterMissing(f"{lack}. {HOW_TO_GET}")
    return found


def flags(target: Launch) -> list[str]:
    """All but the profile's folder and the way in. The target's `args` are the browser's."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Its sandbox refuses to start as root.
    shown = target.adapter_args.get("headless") is False
    if shown and LINUX and not {"DISPLAY", "WAYLAND_DISPLAY"} & target.environment().keys():
        raise BadRequest("There is no display for the window. Pass DISPLAY in env, or leave out headless.")
    return [*_QUIET, *["--headless=new"] * (not shown), *["--no-sandbox"] * is_root, *target.args]
