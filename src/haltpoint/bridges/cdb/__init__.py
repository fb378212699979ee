"""A DAP adapter over Microsoft's console debuggers, cdb and kd. It runs as a process of its own."""
