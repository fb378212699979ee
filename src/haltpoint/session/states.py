"""The states of a session, of a run and of a debugged process, with every transition between them.

A session has one run at a time, and a run has any number of processes. Whether a process is stopped is not
a state of these: it may stop while it is still being configured. `Debuggee.stop` says so.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Generic, TypeVar


class SessionState(Enum):
    OPEN = auto()
    """Its run goes on, or has ended by itself."""
    RESTARTING = auto()
    """Its run is ending, and another will follow."""
    ENDED = auto()
    """The caller has ended its run, and may restart it."""
    CLOSED = auto()


class RunState(Enum):
    STARTING = auto()
    """Building, starting the debugger, or waiting for it to launch or attach."""
    RUNNING = auto()
    ENDING = auto()
    ENDED = auto()


class ProcessState(Enum):
    CONNECTING = auto()
    CONFIGURING = auto()
    """The adapter takes breakpoints, and has yet to answer launch or attach."""
    READY = auto()
    FINISHED = auto()
    """The process has ended, or can no longer be reached."""


_NEXT: Mapping[Enum, set[Enum]] = {
    SessionState.OPEN: {SessionState.RESTARTING, SessionState.ENDED, SessionState.CLOSED},
    SessionState.RESTARTING: {SessionState.OPEN, SessionState.ENDED, SessionState.CLOSED},
    SessionState.ENDED: {SessionState.RESTARTING, SessionState.CLOSED},
    SessionState.CLOSED: set(),
    RunState.STARTING: {RunState.RUNNING, RunState.ENDING},
    RunState.RUNNING: {RunState.ENDING},
    RunState.ENDING: {RunState.ENDED},
    RunState.ENDED: set(),
    ProcessState.CONNECTING: {ProcessState.CONFIGURING, ProcessState.FINISHED},
    ProcessState.CONFIGURING: {ProcessState.READY, ProcessState.FINISHED},
    ProcessState.READY: {ProcessState.FINISHED},
    ProcessState.FINISHED: set(),
}

_State = TypeVar("_State", bound=Enum)


class Lifecycle(Generic[_State]):
    def __init__(self, first: _State) -> None:
        self._state = first
        self._reached = {first}

    def is_in(self, *states: _State) -> bool:
        return self._state in states

    def has_reached(self, state: _State) -> bool:
        return state in self._reached

    def move(self, state: _State) -> bool:
        """Returns False, and stays, if there is no such transition: a concurrent one has come first."""
        if state not in _NEXT[self._state]:
            return False
        self._state = state
        self._reached.add(state)
        return True
