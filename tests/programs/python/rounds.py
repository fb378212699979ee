"""Adds a byte to FOLDER/PID on each round, so that its progress can be seen from outside."""

import os
import sys
import time


def fee(n):
    rate = n % 3  # mark: rate
    return n * rate  # mark: fee


def main(pulse):
    total = 0
    items = [1, 2, 3]
    for n in range(400):
        os.write(pulse, b".")
        f = fee(n)  # mark: call
        total += f + items[0]  # mark: add
        time.sleep(0.005)
    print("total", total)  # mark: print


main(os.open(os.path.join(sys.argv[1], str(os.getpid())), os.O_WRONLY | os.O_CREAT))
