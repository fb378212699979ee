"""Calls, text and containers, for as many passes as the argument says. Nothing is kept."""

import sys
import time


def price(order):
    return sum(count * cents for count, cents in order["lines"])


def one_pass():
    orders = [{"name": f"order {n}", "lines": [(n % 5, 199), (1, n)]} for n in range(2000)]
    totals = {order["name"].upper(): price(order) for order in orders}
    return max(sorted(totals, key=totals.get))


began = time.perf_counter()
for _ in range(int(sys.argv[1])):
    one_pass()
print(f"work={time.perf_counter() - began:.4f}")
if sys.argv[2:]:
    import resource

    print(f"megabytes={resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000}")
