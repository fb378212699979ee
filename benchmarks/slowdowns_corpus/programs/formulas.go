// Parses many ordinary pages, and one whose formula has a long attribute.
package main

import (
	"fmt"
	"strings"

	"golang.org/x/net/html"
)

func main() {
	pages := []string{`<math><annotation-xml encoding="` + strings.Repeat("X", 30000) + `">` + strings.Repeat("<a/>", 8000)}
	for number := range 20000 {
		pages = append(pages, fmt.Sprintf("<title>%d</title><ul><li><a href=/next>Next</a></ul>", number))
	}
	for _, page := range pages {
		if _, err := html.Parse(strings.NewReader(page)); err != nil {
			panic(err)
		}
	}
	fmt.Println("done", len(pages))
}
