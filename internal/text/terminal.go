package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe returns s as one line that cannot move a terminal's cursor, reorder what is
// shown, or pass for another name. Control characters (newline and tab too), line
// separators, invalid bytes and characters that show as nothing become Go escapes.
// A backslash stays, so that Windows paths read well and a second call changes nothing.
func Safe(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for before := ' '; s != ""; {
		c, n := utf8.DecodeRuneInString(s)
		shown := s[:n]
		if s = s[n:]; c == utf8.RuneError && n == 1 || hidden(c) && !shapes(before, c, s) {
			shown, c = strings.Trim(strconv.QuoteToASCII(shown), `"`), ' '
		}
		b.WriteString(shown)
		before = c
	}
	return b.String()
}

// blanks show as nothing, or nearly, though Unicode does not call them ignorable:
// the narrow spaces, the empty Braille cell and two placeholders.
var blanks = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x2000, Hi: 0x200a, Stride: 1}, {Lo: 0x205f, Hi: 0x205f, Stride: 1},
		{Lo: 0x2800, Hi: 0x2800, Stride: 1}, {Lo: 0xfffc, Hi: 0xfffc, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x1d159, Hi: 0x1d159, Stride: 1}},
}

// hidden covers all of Unicode's Default_Ignorable_Code_Point.
func hidden(c rune) bool {
	if c < utf8.RuneSelf {
		return unicode.IsControl(c)
	}
	return unicode.In(c, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point, blanks) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, c) // of the category Cf, but drawn
}

// shapes reports whether c is a joiner or a variation selector in a place where it
// changes what is drawn: within an emoji, or a script that needs it.
func shapes(before, c rune, rest string) bool {
	const emojiStyle, keycap = '\ufe0f', "\u20e3"
	switch joiner := unicode.Is(unicode.Join_Control, c); {
	case !joiner && !unicode.Is(unicode.Variation_Selector, c):
		return false
	case joiner && before == emojiStyle, c == emojiStyle && '#' <= before && before <= '9' && strings.HasPrefix(rest, keycap):
		return true
	}
	return before >= utf8.RuneSelf && !hidden(before) && !unicode.IsSpace(before) &&
		!unicode.In(before, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Inherited)
}
