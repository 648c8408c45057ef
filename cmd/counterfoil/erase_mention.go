package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// escapes are JSON's. A result is kept as it was given, so it may hold Zo\u00eb.
var escapes = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4}|\\[bfnrt"/])+`)

// mentions returns a test for whether a body holds any of the phrases as whole
// words, in any letter case, spacing or Unicode form.
func mentions(phrases []string) func(body []byte) bool {
	var wanted []string
	for _, phrase := range phrases {
		wanted = append(wanted, plainWords(phrase))
	}
	return func(body []byte) bool {
		unescaped := escapes.ReplaceAllStringFunc(string(body), func(run string) string {
			_ = json.Unmarshal([]byte(`"`+run+`"`), &run) // each is well formed
			return run
		})
		return slices.ContainsFunc(slices.Compact([]string{string(body), unescaped}), func(text string) bool {
			text = plainWords(text)
			return slices.ContainsFunc(wanted, func(phrase string) bool { return hasWords(text, phrase) })
		})
	}
}

func plainWords(s string) string {
	return strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(s))), " ")
}

// hasWords does not find cus_81 in cus_812, which is another customer.
func hasWords(text, phrase string) bool {
	for start := 0; start < len(text); start++ {
		i := strings.Index(text[start:], phrase)
		if i < 0 {
			break
		}
		if start += i; !joins(text[:start], phrase) && !joins(phrase, text[start+len(phrase):]) {
			return true
		}
	}
	return false
}

// joins reports whether a word runs on from a into b. Scripts with no letter case
// are left out, as many of them put no spaces between words.
func joins(a, b string) bool {
	last, _ := utf8.DecodeLastRuneInString(a)
	first, _ := utf8.DecodeRuneInString(b)
	return unicode.In(last, unicode.Lower, unicode.Digit) && unicode.In(first, unicode.Lower, unicode.Digit)
}
