package main

import "errors"

type Cart struct{ items int }
type Bag struct{}

func (c *Cart) size() int { return c.items }
func (b Bag) size() int   { return 0 }

func fact(n int) int {
	if n < 2 {
		return 1
	}
	return n * fact(n-1)
}

func sum(count int) int {
	total := 0
	for i := 0; i < count; i++ {
		total += i % 3 // mark: long
	}
	return total
}

func half(n int) (int, error) {
	if n%2 == 1 {
		return 0, errors.New("odd")
	}
	return n / 2, nil
}

func main() {
	(&Cart{2}).size()
	Bag{}.size()
	fact(4)
	sum(300000)
	half(3)
}
