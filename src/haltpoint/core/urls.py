"""The address of a page, as callers write it."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from haltpoint.core.errors import BadRequest

PAGE_SUFFIXES = (".html", ".htm", ".xhtml")


def is_page_file(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in PAGE_SUFFIXES


def page_url(written: str) -> str:
    """A whole http, https or file address. `localhost:5173` stands for one with http."""
    url = written.strip()
    if re.match(r"(localhost|[\d.]+|\[[\w:]+\])(:\d+)?([/?#]|$)|[\w.-]+:\d+([/?#]|$)", url) and url[0] != ".":
        url = f"http://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme == "file" or (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        ):
            return url
    except ValueError:
        pass
    raise BadRequest(
        f"The url {written[:200]} is not the address of a page. "
        "Pass one like http://localhost:5173/, or an .html file as program."
    )
