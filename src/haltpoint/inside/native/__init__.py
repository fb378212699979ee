"""Code that runs in the Python of gdb or lldb. It is sent as text, so it reaches remote debuggers too."""
