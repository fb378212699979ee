function pick(items, index) {
  return items[index]; // mark: crash
}

pick(null, 7);
