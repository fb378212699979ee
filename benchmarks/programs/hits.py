"""`hits.py PASSES CALLS [memory|FILE]`: passes one line many times, works elsewhere, and times both."""

import sys
import time


def fee(number):
    return number * 37 % 101 + 0.5


def passes(count):
    total = 0.0
    for number in range(count):
        amount = fee(number)
        total += amount  # mark: hit
    return total


def elsewhere(count):
    totals = {}
    for number in range(count):
        totals[number % 100] = totals.get(number % 100, 0) + fee(number)
    return totals


def main():
    began = time.perf_counter()
    passes(int(sys.argv[1]))
    between = time.perf_counter()
    elsewhere(int(sys.argv[2]))
    figures = f"passes={between - began:.6f} elsewhere={time.perf_counter() - between:.6f}"
    print(figures)
    if sys.argv[3:] == ["memory"]:
        import psutil

        print(f"megabytes={psutil.Process().memory_info().rss / 1e6:.3f}")
    elif sys.argv[3:]:
        with open(sys.argv[3], "w", encoding="utf-8") as file:
            print(figures, file=file)


main()
