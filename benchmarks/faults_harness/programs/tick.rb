gate, pace = ARGV
count = 0
$stdout.sync = true
puts "ready"
loop do
  count += 1
  if File.exist?(gate)
    puts "through" # mark: gate
  end
  pace == "flood" ? puts("x" * 4000) : sleep(0.02)
end
