package main

import (
	"fmt"
	"os"
)

func answer(number int) {
	doubled := number * 2 // mark: answer
	fmt.Println(doubled)
}

func main() {
	fmt.Println(append(os.Args, "")[1], os.Getenv("WORD"))
	for number := 0; ; answer(number) {
		if _, err := fmt.Scan(&number); err != nil {
			return
		}
	}
}
