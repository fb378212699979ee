"""Counts, beside as many waiting threads as its first argument says. With `waking`, half wake often."""

import sys
import threading

never = threading.Event()


def wait(seconds: float | None) -> None:
    while not never.wait(seconds):
        pass


for index in range(int(sys.argv[1])):
    threading.Thread(
        target=wait, args=(0.5 if index % 2 and "waking" in sys.argv else None,), daemon=True
    ).start()
count = 0  # mark: started
while True:
    count += 1
