package main

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
)

func bump(items []int) {
	items[250]++
}

func edit() int {
	long := make([]int, 300)
	texts := []string{"a\nb  0x007"}
	bump(long) // mark: bump
	return len(long) + len(texts)
}

func work(n int) int {
	return n * 2 // mark: work
}

func main() {
	if len(os.Args) > 1 {
		fmt.Println("child") // mark: child
		return
	}
	edit()
	var group sync.WaitGroup
	for n := 0; n < 8; n++ {
		group.Add(1)
		go func(n int) {
			defer group.Done()
			for round := 0; round < 5; round++ {
				work(n)
			}
		}(n)
	}
	group.Wait()
	printed, _ := exec.Command(os.Args[0], "again").Output() // mark: start
	fmt.Printf("%sflags %q\n", printed, os.Getenv("CGO_CFLAGS"))
}
