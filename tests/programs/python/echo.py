import os
import sys


def answer(number):
    doubled = number * 2  # mark: answer
    print(doubled, flush=True)


print(os.getpid(), flush=True)
for line in sys.stdin:
    answer(int(line))
