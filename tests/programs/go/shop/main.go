package main

import (
	"fmt"
	"os"
)

type Order struct{ qty, price int }

func fee(order Order) int {
	rate := 2 - 4*min(order.qty/4, 1)           // mark: rate
	return order.qty * order.price * rate / 100 // mark: fee
}

func checkout(orders []Order) int {
	total := 0 // mark: start
	for i := range orders {
		f := fee(orders[i]) // mark: call
		total += f          // mark: add
	}
	fmt.Println("total", total) // mark: print
	return total                // mark: done
}

func main() {
	orders := make([]Order, 6) // mark: entry
	for n := range orders {
		orders[n] = Order{n, 100}
	}
	checkout(orders) // mark: main
	os.Exit(3)
}
