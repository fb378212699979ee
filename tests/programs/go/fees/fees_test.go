package fees

import "testing"

func TestFee(t *testing.T) {
	for _, each := range []struct {
		name    string
		grams   int
		express bool
		want    int
	}{
		{"light", 200, false, 300},
		{"light express", 200, true, 600},
		{"heavy express", 1500, true, 700},
	} {
		t.Run(each.name, func(t *testing.T) {
			if got := Fee(each.grams, each.express); got != each.want {
				t.Errorf("got %d, want %d", got, each.want)
			}
		})
	}
}

func TestRound(t *testing.T) {
	if round(12) != 10 {
		t.Fail()
	}
}
