"""A VS Code project's launch.json and tasks.json, turned into Targets."""
