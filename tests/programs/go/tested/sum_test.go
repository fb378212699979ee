package tested

import "testing"

func TestSum(t *testing.T) {
	got, want := 2+2, 5
	if got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}
