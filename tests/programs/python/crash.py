def pick(items, index):
    return items[index]  # mark: crash


pick([], 7)
