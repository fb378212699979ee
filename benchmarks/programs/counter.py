"""A loop to step through whose locals are three numbers, which is the least that a debugger can show."""


def main() -> None:
    total = square = 0
    for number in range(1000):
        square = number * number
        total += square  # mark: stop
        total %= 1009
    print(total)


if __name__ == "__main__":
    main()
