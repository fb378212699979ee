"""Greets over HTTP. It writes its port to the file that it is given."""

import http.server
import pathlib
import sys

USERS = {"ann": "Ann"}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        text = "hello " + USERS[name]  # mark: greet
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
pathlib.Path(sys.argv[1]).write_text(f"{server.server_port}\n", encoding="ascii")
server.serve_forever()
