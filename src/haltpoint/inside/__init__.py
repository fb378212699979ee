"""Code that runs inside another program: standard library only, relative imports, Python 3.9 or newer."""
