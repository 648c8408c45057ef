package main

import "testing"

func TestMentions(t *testing.T) {
	found := mentions([]string{"Zoë  Adler", "cus_81", "山田"})
	for body, want := range map[string]bool{
		`{"name":"ZOË ADLER"}`: true, `{"note":"for\nZo\u00eb Adler"}`: true, "Zoe\u0308\nAdler.": true, `C:\new\cus_81`: true, "cus_812 cus_81": true, "山田様": true,
		"Zoë Adlerova": false, "cus_812": false, "focus_81": false, "": false,
	} {
		if found([]byte(body)) != want {
			t.Errorf("%q: want %v", body, want)
		}
	}
}
