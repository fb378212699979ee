// Greets over HTTP, without net/http, which is slow to build. It writes its port to the file that it is given.
package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
)

var users = map[string]*struct{ name string }{"ann": {"Ann"}}

func handle(connection net.Conn) {
	defer connection.Close()
	defer func() {
		if problem := recover(); problem != nil {
			fmt.Println("panic serving:", problem)
		}
	}()
	line, _ := bufio.NewReader(connection).ReadString('\n')
	name := strings.Fields(line)[1][1:]
	text := "hello " + users[name].name // mark: greet
	fmt.Fprint(connection, "HTTP/1.0 200 OK\r\n\r\n", text)
}

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	os.WriteFile(os.Args[1], []byte(fmt.Sprintln(listener.Addr().(*net.TCPAddr).Port)), 0o600)
	for {
		connection, _ := listener.Accept()
		go handle(connection)
	}
}
