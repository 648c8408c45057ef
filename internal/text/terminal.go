package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// unseen are the characters that show as nothing, and would let one payee pass for
// another. The joiners are left out: scripts and emoji need them.
var unseen = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0xad, Hi: 0xad, Stride: 1}, {Lo: 0x200b, Hi: 0x200b, Stride: 1},
		{Lo: 0x2060, Hi: 0x206f, Stride: 1}, {Lo: 0xfeff, Hi: 0xfeff, Stride: 1}},
	R32:         []unicode.Range32{{Lo: 0xe0000, Hi: 0xe007f, Stride: 1}},
	LatinOffset: 1,
}

// Safe returns s as one line that cannot move a terminal's cursor or reorder what
// is shown. Control characters (newline and tab too), line separators, direction
// marks, unseen characters and invalid bytes become Go escapes. A backslash stays,
// so that Windows paths read well and a second call changes nothing.
func Safe(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for s != "" {
		c, n := utf8.DecodeRuneInString(s)
		shown := s[:n]
		if c == utf8.RuneError && n == 1 || unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control, unseen) {
			shown = strings.Trim(strconv.QuoteToASCII(shown), `"`)
		}
		b.WriteString(shown)
		s = s[n:]
	}
	return b.String()
}
