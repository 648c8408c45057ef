package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe returns s as one line that cannot move a terminal's cursor or reorder what
// is shown. Control characters (newline and tab too), line separators, direction
// marks and invalid bytes become Go escapes. A backslash stays, so that Windows
// paths read well and a second call changes nothing.
func Safe(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for s != "" {
		c, n := utf8.DecodeRuneInString(s)
		shown := s[:n]
		if c == utf8.RuneError && n == 1 || unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			shown = strings.Trim(strconv.QuoteToASCII(shown), `"`)
		}
		b.WriteString(shown)
		s = s[n:]
	}
	return b.String()
}
