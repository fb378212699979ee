"""A loop to step through, with everyday locals. With the argument `child`, a child process runs it."""

import subprocess
import sys


def main() -> None:
    orders = [{"id": number, "quantity": number % 97, "price": 21} for number in range(1000)]
    currency = "EUR"
    total = fee = 0.0
    for order in orders:
        fee = order["quantity"] * order["price"] * 0.02
        total += fee  # mark: stop
        total = round(total, 2)
    print(total, currency)


if __name__ == "__main__":
    if sys.argv[1:] == ["child"]:
        subprocess.run([sys.executable, __file__], check=True)
    else:
        main()
