"""Evidence gathered through a debug session, for the languages that have no probe."""

from haltpoint.evidence.debugged.calls import trace_call
from haltpoint.evidence.debugged.diagnosis import describe_stopped, diagnose
from haltpoint.evidence.debugged.values import trace_values

__all__ = ["describe_stopped", "diagnose", "trace_call", "trace_values"]
