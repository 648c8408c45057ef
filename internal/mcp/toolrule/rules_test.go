package toolrule

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

func TestRulesAsSaved(t *testing.T) {
	const saved = "\ufeff{\r\n\r\n\"tools\": {\"pay\": {\"Mode\": \"Once\", \"scope\": \"é{a}\"}}\r\n}\r\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune(saved)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, data := range [][]byte{[]byte(saved), wide} {
		path := filepath.Join(t.TempDir(), "rules.json")
		logtest.Must(t, os.WriteFile(path, data, 0o600))
		got, err := Load(path)
		if err != nil || !reflect.DeepEqual(got.tools["pay"], rule{Mode: Once, Scope: "é{a}"}) {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
}

func TestBadRules(t *testing.T) {
	for rule, want := range map[string]string{
		`{"scop":"a"}`:                          `tool "pay": unknown member "scop"`,
		`{"payment":{"amout":"1"}}`:             `unknown member "amout"`,
		`{"mode":"once","Mode":"pass"}`:         "twice",
		`{},"pay":{}`:                           "pay",
		`{"mode":"never"}`:                      "pass, always or once",
		`{"mode":"pass","id":"{a}"}`:            "needs the mode once",
		`{"repeat_after":"0s"}`:                 "a time such as",
		`{"repeat_after":60}`:                   "cannot be a JSON number",
		`{"mode":"always","repeat_after":"1h"}`: "needs the mode once",
		`{"args":"a"}`:                          "args cannot be a JSON string",
		`{"args":["{a}"]}`:                      "without braces",
		`{"scope":"{a"}`:                        "braces",
		`{"failed":["("]}`:                      "regexp",
		`{"failed":[""]}`:                       "empty",
		`{"failed":[null]}`:                     "an item of failed cannot be null",
		`null`:                                  "cannot be null",
		`{"payment":null}`:                      "payment cannot be null",
		`{"payment":{"amount":"{a}"}}`:          "currency",

		`{"payment":{"amount":"{a}","currency":"USD"}}`: "would pay again",

		`{"args":[],"payment":{"amount":"5","currency":"USD","decimals":null}}`:           "decimals cannot be null",
		`{"args":[],"payment":{"amount":"5","currency":"USD","decimals":2.5}}`:            "whole number",
		`{"args":[],"payment":{"amount":"5","currency":"USD","decimals":"2"}}`:            "whole number",
		`{"args":[],"payment":{"amount":"5","currency":"USD","decimals":2,"Decimals":0}}`: "twice",

		`{"payment":{"amount":"amount","currency":"USD"}}`:         "in braces",
		`{"payment":{"amount":"5","currency":"USD","up_to":true}}`: "one argument",
	} {
		_, err := Parse([]byte(`{"tools":{"pay":` + rule + `}}`))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, not %q", rule, err, want)
		}
	}
}

func TestDecimalsInAnySpelling(t *testing.T) {
	for _, two := range []string{"2", "2.0", "2e0"} {
		rules, err := Parse([]byte(`{"tools":{"pay":{"args":[],"payment":{"amount":"{a}","currency":"USD","decimals":` + two + `}}}}`))
		logtest.Must(t, err)
		c, err := (&Guard{Rules: rules}).Read(Tool{Name: "pay"}, []byte(`{"a":12}`))
		if err != nil || c.Intent.Payment.Amount != "1200" {
			t.Fatalf("with %s: %+v, %v", two, c, err)
		}
	}
}

// Rules name the same tools, in the same modes, however they are spelled.
func FuzzRules(f *testing.F) {
	stripe, err := os.ReadFile("stripe.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stripe)
	f.Add([]byte(`{"tools":{"a":{"mode":" Pass "}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rules, err := Parse(data)
		canonical, canonErr := canon.Transform(data)
		if err != nil || canonErr != nil {
			return
		}
		again, err := Parse(canonical)
		if err != nil || !maps.EqualFunc(rules.tools, again.tools, func(a, b rule) bool { return a.Mode == b.Mode }) {
			t.Fatalf("%s reads as %+v, and in order as %+v, %v", data, rules, again, err)
		}
	})
}
