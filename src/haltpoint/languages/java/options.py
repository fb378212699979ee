"""What tells a JVM what to run, as `adapter_args` holds it."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.target import Target
from haltpoint.process.system import split_arguments

_FROM_THE_BUILD = frozenset({"$Auto", "$Runtime", "$Test"})
"""VS Code's words for the paths that the project's build gives."""


@dataclass(frozen=True)
class Options:
    main_class: str = ""
    """With `MODULE/` before it, if it is in a named module. That alone means the module's main class."""
    jar: str = ""
    class_paths: tuple[str, ...] = ()
    module_paths: tuple[str, ...] = ()
    vm_args: tuple[str, ...] = ()
    names_its_paths: bool = False
    """The caller has given all of the paths, so that no build is to add any."""

    @classmethod
    def of(cls, target: Target) -> "Options":
        """Raises BadRequest for a value of the wrong kind."""
        given = target.adapter_args
        for key in ("mainClass", "jar"):
            if not isinstance(given.get(key) or "", str):
                raise BadRequest(f"adapter_args.{key} is not a string. Pass one name.")
        written = [*_texts(target, "classPaths"), *_texts(target, "modulePaths")]
        if excluded := next((each for each in written if each.startswith("!")), None):
            raise NotSupported(f"A path cannot be excluded, as by {excluded[:100]}. List those to use.")
        line = given.get("vmArgs")
        return cls(
            main_class=given.get("mainClass") or "",
            jar=str(target.cwd / given["jar"]) if given.get("jar") else "",
            class_paths=paths(target, "classPaths"),
            module_paths=paths(target, "modulePaths"),
            vm_args=tuple(split_arguments(line) if isinstance(line, str) else _texts(target, "vmArgs")),
            names_its_paths=bool(written) and _FROM_THE_BUILD.isdisjoint(written),
        )

    def running(self, main_class: str, *class_paths: Path | str) -> "Options":
        """These options for a class, with further paths before the caller's."""
        joined = (*map(str, class_paths), *self.class_paths)
        return dataclasses.replace(self, main_class=main_class, class_paths=joined)

    def as_adapter_args(self) -> dict[str, Any]:
        return {
            **({"jar": self.jar} if self.jar else {"mainClass": self.main_class}),
            "classPaths": list(self.class_paths),
            "modulePaths": list(self.module_paths),
            "vmArgs": list(self.vm_args),
        }


def paths(target: Target, key: str) -> tuple[str, ...]:
    """The paths under a key of `adapter_args`, made absolute. An item may hold several, as -cp does."""
    items = (item for each in _texts(target, key) for item in each.split(os.pathsep))
    return tuple(str(target.cwd / os.path.expanduser(each)) for each in items if each not in _FROM_THE_BUILD)


def _texts(target: Target, key: str) -> list[str]:
    value = target.adapter_args.get(key) or []
    items = [value] if isinstance(value, str) else value
    if not (isinstance(items, list | tuple) and all(isinstance(each, str) for each in items)):
        raise BadRequest(f"adapter_args.{key} is not a list of strings. Pass one.")
    return list(items)
