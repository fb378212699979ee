import os


def load(name):
    return os.environ[name]


def login():
    first = load("V")
    padded = "x" * 55 + first + "y" * 200
    password = load("V")
    held = {"first": first, "raw": first.encode()}
    print("logging in with", first)  # mark: print
    raise ValueError(f"refused {password} {len(padded) + len(held)}")


login()
