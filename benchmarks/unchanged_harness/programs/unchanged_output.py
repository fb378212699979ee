"""Once imported, all output goes to a file, since a reply holds only its tail. Also a pytest plugin."""

import os

PATH = os.path.join(os.environ["UNCHANGED_FOLDER"], "output")

_file = os.open(PATH, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
os.dup2(_file, 1)
os.dup2(_file, 2)
os.close(_file)
