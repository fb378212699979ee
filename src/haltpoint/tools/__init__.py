"""The tools that agents call, and the rendering of their replies."""
