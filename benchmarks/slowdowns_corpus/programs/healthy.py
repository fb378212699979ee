"""Has nothing wrong: its work is spread out, its cache is bounded and its peak is freed."""

import functools
import json
import re
import zlib


@functools.lru_cache(maxsize=64)
def label(number):
    return f"item {number}"


def report(batch):
    rows = [{"id": number, "name": label(number % 100), "batch": batch} for number in range(8_000)]
    text = json.dumps(rows)
    packed = zlib.compress(text.encode(), 7)
    again = json.loads(text)
    words = re.findall(r"[a-z]+", text)
    again.sort(key=lambda row: (row["name"], -row["id"]))
    return len(packed) + len(words)


print("done", sum(report(batch) for batch in range(25)))
