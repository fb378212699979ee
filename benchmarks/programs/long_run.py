import sys


def price(item, count):
    cost = item["price"] * count
    return cost - cost // 10


def main(rounds):
    stock = {"price": 7, "sold": 0}
    total = 0
    limit = 100  # mark: start
    for n in range(rounds):
        total += price(stock, n % 5)
        stock["sold"] += 1
        if n == rounds // 2:
            limit = 50
    return total, limit  # mark: end


main(int(sys.argv[1]))
