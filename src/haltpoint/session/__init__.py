"""Debug sessions, the same for every adapter."""
