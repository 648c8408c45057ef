// Package cell writes the cells of a CSV file so that a spreadsheet shows them as they
// are: it runs no formula, rounds no number and takes no id for a date. A cell that
// needs it gets a leading apostrophe.
package cell

import (
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

// Number marks as text what a spreadsheet, which keeps 15 digits, would round.
func Number(s string) string {
	if len(s)-strings.Count(s, ".")-strings.Count(s, "-") > 15 {
		return "'" + s
	}
	return s
}

var (
	// A formula may also start after a semicolon, where that is the reader's separator.
	formula = text.Pattern(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)
	// reworded is what a spreadsheet would take for a number or a date, and show otherwise.
	reworded = text.Pattern(`^\s*(\d{12,}|0\d+|[\d.]+[eE][+-]?\d+|\d+([-/.,:]\d+)+)\s*$|^'`)
)

// Text returns a user's text as a cell.
func Text(s string) string {
	if isPlain(s) {
		return s
	}
	if s = text.Safe(s); s[0] <= '9' && reworded().MatchString(s) {
		return "'" + s
	}
	if !strings.ContainsAny(s, "=+-@＝＋－＠") {
		return s
	}
	return formula().ReplaceAllString(s, "$1'$2")
}

// isPlain is a quick test for most cells of a long table: printable ASCII with no
// semicolon, which begins with a letter or digit and has a letter that no number has.
func isPlain(s string) bool {
	isLetter := func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
	if s == "" {
		return true
	}
	var seen byte
	for i := range len(s) {
		seen |= classes[s[i]]
	}
	return seen&unusual == 0 && (isLetter(s[0]) || '0' <= s[0] && s[0] <= '9' && seen&wordLetter != 0)
}

const (
	unusual = 1 << iota
	wordLetter
)

// classes spares isPlain a branch for each byte, which hex digits would make it mispredict.
var classes = func() (table [256]byte) {
	for c := range table {
		if c < ' ' || c > '~' || c == ';' {
			table[c] = unusual
		} else if lower := c | 0x20; 'a' <= lower && lower <= 'z' && lower != 'e' {
			table[c] = wordLetter
		}
	}
	return table
}()
