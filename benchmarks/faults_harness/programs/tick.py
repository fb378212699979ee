"""Ticks for ever, and goes through a gate on each tick once the file argv[1] exists."""

import os
import sys
import time

gate, pace = sys.argv[1:]
count = 0
print("ready", flush=True)
while pace != "brief" or count < 300:
    count += 1
    if os.path.exists(gate):
        print("through", flush=True)  # mark: gate
    if pace == "flood":
        print("x" * 4000)
    elif pace == "steady":
        time.sleep(0.02)
