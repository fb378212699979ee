"""Whole questions answered in one run: why it failed, what a value did, what a call did."""
