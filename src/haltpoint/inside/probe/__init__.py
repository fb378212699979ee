"""The probe: gathers evidence inside a Python program, without a debugger and without changing it."""
