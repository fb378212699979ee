// Adds a byte to FOLDER/PID on each round, so that its progress can be seen from outside.
package main

import (
	"fmt"
	"os"
	"time"
)

func fee(n int) int {
	rate := n % 3   // mark: rate
	return n * rate // mark: fee
}

func main() {
	pulse, _ := os.Create(fmt.Sprintf("%s/%d", os.Args[1], os.Getpid()))
	total := 0
	items := []int{1, 2, 3}
	for n := 0; n < 400; n++ {
		pulse.WriteString(".")
		f := fee(n)           // mark: call
		total += f + items[0] // mark: add
		time.Sleep(5 * time.Millisecond)
	}
	fmt.Println("total", total) // mark: print
}
