"""Why a recording gives no answer."""

from haltpoint.core.errors import BadRequest, HaltpointError


class NotRecorded(HaltpointError):
    """Its message says what."""


class Refusal(HaltpointError):
    """The request or the expression is not one that a recording can answer."""


class Raised(HaltpointError):
    """The expression has an error of its own, as it would have in the program."""


class Damaged(BadRequest):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The recording is damaged: {fault}. Record it again.")
