"""Sends its input to the port argv[1], and prints the name of each event but output, and each success."""

import contextlib
import json
import os
import socket
import sys
import threading

wire = socket.create_connection(("127.0.0.1", int(sys.argv[1])))


def send() -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 65536):
            wire.sendall(data)


threading.Thread(target=send, daemon=True).start()
with contextlib.suppress(OSError), wire.makefile("rb") as stream:
    while header := stream.readline():
        stream.readline()
        message = json.loads(stream.read(int(header.split(b":")[1])))
        name = message.get("event") or (message["success"] and message["command"])
        if name and name != "output":
            print(name, flush=True)
