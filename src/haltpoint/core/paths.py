"""Translating paths between this machine and a remote machine or container."""

from collections.abc import Iterable, Mapping


class PathMap:
    def __init__(self, folders: Mapping[str, str]) -> None:
        """`folders` maps each local folder to its remote one."""
        self._pairs = list(folders.items())

    def there(self, path: str) -> str:
        """The remote path for a local one."""
        return _translate(path, self._pairs)

    def here(self, path: str) -> str:
        """The local path for a remote one."""
        return _translate(path, [(there, here) for here, there in self._pairs])


def _translate(path: str, pairs: Iterable[tuple[str, str]]) -> str:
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
