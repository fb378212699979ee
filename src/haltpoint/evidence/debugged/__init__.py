"""Evidence gathered through a debug session, for the languages that have no collector."""

from haltpoint.evidence.debugged.calls import trace_call
from haltpoint.evidence.debugged.diagnosis import diagnose
from haltpoint.evidence.debugged.values import trace_values

__all__ = ["diagnose", "trace_call", "trace_values"]
