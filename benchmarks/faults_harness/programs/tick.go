package main

import (
	"os"
	"strings"
	"time"
)

func main() {
	line := strings.Repeat("x", 4000) + "\n"
	os.Stdout.WriteString("ready\n")
	for count := 0; ; count++ {
		if _, err := os.Stat(os.Args[1]); err == nil {
			os.Stdout.WriteString("through\n") // mark: gate
		}
		if os.Args[2] == "flood" {
			os.Stdout.WriteString(line)
		} else {
			time.Sleep(20 * time.Millisecond)
		}
	}
}
