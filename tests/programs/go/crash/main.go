package main

func pick(items []int, index int) int {
	return items[index] // mark: crash
}

func main() {
	pick(nil, 7)
}
