"""Fails at the end of a deep stack, or among many waiting threads: `depth N` or `threads N`."""

import sys
import threading

totals = [0]


def descend(left: int) -> float:
    totals[0] += 1
    return descend(left - 1) + 1 if left > 1 else 1 / 0


def wait(arrived: threading.Semaphore) -> None:
    own = {"items": [1, 2, 3]}
    totals[0] += len(own)
    arrived.release()
    threading.Event().wait()


def crowd(count: int) -> float:
    arrived = threading.Semaphore(0)
    for _ in range(count):
        threading.Thread(target=wait, args=(arrived,), daemon=True).start()
        arrived.acquire()
    return 1 / 0


sys.setrecursionlimit(100_000)
(descend if sys.argv[1] == "depth" else crowd)(int(sys.argv[2]))
