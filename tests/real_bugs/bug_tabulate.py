from tabulate import tabulate

overdue = []
print(tabulate(overdue, headers=["invoice", "days"], maxcolwidths=12))
