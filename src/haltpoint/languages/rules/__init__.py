"""What the evidence tools ask of a language that they watch through a debugger.

Each class has defaults, which a language's `rules.py` overrides where its runtime differs.
"""
