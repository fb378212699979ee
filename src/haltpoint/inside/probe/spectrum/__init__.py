"""What `compare` gathers from Python: the statements that each test runs, their values, and experiments."""
