def pick(items, index)
  items.fetch(index) # mark: crash
end

def main
  pick([], 7)
end

main
