// Package canon produces the canonical form of JSON, RFC 8785. Transform takes any
// JSON, and leaves the bytes to gowebpki/jcs. Append, Exact and Decode write and read our
// own structs. They are written by hand because every receipt passes through them,
// and BenchmarkStruct shows json v2 to be several times slower. Tests hold them
// to jcs.
package canon

import (
	"bytes"
	"encoding/json"
)

const (
	// MaxDepth is how deep arrays and objects may nest.
	MaxDepth = 200
	// MaxInt is the largest integer that every JSON reader keeps exactly.
	MaxInt = 1<<53 - 1
)

// Transform returns the RFC 8785 form of a JSON text that passes Check.
func Transform(data []byte) ([]byte, error) { return transform(data, checkNumber) }

// TransformLossless is Transform for text that names an action. It also refuses a
// number with digits that the canonical form would drop, because two actions would
// then share a digest. A verifier must not use it: such numbers are valid in a log.
func TransformLossless(data []byte) ([]byte, error) { return transform(data, checkDigits) }

func transform(data []byte, number func(literal string) error) ([]byte, error) {
	if plainlyCanonical(data) && json.Valid(data) {
		return bytes.Clone(data), nil
	}
	if err := check(data, MaxDepth, number); err != nil {
		return nil, err
	}
	return appendPieces(nil, data, pieceSize)
}

// plainlyCanonical is a quick test that a text, if it is JSON, is canonical already:
// it is shallow, has no space, has its names in order, and holds only plain strings and
// short whole numbers. That is what encoding/json makes of most maps, so most claims
// skip the long way, which BenchmarkTransform shows to be several times slower.
func plainlyCanonical(data []byte) bool {
	var names [8][]byte // the last at each depth
	for i, depth := 0, 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '{' || c == '[':
			if depth++; depth == len(names) {
				return false
			}
			names[depth] = nil
		case (c == '}' || c == ']') && depth > 0:
			depth--
		case c == '"':
			start := i + 1
			for i++; i < len(data) && plain[data[i]]; i++ {
			}
			if i == len(data) || data[i] != '"' {
				return false
			}
			if i+1 < len(data) && data[i+1] == ':' {
				if bytes.Compare(names[depth], data[start:i]) >= 0 {
					return false
				}
				names[depth] = data[start:i]
			}
		case '0' <= c && c <= '9':
			n := countDigits(data[i:])
			if i += n - 1; n > 15 || i+1 < len(data) && data[i+1] == 'e' {
				return false
			}
		case c != ',' && c != ':' && (c < 'a' || c > 'z'):
			return false
		}
	}
	return true
}
