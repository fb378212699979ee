"""Words every "never", "always" and "unchanged", no more strongly than the watching allows."""

from collections.abc import Iterable
from enum import Enum

from haltpoint.core.blind_spots import BlindSpot, Unseen


class Claim(Enum):
    """Each has its words for a run that was seen whole, and for one that was not."""

    NOT_RUN = "the line never ran", "the line was not seen to run"
    NOT_RUN_SINCE = "the line did not run after this was set", "the line was not seen to run"
    NOT_CALLED = "{} was never called", "{} was not seen to be called"
    NONE_CALLED = "no function of that name was called", "no function of that name was seen to be called"
    NONE_CALLED_SINCE = "it was not called after this was set", "it was not seen to be called"
    NOT_LOADED = "the program never loaded this file", "the file was not seen to load"
    NONE_LOADED = "no function of that name was loaded", "no function of that name was seen to load"
    NOT_ACCESSED = "the value was never accessed that way", "the value was not seen to be accessed that way"
    NOT_BOUND = "it never bound", "it did not bind in what was watched"
    NOT_TRUE = "it was never reached with its condition true", "its condition was not seen to be true"
    ALL_FALSE = "its condition was false on all {} passes", "its condition was false on the {} passes seen"
    NOT_GOT_TO = "{} ran {} without getting to this line", "{} was seen to run {}, but not to get here"
    NOT_REACHED = "never reached, as {}", "{}"
    NO_SUCH_CALL = "{} had {}, so there is no {}", "{} had {} as far as seen, and no {}"
    COUNT = "{}", "{} seen"
    HELD = "expect always held", "expect held on those"
    ALWAYS = "always {}", "{} on every hit seen"
    NO_FAILURE = "no exception or crash", "no exception or crash was seen"
    NO_FAILURE_IN = ("no exception was seen in the {} processes that were watched",) * 2
    NONE_WATCHED = ("nothing was watched, as no {} process was seen",) * 2
    NO_TEST = "no test ran", "no test was seen to run"


ALIKE = "alike as far as shown"
"""Values are told apart by their texts, and a text that is cut may hide a difference."""
UNCHANGED = "unchanged while sampled"


def is_cut(text: str) -> bool:
    return "…" in text or "..." in text


class Claims:
    """What may be said of a run with those blind spots."""

    def __init__(self, spots: Iterable[BlindSpot | Unseen] = ()) -> None:
        self.spots = [Unseen(each.kind, each.text) for each in spots]

    def say(self, claim: Claim, *parts: object) -> str:
        return str(claim.value[bool(self.spots)]).format(*parts)

    def qualified(self, statement: str) -> str:
        """A statement that something was not seen, with the first reason why it may have happened anyway."""
        return f"{statement} ({self.spots[0].text})" if self.spots else statement

    def always(self, value: str) -> str:
        return f"{ALIKE}: {value}" if is_cut(value) else self.say(Claim.ALWAYS, value)
