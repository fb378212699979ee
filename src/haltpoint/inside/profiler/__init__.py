"""Profiles a Python process from within."""
