package canon

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// plainDepth is how deep plain JSON may nest. It bounds how often a byte is moved by sorting.
const plainDepth = 8

// transformPlain is Transform for JSON whose every value is spelled canonically already,
// so that only spaces need be dropped and members sorted: names in plain ASCII, strings
// with short escapes at most, and whole numbers within MaxInt. Most arguments and results
// are like that, and BenchmarkTransform shows the long way to be several times slower.
// It reports false for any other text, good or bad.
func transformPlain(data []byte) ([]byte, bool) {
	if !json.Valid(data) || !utf8.Valid(data) {
		return nil, false
	}
	c := copier{rest: data, out: make([]byte, 0, len(data))}
	ok := c.value(0)
	return c.out, ok
}

// A copier moves well-formed JSON from rest to out.
type copier struct{ rest, out []byte }

func (c *copier) move(n int) { c.out, c.rest = append(c.out, c.rest[:n]...), c.rest[n:] }

// next skips white space, and returns the byte after it.
func (c *copier) next() byte {
	for c.rest[0] <= ' ' {
		c.rest = c.rest[1:]
	}
	return c.rest[0]
}

func (c *copier) value(depth int) bool {
	switch c.next() {
	case '{':
		return depth < plainDepth && c.object(depth+1)
	case '[':
		for c.move(1); c.more(); {
			if depth == plainDepth || !c.value(depth+1) {
				return false
			}
		}
	case '"':
		return c.text()
	case 't', 'n':
		c.move(len("true"))
	case 'f':
		c.move(len("false"))
	default:
		return c.number()
	}
	return true
}

// more moves a comma or a closing bracket, and reports whether an item or a member follows.
func (c *copier) more() bool {
	b := c.next()
	if b == ',' || b == ']' || b == '}' {
		c.move(1)
	}
	return b != ']' && b != '}'
}

func (c *copier) text() bool {
	end := closingQuote(c.rest, 0)
	for i := 1; i < end; i++ {
		if c.rest[i] == '\\' {
			if i++; c.rest[i] == 'u' || c.rest[i] == '/' {
				return false
			}
		}
	}
	c.move(end + 1)
	return true
}

func (c *copier) number() bool {
	const maxInt = "9007199254740991"
	unsigned := bytes.TrimPrefix(c.rest, []byte("-"))
	sign, n := len(c.rest)-len(unsigned), countDigits(unsigned)
	if n > len(maxInt) || n == len(maxInt) && string(unsigned[:n]) > maxInt || sign > 0 && unsigned[0] == '0' {
		return false
	}
	c.move(sign + n)
	return len(c.rest) == 0 || strings.IndexByte(".eE", c.rest[0]) < 0
}

func (c *copier) object(depth int) bool {
	start, sorted := len(c.out), true
	var last []byte
	for c.move(1); c.more(); {
		c.next()
		name := nameOf(c.rest)
		if slices.ContainsFunc(name, func(b byte) bool { return !plain[b] }) {
			return false
		}
		sorted, last = sorted && bytes.Compare(last, name) < 0, name
		c.move(len(name) + len(`""`))
		c.next()
		if c.move(len(":")); !c.value(depth) {
			return false
		}
	}
	return sorted || len(c.out)-start <= pieceSize && sortMembers(c.out[start:])
}

// nameOf returns the name of a member, as far as the first quote in it.
func nameOf(member []byte) []byte { return member[1:][:bytes.IndexByte(member[1:], '"')] }

// sortMembers sorts an object with plain names in place, and reports whether they all differ.
func sortMembers(object []byte) bool {
	members := slices.AppendSeq(make([][]byte, 0, 16), parts(bytes.Clone(object)))
	slices.SortFunc(members, func(a, b []byte) int { return bytes.Compare(nameOf(a), nameOf(b)) })
	out := append(object[:1], members[0]...)
	for i, member := range members[1:] {
		if bytes.Equal(nameOf(member), nameOf(members[i])) {
			return false
		}
		out = append(append(out, ','), member...)
	}
	return true
}
