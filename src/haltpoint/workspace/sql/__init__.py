"""The child process that runs one query."""
