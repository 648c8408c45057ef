package main

import "testing"

func TestMentions(t *testing.T) {
	found := mentions([]string{"Zoë  Adler", "cus_81", "山田", "ana@example.com", "Weiß", "Νίκος"})
	for body, want := range map[string]bool{
		`{"name":"ZOË ADLER"}`: true, `{"note":"for\nZo\u00eb Adler"}`: true, "Zoe\u0308\nAdler.": true, `C:\new\cus_81`: true, "cus_812 cus_81": true, "山田様": true,
		`{"text":"{\"name\":\"Zo\\u00eb Adler\"}"}`: true, "\xff\xfec\x00u\x00s\x00_\x008\x001\x00": true, "WEISS": true, "ΝΊΚΟΣ": true,
		"Mail ana@example.com. Then": true, "-ana@example.com.": true, "mari.ana@example.com": false, "ana@example.com.au": false,
		"Zoë Adlerova": false, "cus_812": false, "focus_81": false, "": false,
	} {
		if found([]byte(body)) != want {
			t.Errorf("%q: want %v", body, want)
		}
	}
}

func TestPunctuationPicksNobody(t *testing.T) {
	if !tooShort(`":"`) || !tooShort("a b") || tooShort("山田") || tooShort("Ana") {
		t.Error("a phrase needs three letters or digits, or their bytes")
	}
}
