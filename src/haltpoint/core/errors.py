"""The errors that a caller can get. Each message says what failed, why, and what to do next."""

import difflib
import heapq
from collections.abc import Iterable


class HaltpointError(Exception):
    """A failure with a message for the caller, and a `code` for programs."""

    code = "internal"


class BadRequest(HaltpointError):
    """The caller asked for something that makes no sense."""

    code = "bad_request"


class NoSession(HaltpointError):
    code = "no_session"


class WrongState(HaltpointError):
    code = "wrong_state"


class NotSupported(HaltpointError):
    code = "not_supported"


class AdapterMissing(HaltpointError):
    code = "adapter_missing"


class AdapterFailed(HaltpointError):
    """The debugger could not start, died, or refused a request."""

    code = "adapter_failed"


class Unanswered(HaltpointError):
    """An adapter left a request unanswered."""

    code = "timeout"


class Denied(HaltpointError):
    code = "denied"


class OverLimit(HaltpointError):
    code = "limit"


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """A sentence that names the nearest known word, with a leading space; empty if none is near."""
    matcher = difflib.SequenceMatcher(b=word[:100])

    def rough(other: str) -> float:
        matcher.set_seq1(other)
        return matcher.quick_ratio() if matcher.real_quick_ratio() >= cutoff else 0

    # The exact comparison is up to cubic, so only the likeliest get it.
    nearest = difflib.get_close_matches(word[:100], heapq.nlargest(20, known, rough), n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]}?" if nearest else ""
