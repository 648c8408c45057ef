package jsonval

import (
	"fmt"
	"strings"
	"testing"
)

func TestBodyIsNeverGuessedAt(t *testing.T) {
	for data, want := range map[string]string{
		`{"a":1.50}`: `{"a":1.50}`, "\ufeff7": "7", "sent <ok>\n": `"sent <ok>\n"`,
		"": "", "7\x00": "", "\x007": "", "\xff\xfe7\x00": "", "\"\xff\"": "",
	} {
		if got := Body([]byte(data)); string(got) != want {
			t.Errorf("%q is shown as %s, want %s", data, got, want)
		}
	}
}

func TestAnEditLeavesTheRestAsItCame(t *testing.T) {
	o := AsObject([]byte(`{"z":1798223349123456789, "a":{"b":1.50,"c":null},"\u0041":"<"}`))
	if got, want := string(Encode(o.Put("a.d", true).Drop("a.c"))), `{"z":1798223349123456789,"a":{"b":1.50,"d":true},"A":"<"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := o.Find("a.b"); err == nil || o.Child("a").Has("c") || o.Text("A") != "<" {
		t.Errorf("%v was misread (%v)", o, err)
	}
	for data, want := range map[string]string{`{"a":1,"\u0061":2}`: "twice", `[]`: "not a JSON object", `{"a":1} x`: "not a JSON object"} {
		if _, err := ParseObject([]byte(data)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", data, err)
		}
	}
}
