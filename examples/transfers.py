"""Moves money between two accounts, both ways at once. It has a bug: it never ends."""

import threading
from dataclasses import dataclass, field

# It makes the unlucky timing happen on every run.
both_started = threading.Barrier(2)


@dataclass
class Account:
    owner: str
    balance: int
    lock: threading.Lock = field(default_factory=threading.Lock)


def transfer(source: Account, target: Account, amount: int) -> None:
    with source.lock:
        both_started.wait()
        with target.lock:
            source.balance -= amount
            target.balance += amount


def main() -> None:
    ada, bob = Account("ada", 100), Account("bob", 50)
    threading.Thread(target=transfer, args=(bob, ada, 5), name="refund").start()
    transfer(ada, bob, 30)


main()
