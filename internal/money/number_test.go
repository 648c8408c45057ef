package money

import (
	"errors"
	"testing"
)

func TestParse(t *testing.T) {
	for typed, want := range map[string]string{
		"42": "42", "3,8581E+02": "385.81", "5e-02": "0.05", "42.00": "42", "42,5": "42.5", ".50": "0.5", "0.125": "0.125", "1234.567": "1234.567",
		"1,234.50": "1234.5", "1.234,50": "1234.5", "1\u202f234,50\u00a0€": "1234.5", "CHF 1'234.50": "1234.5",
		"1,234,567": "1234567", "12,34,567.00": "1234567", "Rs.50": "50", "42,-": "42", "$42.00 USD": "42",
		"($42.00)": "-42", "$(42.00)": "-42", "42.00-": "-42", "−42": "-42", "-$.50": "-0.5", "42.00 DR": "-42",
		"123456789012345678901234567890.01": "123456789012345678901234567890.01",

		"": "", "n/a": "", "5k": "", "5%": "", "1,23,4": "", "1 2": "", "(42": "", "2026-05-01": "",
		"1.2.3": "", "25.12.2026": "", "1,2.3,4": "", "4 EUR USD": "",
	} {
		n, err := Parse(typed, 0)
		if n.Negative && err == nil {
			n.Value = "-" + n.Value
		}
		if n.Value != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", typed, n.Value, err, want)
		}
	}
}

func TestParseNeedsTheMark(t *testing.T) {
	if _, err := Parse("1.234", 0); !errors.Is(err, ErrAmbiguous) {
		t.Error(err)
	}
	for mark, want := range map[byte]string{'.': "1.234", ',': "1234"} {
		if n, err := Parse("1.234", mark); n.Value != want {
			t.Errorf("with %c: %q, %v", mark, n.Value, err)
		}
	}
	if n, err := Parse("12.50", ','); err == nil {
		t.Errorf("got %v", n)
	}
}
