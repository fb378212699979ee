"""The folders that are open to callers, and the check that a path is in one."""

import os
from pathlib import Path

from haltpoint.core.errors import BadRequest, Denied
from haltpoint.core.settings import Settings

MAX_PATH_CHARS = 4096


def roots(settings: Settings) -> list[Path]:
    """The open folders, with links resolved. Empty if none is open."""
    if settings.workspace.roots is not None:
        return list(dict.fromkeys(_real(each) for each in settings.workspace.roots))
    here = _real(".")
    return [] if here == here.parent or _real("~").is_relative_to(here) else [here]


def open_roots(settings: Settings) -> list[Path]:
    """The open folders, of which there must be one."""
    if found := roots(settings):
        return found
    raise Denied(
        "No folder is open. Ask the user to put the project's folder in the setting workspace.roots."
    )


def inside(settings: Settings, written: str) -> Path:
    """The path with links resolved, which must be under a root. It need not exist.

    A relative path starts from the server's folder or, failing that, from the first root that has it.
    """
    folders = open_roots(settings)
    if len(written) > MAX_PATH_CHARS:
        raise BadRequest(f"The path is longer than {MAX_PATH_CHARS:,} characters. Check it.")
    try:
        if b"\0" in os.fsencode(written):
            raise ValueError(written)
        # Merely resolving a share's name makes Windows log in to its host.
        drive = Path(written).drive.lower()
        is_foreign = len(drive) > 2 and all(drive != each.drive.lower() for each in folders)
        bases = [] if is_foreign else [Path(), *folders]
        tried = [_real(os.path.join(base, os.path.expanduser(written))) for base in bases]
    except (ValueError, RecursionError):
        raise BadRequest(f"{written[:200]!r} cannot be a file's path. Check it.") from None
    allowed = [path for path in tried if is_within(path, folders)]
    if not allowed:
        raise Denied(
            f"{written[:200]} leads outside the open folders ({', '.join(map(str, folders))}). "
            "Use a path in one, or ask the user to add its folder to the setting workspace.roots."
        )
    return next(filter(os.path.exists, allowed), allowed[0])


def is_within(path: Path, folders: list[Path]) -> bool:
    """Whether a resolved path is one of the folders, or under one."""
    return any(path.is_relative_to(folder) for folder in folders)


def shown(path: Path) -> str:
    """A path as replies print it, and as `inside` takes it back."""
    here = _real(".")
    return (
        path.relative_to(here).as_posix() if path.is_relative_to(here) and here != here.parent else str(path)
    )


def _real(written: str) -> Path:
    # At a loop of links, realpath gives up and only tidies the rest, which may still hold a link.
    path = os.path.expanduser(written)
    for _ in range(40):
        if (resolved := os.path.realpath(path)) == path:
            return Path(path)
        path = resolved
    raise ValueError(written)
