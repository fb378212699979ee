"""DbgEng's connection strings, which may hold a key or a password."""

import re
from dataclasses import field

from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, OverLimit

MAX_CHARS = 500
_KINDS = {"kernel": ("net", "com", "usb", "usb2", "1394"), "user": ("tcp", "npipe", "spipe", "ssl", "com")}
FORMS = {"kernel": "net:port=PORT,key=KEY, com:port=PORT", "user": "tcp:server=HOST,port=PORT"}
_SECRET = re.compile(r"(?i)\b((?:key|password)=)([^,]+)")


@dataclass(frozen=True)
class Transport:
    """The connection string of a kernel or a process server. `str` gives it with its secrets masked."""

    text: str = field(repr=False)

    @classmethod
    def parse(cls, written: str, kind: str) -> "Transport | None":
        """The checked string; None if it has no `=`, and so is a plain address. `kind` is kernel or user."""
        if "=" not in written:
            return None
        if len(written) > MAX_CHARS:
            raise OverLimit(f"A connection string may have {MAX_CHARS} characters. Shorten it.")
        text = ",".join(part.strip() for part in written.split(","))
        name, _, options = text.partition(":")
        # Refused here, since a later error might quote it, and a misspelt `key=` would not be masked.
        if name.lower() not in _KINDS[kind] or (name.lower() == "net" and not _SECRET.search(options)):
            raise BadRequest(f"Cannot read the connection string. Use {FORMS[kind]} or gdb:host:port.")
        # The debugger splits its own command line, where a space could start an option.
        if not re.fullmatch(r"[\w.,:=@\\/$%\[\]{}!#*+~-]+", text):
            raise BadRequest("A connection string has no space, quote or semicolon. Remove it.")
        return cls(text)

    @property
    def secrets(self) -> list[str]:
        return [found[2] for found in _SECRET.finditer(self.text)]

    def __str__(self) -> str:
        return _SECRET.sub(r"\1***", self.text)
