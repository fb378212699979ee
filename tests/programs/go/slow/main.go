package main

import (
	"bytes"
	"fmt"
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
	for n := 0; n < rounds*1000000; n++ {
		total += mix(n) // mark: compute
	}
	sink += total
}

func fetch(group *sync.WaitGroup) {
	defer group.Done()
	time.Sleep(900 * time.Millisecond) // mark: fetch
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
	case "panic":
		compute(70)
		panic("lost")
	case "own":
		var own bytes.Buffer
		err := pprof.StartCPUProfile(&own)
		compute(70)
		pprof.StopCPUProfile()
		for tries := 0; runtime.NumGoroutine() > 2 && tries < 500; tries++ {
			time.Sleep(10 * time.Millisecond) // Its own profile's writer ends a little later.
		}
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
	case "peak":
		var rows [][]byte
		for n := 0; n < 60; n++ {
			rows = append(rows, make([]byte, 200<<10))
			time.Sleep(10 * time.Millisecond)
		}
		sink = len(rows)
		time.Sleep(300 * time.Millisecond)
	}
}
