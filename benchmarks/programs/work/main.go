// Calls, text and containers, for as many passes as the argument says. Nothing is kept.
package main

import (
	"fmt"
	"os"
	"sort"
	"strconv"
	"strings"
	"time"
)

func onePass() string {
	totals := map[string]int{}
	var names []string
	for n := 0; n < 2000; n++ {
		name := strings.ToUpper(fmt.Sprintf("order %d", n))
		totals[name] = n%5*199 + n
		names = append(names, name)
	}
	sort.Slice(names, func(i, j int) bool { return totals[names[i]] < totals[names[j]] })
	return names[0]
}

func main() {
	passes, _ := strconv.Atoi(os.Args[1])
	began := time.Now()
	for pass := 0; pass < passes; pass++ {
		onePass()
	}
	fmt.Printf("work=%.4f\n", time.Since(began).Seconds())
}
