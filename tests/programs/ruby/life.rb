def fact(n)
  if n < 2
    return 1
  end
  n * fact(n - 1)
end

def sum(count)
  total = 0
  count.times do |i|
    total += i % 3 # mark: long
  end
  total
end

fact(4)
sum(300_000)
