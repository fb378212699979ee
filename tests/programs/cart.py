class Cart:
    def __init__(self):
        self.discount = 0
        self.items = []


def coupon(alias):
    alias.discount = 50  # mark: coupon


def convert(alias):
    alias["eur"] *= 2  # mark: convert


def main():
    cart = Cart()
    prices = {"eur": 3, "usd": 4}
    total = 0
    for n in range(3):
        cart.items.append(n)
        total += n  # mark: add
        print("n", n)
    coupon(cart)
    convert(prices)  # mark: before
    return total / (cart.discount - 50)  # mark: divide


main()
