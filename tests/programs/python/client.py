"""Gets some paths from the server whose port is in a file, and prints the answers."""

import contextlib
import http.client
import pathlib
import sys
import time

file = pathlib.Path(sys.argv[1])
# It is written just after the server listens.
while not (file.exists() and file.read_bytes().endswith(b"\n")):
    time.sleep(0.01)
for path in sys.argv[2:]:
    connection = http.client.HTTPConnection("127.0.0.1", int(file.read_bytes()))
    with contextlib.suppress(OSError), contextlib.closing(connection):
        connection.request("GET", f"/{path}")
        print(connection.getresponse().read().decode())
