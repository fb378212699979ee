"""Slowdowns and leaks that released packages had, and programs of ours that show them."""
