package main

import (
	"bytes"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var cache [][]byte
var sink int

func mix(n int) int {
	return n * n % (n%7 + 3) % (n%5 + 2) // mark: inlined
}

func compute(rounds int) {
	total := 0
	for n := range rounds * 1000000 {
		total += mix(n) // mark: compute
	}
	sink += total
}

func fetch(group *sync.WaitGroup) {
	defer group.Done()
	time.Sleep(600 * time.Millisecond) // mark: fetch
}

func leak() {
	cache = append(cache, make([]byte, 100<<10)) // mark: keep
	never := make(chan int)
	go func() { never <- 1 }() // mark: start
}

func main() {
	go func() {
		for {
			time.Sleep(time.Hour) // mark: idle
		}
	}()
	switch os.Args[1] {
	case "compute":
		compute(100)
	case "fatal":
		compute(30)
		log.Fatal("goroutines: ", runtime.NumGoroutine())
	case "panic":
		compute(30)
		panic("lost")
	case "own":
		var own bytes.Buffer
		err := pprof.StartCPUProfile(&own)
		compute(30)
		pprof.StopCPUProfile()
		fmt.Println("own profile:", err, own.Len() > 0, "goroutines:", runtime.NumGoroutine(), os.Getenv("_HALTPOINT_GO") == "")
	case "wait":
		var group sync.WaitGroup
		group.Add(2)
		go fetch(&group)
		go fetch(&group)
		group.Wait()
	case "leak":
		for {
			leak()
			time.Sleep(10 * time.Millisecond)
		}
	case "peak", "local":
		var rows [][]byte
		for range 60 {
			rows = append(rows, make([]byte, 200<<10))
			time.Sleep(10 * time.Millisecond)
		}
		sink = len(rows)
		if os.Args[1] == "peak" {
			time.Sleep(300 * time.Millisecond)
		}
	case "serve":
		http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(300 * time.Millisecond)
		})
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], nil))
	}
}
