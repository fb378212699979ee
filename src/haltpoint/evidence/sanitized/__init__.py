"""What sanitizers and Go's race detector have reported of a run, as its findings."""

from haltpoint.evidence.sanitized.merging import add_reports, read_reports

__all__ = ["add_reports", "read_reports"]
