"""The format of a recording: writing its file, and reading it back. docs/time-travel.md describes it."""
