"""Serves a session to editors over DAP. `share.py` is the way in."""
