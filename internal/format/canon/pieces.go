package canon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/gowebpki/jcs"
)

// pieceSize is the most that jcs is given at once, a long string apart: it takes
// up to 80 bytes of memory for each byte of a text of small values. jsontext too passes
// the limit in the fault suite's TestLimitsOfArguments, on an object of a million members.
const pieceSize = 64 << 10

// appendPieces appends the canonical form of a value that has passed Check.
func appendPieces(dst, value []byte, limit int) ([]byte, error) {
	switch value = bytes.TrimSpace(value); {
	case len(value) > limit && value[0] == '[':
		return appendItems(dst, value, limit)
	case len(value) > limit && value[0] == '{':
		return appendMembers(dst, value, limit)
	}
	out, err := jcs.Transform(value)
	if dst == nil {
		return out, err
	}
	return append(dst, out...), err
}

func appendItems(dst, array []byte, limit int) (_ []byte, err error) {
	dst = append(dst, '[')
	var run []byte // small items, each after a comma
	flush := func() {
		if len(run) > 0 && err == nil {
			var out []byte
			run[0] = '['
			if out, err = jcs.Transform(append(run, ']')); err == nil {
				dst = append(append(dst, out[1:len(out)-1]...), ',')
			}
		}
		run = run[:0]
	}
	for item := range parts(array) {
		if len(run)+len(item) > limit {
			flush()
		}
		if len(item) <= limit {
			run = append(append(run, ','), item...)
		} else if err == nil {
			dst, err = appendPieces(dst, item, limit)
			dst = append(dst, ',')
		}
	}
	flush()
	return append(bytes.TrimSuffix(dst, []byte(",")), ']'), err
}

func appendMembers(dst, object []byte, limit int) (_ []byte, err error) {
	type member struct {
		name  string
		value []byte
	}
	var members []member
	for part := range parts(object) {
		end := closingQuote(part, 0) + 1
		m := member{value: bytes.TrimSpace(part[end:])[1:]}
		_ = json.Unmarshal(part[:end], &m.name) // the syntax is known to be good
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return compareUTF16(a.name, b.name) })
	dst = append(dst, '{')
	for _, m := range members {
		if dst, err = appendPieces(append(appendString(dst, m.name), ':'), m.value, limit); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}'), nil
}

// compareUTF16 differs from byte order only in putting U+E000 to U+FFFF last.
func compareUTF16(a, b string) int {
	rank := func(c byte) int {
		if c == 0xEE || c == 0xEF { // the first byte of those, in UTF-8
			return int(c) + utf8.RuneSelf
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(rank(a[i]), rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// closingQuote finds the end of the well-formed string that opens at data[i].
func closingQuote(data []byte, i int) int {
	for i++; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i
}

// parts yields the items of a well-formed array, or the members of an object.
func parts(container []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, depth := 1, 0
		for i := 1; i < len(container); i++ {
			switch c := container[i]; {
			case c == '"':
				i = closingQuote(container, i)
			case c == '[' || c == '{':
				depth++
			case depth > 0 && (c == ']' || c == '}'):
				depth--
			case depth == 0 && (c == ',' || c == ']' || c == '}'):
				if part := bytes.TrimSpace(container[start:i]); len(part) > 0 && !yield(part) {
					return
				}
				start = i + 1
			}
		}
	}
}
