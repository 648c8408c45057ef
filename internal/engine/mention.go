package engine

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/counterfoil/counterfoil/internal/text"
)

// escapes matches a run of JSON escapes. A result is stored as it was given, so Zoë
// may appear as Zo\u00eb, or with more backslashes if the JSON is itself inside a
// string, as in an MCP tool's result.
var (
	escapes     = text.Pattern(`(?:\\+(?:u[0-9a-fA-F]{4}|[bfnrt"/]))+`)
	backslashes = text.Pattern(`\\+`)
)

// Mentions returns an [Erasure.Matches] that finds any of the phrases as whole words,
// in any letter case, spacing or Unicode form. It refuses a phrase so short that it
// would match other people's data. With no phrases it returns nil.
func Mentions(phrases []string) (func(body []byte) bool, error) {
	if len(phrases) == 0 {
		return nil, nil
	} else if slices.ContainsFunc(phrases, tooShort) {
		return nil, errors.New("needs at least three letters or digits")
	}
	var wanted []string
	for _, phrase := range phrases {
		wanted = append(wanted, plainWords(phrase))
	}
	return func(body []byte) bool {
		if decoded, err := text.Decode(body); err == nil { // a result may be a file in UTF-16
			body = decoded
		}
		unescaped := escapes().ReplaceAllStringFunc(string(body), func(run string) string {
			_ = json.Unmarshal([]byte(`"`+backslashes().ReplaceAllLiteralString(run, `\`)+`"`), &run) // each is well formed
			return run
		})
		return slices.ContainsFunc(slices.Compact([]string{string(body), unescaped}), func(s string) bool {
			s = plainWords(s)
			return slices.ContainsFunc(wanted, func(phrase string) bool { return hasWords(s, phrase) })
		})
	}, nil
}

// plainWords normalizes case, spacing and Unicode form. It goes through upper case
// so that ς and σ become the same letter.
func plainWords(s string) string {
	s = strings.ToLower(strings.ToUpper(norm.NFKC.String(s)))
	return strings.Join(strings.Fields(strings.ReplaceAll(s, "ß", "ss")), " ")
}

// tooShort counts bytes, since two characters can be a whole name in Chinese.
func tooShort(phrase string) bool {
	words := strings.FieldsFunc(phrase, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	return len(strings.Join(words, "")) < 3
}

// hasWords reports whether s holds phrase as whole words. It does not find cus_81 in
// cus_812, nor ana@example.com in mari.ana@example.com: those are other customers.
func hasWords(s, phrase string) bool {
	address := strings.Index(phrase, "@") > 0 && !strings.HasSuffix(phrase, "@")
	for start := 0; start < len(s); start++ {
		i := strings.Index(s[start:], phrase)
		if i < 0 {
			break
		}
		start += i
		before, after := s[:start], s[start+len(phrase):]
		if address && before != "" && strings.Contains("._-+", before[len(before)-1:]) {
			before = before[:len(before)-1]
		}
		if address && after != "" && strings.Contains(".-", after[:1]) {
			after = after[1:]
		}
		if !joins(before, phrase) && !joins(phrase, after) {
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
