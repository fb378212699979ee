# Greets over HTTP. It writes its port to the file that it is given.
require "socket"

USERS = { "ann" => { name: "Ann" } }

def handle(connection)
  name = connection.readpartial(4096).split[1][1..]
  text = "hello " + USERS[name][:name] # mark: greet
  connection.write("HTTP/1.0 200 OK\r\n\r\n", text)
rescue => error
  warn error.message
ensure
  connection.close
end

server = TCPServer.new("127.0.0.1", 0)
File.write(ARGV[0], "#{server.addr[1]}\n")
loop { handle(server.accept) }
