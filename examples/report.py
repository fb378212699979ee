"""Prints each region's average order. It has a bug: it crashes on the third region."""

ORDERS = [("north", 120.0), ("south", 80.5), ("north", 42.0), ("West", 310.0), ("south", 19.5)]


def average(region: str) -> float:
    amounts = [amount for name, amount in ORDERS if name == region]
    return sum(amounts) / len(amounts)


for region in dict.fromkeys(name.lower() for name, _ in ORDERS):
    print(f"{region}: {average(region):.2f}")
