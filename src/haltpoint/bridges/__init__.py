"""Debug adapters of our own. Each runs as a process."""
