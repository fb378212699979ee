"""Why a native program has aborted, from what it has just printed."""

import re

_UNCAUGHT = re.compile(
    r"(?:terminate called after throwing an instance of '(.+)'(?:\s+what\(\): +(.*))?"
    r"|terminating (?:due to|with) uncaught exception of type (.+?)(?:: (.*))?)\s*\Z"
)
_REASON = re.compile(
    r"(Assertion [`'].*' failed|Assertion failed: .*|\w+Sanitizer: [\w-]+(?: on (?:unknown )?address \w+)?"
    r"|\*\*\* .* \*\*\*|(?:free|malloc|realloc|munmap_chunk)\(\): .*|double free.*|corrupted .*"
    r"|terminate called.*|pure virtual method called|memory allocation of .* failed)"
)


def uncaught_exception(output: str) -> tuple[str, str] | None:
    """The type and the message of a C++ exception."""
    found = _UNCAUGHT.search(output)
    return (found[1] or found[3], (found[2] or found[4] or "").strip()) if found else None


def reason(output: str) -> str | None:
    """The complaint of an assertion, a sanitizer, the allocator or the runtime."""
    said: list[str] = _REASON.findall(output)
    return said[-1].strip() if said else None
