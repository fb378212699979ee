"""Files, commands, databases and HTTP, each within what the settings open."""
