import json


def fee(order):
    rate = 0.02 if order["qty"] < 4 else -0.02  # mark: rate

    return order["qty"] * order["price"] * rate  # mark: fee


class Cart:
    def total(self, orders):
        """The sum of the fees."""  # mark: docstring
        total = 0  # mark: start
        for i, order in enumerate(orders):
            f = fee(order)  # mark: call
            total += f  # mark: add
        text = json.dumps({"i": i, "total": total})  # mark: dumps
        return text  # mark: done


def unused():
    return 1  # mark: unused


orders = [{"qty": n, "price": 100} for n in range(6)]
print(Cart().total(orders))  # mark: main
