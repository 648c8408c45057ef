// Package canon produces RFC 8785 bytes. Transform takes any JSON and leaves
// the bytes to gowebpki/jcs. Append and Exact are the fast path for our own
// structs, and tests hold them to Transform.
package canon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// MaxDepth is how deep arrays and objects may nest.
	MaxDepth = 200
	// MaxInt is the largest integer that every JSON reader keeps exactly.
	MaxInt = 1<<53 - 1
)

// Transform returns the RFC 8785 form of a JSON text that passes Check.
func Transform(data []byte) ([]byte, error) {
	if plainlyCanonical(data) && json.Valid(data) {
		return bytes.Clone(data), nil
	}
	if err := Check(data, MaxDepth); err != nil {
		return nil, err
	}
	return appendPieces(nil, data, pieceSize)
}

// plainlyCanonical reports whether a text, if it is JSON, is in RFC 8785 form by
// the simplest test: shallow, with no space, names in order, and only plain strings
// and short whole numbers. That is what encoding/json makes of most maps.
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

// Check refuses broken JSON, and JSON whose meaning RFC 8785 would change: two
// different texts would otherwise share a digest. The error names the value.
func Check(data []byte, maxDepth int) error {
	if !json.Valid(data) {
		return syntaxError(data, maxDepth)
	}
	var path []level
	for i := 0; i < len(data); {
		var problem string
		end := i + 1
		switch c := data[i]; {
		case c == '{' || c == '[':
			if len(path) == maxDepth {
				return tooDeep(maxDepth)
			}
			path = append(path, level{object: c == '{', wantName: c == '{'})
		case c == '}' || c == ']':
			path = path[:len(path)-1]
		case c == ',':
			top := &path[len(path)-1]
			top.index++
			top.wantName = top.object
		case c == '"':
			end, problem = scanString(data, i)
			if n := len(path); n > 0 && path[n-1].wantName && !path[n-1].name(data[i:end]) && problem == "" {
				problem = "duplicate member"
			}
		case c == '-' || '0' <= c && c <= '9':
			end, problem = scanNumber(data, i)
		}
		if problem != "" {
			return fmt.Errorf("at %s: %s", pathOf(path), problem)
		}
		i = end
	}
	return nil
}

// A level is one open array or object.
type level struct {
	object, wantName bool
	index            int
	member           string
	seen             map[string]struct{}
}

// name notes the next member's name, and reports whether it is new.
func (l *level) name(quoted []byte) bool {
	if l.index > 0 {
		if l.seen == nil {
			l.seen = map[string]struct{}{}
		}
		l.seen[l.member] = struct{}{}
	}
	l.member, l.wantName = string(quoted[1:len(quoted)-1]), false
	if strings.Contains(l.member, `\`) {
		_ = json.Unmarshal(quoted, &l.member) // the syntax is known to be good
	}
	_, repeated := l.seen[l.member]
	return !repeated
}

func pathOf(path []level) string {
	var b strings.Builder
	b.WriteByte('$')
	for _, l := range path {
		switch quoted := fmt.Sprintf("%.64q", l.member); {
		case !l.object:
			fmt.Fprintf(&b, "[%d]", l.index)
		case l.member != "" && quoted == `"`+l.member+`"` && !strings.ContainsAny(l.member, ".[ "):
			b.WriteString("." + l.member)
		default:
			b.WriteString("[" + quoted + "]")
		}
	}
	return b.String()
}

// scanString finds the end of the well-formed string at data[start].
func scanString(data []byte, start int) (end int, problem string) {
	escape := func(i int) rune {
		if data[i] != '\\' || data[i+1] != 'u' {
			return -1
		}
		r, _ := strconv.ParseUint(string(data[i+2:i+6]), 16, 16)
		return rune(r)
	}
	for end = start + 1; data[end] != '"'; end++ {
		if data[end] != '\\' {
			continue
		}
		if r := escape(end); utf16.IsSurrogate(r) {
			if utf16.DecodeRune(r, escape(end+6)) == utf8.RuneError {
				problem = "broken Unicode (half of a surrogate pair)"
			} else {
				end += 6
			}
		}
		end++
	}
	if !utf8.Valid(data[start:end]) {
		problem = "broken Unicode (not UTF-8)"
	}
	return end + 1, problem
}

// scanNumber finds the end of the well-formed number at data[start].
func scanNumber(data []byte, start int) (end int, problem string) {
	for end = start; end < len(data) && strings.IndexByte("+-.0123456789Ee", data[end]) >= 0; end++ {
	}
	literal := string(data[start:end])
	if strings.ContainsAny(literal, ".Ee") {
		if _, err := strconv.ParseFloat(literal, 64); err != nil {
			return end, fmt.Sprintf("the number %.40s is out of range; write it as a string", literal)
		}
	} else if n, err := strconv.ParseInt(literal, 10, 64); err != nil || n > MaxInt || n < -MaxInt {
		return end, fmt.Sprintf("the integer %.40s is beyond 2^53-1 and would be rounded; write it as a string", literal)
	}
	return end, ""
}

// ErrTooDeep is wrapped by the error for JSON that nests past the limit.
var ErrTooDeep = errors.New("nested too deep")

func tooDeep(limit int) error { return fmt.Errorf("%w: the limit is %d levels", ErrTooDeep, limit) }

func syntaxError(data []byte, maxDepth int) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return errors.New("not valid JSON: it is empty")
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	var syntax *json.SyntaxError
	if !errors.As(err, &syntax) {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	if strings.Contains(syntax.Error(), "exceeded max depth") {
		return tooDeep(maxDepth)
	}
	return fmt.Errorf("not valid JSON at byte %d: %w", syntax.Offset, err)
}
