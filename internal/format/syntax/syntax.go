// Package syntax checks the spelling of single values, and holds the limits.
package syntax

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits on input, in bytes.
const (
	MaxText    = 4 << 10   // one text field
	MaxReceipt = 128 << 10 // the canonical form of one receipt
	MaxBody    = 16 << 20  // arguments, or a result that is kept
)

// A Checker remembers the first fault that it finds. Each method but Need and
// NeedTime accepts an empty value, which stands for an absent member.
type Checker struct{ Err error }

// Failf notes a fault.
func (c *Checker) Failf(format string, args ...any) {
	if c.Err == nil {
		c.Err = fmt.Errorf(format, args...)
	}
}

// Need is Text for a value that must be there.
func (c *Checker) Need(name, value string) {
	if value == "" {
		c.Failf("%s must not be empty", name)
	}
	c.Text(name, value)
}

// Text checks a text field.
func (c *Checker) Text(name, value string) {
	if len(value) > MaxText {
		c.Failf("%s is %d bytes long, past the limit of 4 KiB for a text field", name, len(value))
	}
	c.Note(name, value)
}

// Note checks a signed note or a token, which only the receipt's own limit bounds.
func (c *Checker) Note(name, value string) {
	if value != "" && !utf8.ValidString(value) {
		c.Failf("%s has broken Unicode (it is not UTF-8)", name)
	}
}

// Each checks the items of a list, none of which may be empty.
func (c *Checker) Each(name string, values []string, check func(name, value string)) {
	for _, value := range values {
		c.Need("an item of "+name, value)
		check("an item of "+name, value)
	}
}

// Hex checks a digest, a hash or a key: 32 bytes in lower-case hex.
func (c *Checker) Hex(name, value string) {
	if value != "" && !IsHex(value, 64) {
		c.Failf("%s must be 64 lower-case hex digits, not %.80q", name, value)
	}
}

// IsHex reports whether s is n lower-case hex digits.
func IsHex(s string, n int) bool {
	if len(s) != n {
		return false
	}
	const ones = 0x0101010101010101
	for ; len(s) >= 8; s = s[8:] { // eight at a time, since a receipt has hundreds
		w := binary.LittleEndian.Uint64([]byte(s[:8]))
		// Adding 0x80-c to an ASCII byte sets its top bit if the byte is c or more.
		digits, letters := (w+ones*(0x80-'0'))&^(w+ones*(0x7f-'9')), (w+ones*(0x80-'a'))&^(w+ones*(0x7f-'f'))
		if (digits|letters)&^w&(ones<<7) != ones<<7 {
			return false
		}
	}
	return s == "" || strings.Trim(s, "0123456789abcdef") == ""
}

// Amount checks a sum of money.
func (c *Checker) Amount(name, value string) {
	c.Text(name, value)
	if strings.ContainsFunc(value, func(r rune) bool { return r < '0' || r > '9' }) || len(value) > 1 && value[0] == '0' {
		c.Failf("%s must be a whole number of minor units, with no sign, separator or leading zero (4200 for 42.00), not %.40q", name, value)
	}
}

// Currency checks that a currency is spelled as the function Currency leaves it.
func (c *Checker) Currency(name, value string) {
	c.Text(name, value)
	if value != Currency(value) {
		c.Failf("%s must be upper-case when it is three letters, not %q", name, value)
	}
}

// Currency upper-cases a code of three letters, and keeps any other name.
func Currency(s string) string {
	if len(s) == 3 && !strings.ContainsFunc(s, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }) {
		return strings.ToUpper(s)
	}
	return s
}

// Time checks that a time can be written with a four-digit year.
func (c *Checker) Time(name string, t time.Time) {
	if !t.IsZero() {
		c.NeedTime(name, t)
	}
}

// NeedTime is Time for a value that must be there.
func (c *Checker) NeedTime(name string, t time.Time) {
	if year := t.UTC().Year(); year < 1970 || year > 9999 {
		c.Failf("%s must be in the years 1970 to 9999", name)
	}
}

// Name checks the name of a log or a key, which goes into C2SP notes.
func (c *Checker) Name(name, value string) {
	c.Text(name, value)
	if strings.ContainsFunc(value, func(r rune) bool { return r == '+' || unicode.IsSpace(r) || unicode.IsControl(r) }) {
		c.Failf("%s must have no spaces, plus signs or control characters, not %.80q", name, value)
	}
}

// HasResidue reports whether a name ends in the CR of a CRLF, or starts with a byte
// order mark, as one does that was cut carelessly from a file.
func HasResidue(name string) bool {
	return strings.HasSuffix(name, "\r") || strings.HasPrefix(name, "\ufeff")
}

// OneOf checks a word from a fixed list.
func OneOf[T ~string](c *Checker, name string, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		c.Failf("%s must be one of %v, not %.40q", name, slices.Clone(allowed), value)
	}
}
