"""Machine-level debugging: registers, memory, symbols, captures and dumps, on any engine."""
