"""Serves a recording of a Python program over DAP. It runs nothing from the recording."""
