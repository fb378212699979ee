Order = Struct.new(:qty, :price) # mark: entry

$calls = 0

def fee(order)
  rate = order.qty < 4 ? 2 : -2 # mark: rate
  $calls += 1
  order.qty * order.price * rate / 100 # mark: fee
end

def checkout(orders, count)
  total = 0 # mark: start
  i = 0
  while i < count
    f = fee(orders[i]) # mark: call
    total += f # mark: add
    i += 1
  end
  puts "total #{total}" # mark: print
  total # mark: done
end

def main
  orders = Array.new(6) { |n| Order.new(n, 100) }
  checkout(orders, 6) # mark: main
  3
end

exit main
