"""The run of a page in a browser: loading it, acting on it, and what went wrong there."""
