"""The harness behind `unchanged.py` and `tests/unchanged`. It runs on Linux and macOS."""
