"""Paths as a debugger on another machine, or in a container, knows them."""

from collections.abc import Iterable, Mapping


class PathMap:
    def __init__(self, folders: Mapping[str, str]) -> None:
        """`folders` maps a folder here to its name over there."""
        self._pairs = list(folders.items())

    def there(self, path: str) -> str:
        return _moved(path, self._pairs)

    def here(self, path: str) -> str:
        return _moved(path, [(there, here) for here, there in self._pairs])


def _moved(path: str, pairs: Iterable[tuple[str, str]]) -> str:
    plain = path.replace("\\", "/")
    for old, new in sorted(pairs, key=lambda pair: -len(pair[0])):
        prefix = old.replace("\\", "/").rstrip("/")
        head, rest = plain[: len(prefix)], plain[len(prefix) :]
        same = head.lower() == prefix.lower() if _is_windows(old) else head == prefix
        if same and rest[:1] in ("", "/"):
            separator = "\\" if _is_windows(new) and "/" not in new else "/"
            return new.rstrip("/\\") + rest.replace("/", separator) if rest.strip("/") else new
    return path


def _is_windows(path: str) -> bool:
    return path[1:2] == ":" or path.startswith("\\\\")
