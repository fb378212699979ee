"""Problem matchers, as far as they tell when a background task is ready and whether it failed."""

import re
import warnings
from typing import Any, NamedTuple

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.vscode.project import as_list, table

MAX_PATTERN_CHARS = 1000

# For the matchers that VS Code and common extensions define: patterns for a build's end, and for an error.
_BUILT_IN = {
    r"tsc?(go)?-watch": (r"Watching for file changes", r"\berror TS\d+"),
    r"esbuild.*-watch": (r"build finished", r"\[ERROR\]"),
    r".*webpack.*-watch": (r"(?i)\bcompiled\b.*(success|error|warning)", r"^ERROR in "),
    r"rustc-watch": (r"^\[Finished running", r"^error(\[E\d+\])?:"),
    r"func-.*watch": (r"(?i)job host started|host lock lease acquired|worker process started", None),
}


class Matcher(NamedTuple):
    ends: list[re.Pattern[str]]
    """Empty if nothing tells when the task is ready."""
    errors: list[re.Pattern[str]]


def matcher_for(written: Any) -> Matcher:
    """The patterns of a task's `problemMatcher`, which is a name, an object, or a list of them."""
    matcher = Matcher([], [])
    for each in as_list(written):
        name = str(table(each).get("base") if isinstance(each, dict) else each).lstrip("$")[:100]
        end, error = next((pair for key, pair in _BUILT_IN.items() if re.fullmatch(key, name)), (None, None))
        own = table(table(each).get("background") or table(each).get("watching")).get("endsPattern")
        end = table(own).get("regexp", own) or end
        if end:
            matcher.ends.append(_compile_javascript(str(end)))
        if error:
            matcher.errors.append(re.compile(error))
    return matcher


def _compile_javascript(pattern: str) -> re.Pattern[str]:
    """A JavaScript regular expression, compiled for Python."""
    if len(pattern) > MAX_PATTERN_CHARS:
        raise OverLimit(f"its endsPattern has over {MAX_PATTERN_CHARS:,} characters. Simplify it.")
    ours = re.sub(r"\(\?<(?=\w)", "(?P<", pattern).replace("[^]", r"[\s\S]")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(ours)
    except (re.error, ValueError, RecursionError, OverflowError) as error:
        raise BadRequest(f"cannot read the endsPattern {pattern[:100]}: {error}. Simplify it.") from None
