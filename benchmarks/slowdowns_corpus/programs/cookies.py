"""Reads the cookies of many ordinary requests, and of a few that hold quoted JSON."""

import json

from tornado.httputil import HTTPHeaders, parse_cookie

basket = json.dumps(json.dumps({f"item{number}": "1" for number in range(900)}))
found = 0
for number in range(6_000):
    cookie = f"basket={basket}" if number % 600 == 0 else f"user=u{number}; theme=dark"
    headers = HTTPHeaders.parse(f"Host: shop\r\nAccept: */*\r\nCookie: {cookie}\r\n")
    found += len(parse_cookie(headers["Cookie"]))
print("done", found)
