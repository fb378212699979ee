import sys


def fee(order):
    rate = 2 if order["qty"] < 4 else -2  # mark: rate
    return order["qty"] * order["price"] * rate // 100  # mark: fee


def checkout(orders):
    total = 0  # mark: start
    for i in range(len(orders)):
        f = fee(orders[i])  # mark: call
        total += f  # mark: add
    print("total", total)  # mark: print
    return total  # mark: done


orders = [{"qty": n, "price": 100} for n in range(6)]
checkout(orders)  # mark: main
sys.exit(3)
