"""Reads source files with tree-sitter. What differs between languages is in each one's `Grammar`.

A file may be broken, full of macros or in an unknown language. A wrong guess about it costs a value or a
fold, and never changes what the program does.
"""
