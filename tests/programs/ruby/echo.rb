def answer(number)
  doubled = number * 2 # mark: answer
  puts doubled
  $stdout.flush
end

def main
  puts "#{ARGV[0]} #{ENV['WORD']}"
  $stdout.flush
  while (line = $stdin.gets)
    answer(line.to_i)
  end
end

main
