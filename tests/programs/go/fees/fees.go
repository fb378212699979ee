// Package fees charges too much for a heavy parcel.
package fees

func Fee(grams int, express bool) int {
	fee := 300
	if grams > 1000 {
		extra := grams / 100 // mark: heavy
		fee += extra * 10
	}
	if express {
		fee *= 2
	}
	return round(fee) // mark: rounded
}

func round(cents int) int {
	return cents / 5 * 5
}
