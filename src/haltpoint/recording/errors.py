"""Why a recording gives no answer."""

from haltpoint.core.errors import BadRequest, HaltpointError


class NotRecorded(HaltpointError):
    """The program had this value, but the recording does not."""


class Damaged(BadRequest):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The recording is damaged: {fault}. Record it again.")
