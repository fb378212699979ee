import os
import sys

if sys.path[:1] == [os.getcwd()]:  # A project's own modules would hide those that we need.
    del sys.path[0]

from haltpoint.cli.entry import main

main()
