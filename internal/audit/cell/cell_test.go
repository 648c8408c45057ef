package cell

import "testing"

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "order-7": "order-7", "7f3a": "7f3a", "42": "42", "a=b": "a=b", "Zoë": "Zoë",
		"=1+1": "'=1+1", " @x": "' @x", "a;-1": "a;'-1", "0042": "'0042", "1e5": "'1e5", "1E+5": "'1E+5", "3/4": "'3/4",
		"123456789012": "'123456789012", "'x": "''x", "a\nb": `a\nb`,
	} {
		if got := Text(text); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
}
