"""Totals a day's orders. It has a bug: no discount should exceed 15%, yet the total is far too low."""

from dataclasses import dataclass

# From this quantity on, this share is taken off.
DISCOUNTS = [("0", "0"), ("10", "0.05"), ("50", "0.10"), ("200", "15")]


@dataclass
class Order:
    id: int
    quantity: int
    price: float


def discount(quantity: int) -> float:
    rates = [float(rate) for start, rate in DISCOUNTS if quantity >= int(start)]
    return rates[-1]


def charge(order: Order) -> float:
    gross = order.quantity * order.price
    rate = discount(order.quantity)
    return round(gross * (1 - rate), 2)


def main() -> None:
    orders = [Order(number, 1 + number * 37 % 203, 4.5 + number % 7) for number in range(1, 1001)]
    total = 0.0
    for order in orders:
        amount = charge(order)
        total += amount
    print(f"{len(orders)} orders, {total:,.2f} in all")


if __name__ == "__main__":
    main()
