// Reads many ordinary documents, and a deeply nested one.
package main

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v2"
)

func main() {
	list := " [" + strings.Repeat("1,", 30000) + "]"
	documents := []string{"{a,b:\n" + strings.Repeat(" {a,b:", 5000) + list + strings.Repeat("}", 5001)}
	for number := range 10000 {
		documents = append(documents, fmt.Sprintf("name: app%d\nports: [80, 443]\n", number))
	}
	for _, document := range documents {
		var value any
		if err := yaml.Unmarshal([]byte(document), &value); err != nil {
			panic(err)
		}
	}
	fmt.Println("done", len(documents))
}
