package engine

import "testing"

func TestMentions(t *testing.T) {
	found, err := Mentions([]string{"Zoë  Adler", "cus_81", "山田", "ana@example.com", "Weiß", "Νίκος"})
	if err != nil {
		t.Fatal(err)
	}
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
	for phrase, refused := range map[string]bool{`":"`: true, "a b": true, "山田": false, "Ana": false} {
		if _, err := Mentions([]string{"cus_81", phrase}); (err != nil) != refused {
			t.Errorf("%q: got %v", phrase, err)
		}
	}
}
