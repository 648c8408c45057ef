package money

import "testing"

func TestFromStripe(t *testing.T) {
	for _, c := range [][3]string{{"500000", "isk", "5000"}, {"500000", "UGX", "5000"}, {"500000", "mga", "50000000"}, {"500", "jpy", "500"},
		{"0", "isk", "0"}, {"550", "isk", ""}, {"5", "isk", ""}, {"-5", "usd", ""}, {"", "usd", ""}} {
		if got, ok := FromStripe(c[0], c[1]); got != c[2] || ok != (c[2] != "") {
			t.Errorf("%s %s: got %q, %v", c[0], c[1], got, ok)
		}
	}
}
