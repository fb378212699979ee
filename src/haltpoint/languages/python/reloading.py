"""Notices that an edited module is about to run."""

import os
from collections.abc import Collection
from pathlib import Path

from haltpoint.core.locations import Location

# It is evaluated in every module as that begins, so it uses no name that one could have defined by then.
_IS_EDITED = (
    "(lambda file: file.__class__ is ''.__class__ and file.endswith({names!r}) and (lambda path: "
    "path.isfile(file) and [1 for each, version in {files!r} if each == path.realpath(file) "
    "and path.os.stat(file).st_mtime_ns != version])(__import__('os').path))"
    "((lambda: 0).__globals__.get('__file__'))"
)


def trap(versions: Collection[tuple[Path, int]]) -> Location:
    files = sorted({(os.path.realpath(file), version) for file, version in versions})
    names = tuple(sorted({file.name for file, _ in versions}))
    return Location(function="<module>", condition=_IS_EDITED.format(names=names, files=files))
