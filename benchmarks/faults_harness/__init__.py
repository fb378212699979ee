"""The harness behind `faults.py`, `load.py` and `tests/faults`. It runs on Linux."""
