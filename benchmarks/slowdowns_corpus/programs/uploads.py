"""Parses many ordinary forms, and one with padding after its last boundary."""

import logging
import os

from python_multipart import MultipartParser

logging.basicConfig(filename=os.devnull)
FORM = b'--edge\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--edge--'
parts = []
for body in [FORM] * 300 + [FORM + b"\r\n" + b" " * 120_000]:
    parser = MultipartParser("edge", {"on_part_end": lambda: parts.append(1)})
    parser.write(body)
    parser.finalize()
print("done", len(parts))
