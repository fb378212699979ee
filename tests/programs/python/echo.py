import os
import sys


def answer(number):
    doubled = number * 2  # mark: answer
    print(doubled, flush=True)


print(*sys.argv[1:2], os.environ.get("WORD"), flush=True)
for line in sys.stdin:
    answer(int(line))
