def second(node)
  bonus = 7
  node[:next][:value] + bonus # mark: nil
end

def search(low, high)
  tries = 0
  while low < high
    low = (low + high) / 2
    tries += 1
  end
end

def deadlock(accounts, journal, ready)
  accounts.synchronize do
    Thread.new do
      journal.synchronize do
        ready << true
        accounts.synchronize { 1 }
      end
    end
    ready.pop
    journal.synchronize { 2 }
  end
end

case ARGV[0]
when "nil" then second({ value: 5, next: nil })
when "caught" then (second({}) rescue nil)
when "spin" then search(3, 4)
when "input" then $stdin.gets
when "deadlock" then deadlock(Mutex.new, Mutex.new, Queue.new)
end
