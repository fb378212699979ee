package main

import (
	"fmt"
	"os"
	"sync"
)

type Node struct {
	value int
	next  *Node
}

var accounts, journal sync.Mutex

func second(p *Node) int {
	bonus := 7
	return p.next.value + bonus // mark: nil
}

func survive() {
	defer func() { recover() }()
	second(&Node{})
}

func backwards(ready chan bool) {
	journal.Lock()
	ready <- true
	accounts.Lock()
}

func search(low, high int) int {
	tries := 0
	for low < high {
		low = (low + high) / 2
		tries++
	}
	return tries
}

func main() {
	ready := make(chan bool)
	switch os.Args[1] {
	case "nil":
		second(&Node{value: 5})
	case "caught":
		survive()
	case "spin":
		search(3, 4)
	case "input":
		fmt.Scanln()
	case "channel":
		ready <- true
	case "deadlock":
		accounts.Lock()
		go backwards(ready)
		<-ready
		journal.Lock()
	}
}
