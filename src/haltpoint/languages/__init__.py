"""One package for each language: its source, its builds, its runtime and its debuggers."""
