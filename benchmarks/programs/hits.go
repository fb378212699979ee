package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

func main() {
	hits, _ := strconv.Atoi(os.Args[1])
	total, began := 0.0, time.Now()
	for i := -1; i < hits; i++ {
		half := float64(i) / 2
		total += half // mark: hit
		if i < 0 {
			began = time.Now() // The first hit sets the trace up.
		}
	}
	fmt.Println("ns", time.Since(began).Nanoseconds()/int64(hits), total)
}
