package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/counterfoil/counterfoil/internal/text"
)

// maxValue bounds one value, and one run of white space. It leaves room for the
// largest receipt with every character escaped.
const maxValue = 1 << 20

// ErrEnd stands after the last value.
var ErrEnd = errors.New("the end of the export")

// ErrLongValue is the fault for a value that is past the limit.
var ErrLongValue = Fault("too_large", "the value is past the limit of 1 MiB")

// A Scanner cuts an export into JSON objects. It only finds where each ends;
// Parse judges what is inside.
//
// It is written by hand because docs/spec/format.md fixes which fault a damaged line
// gives, and a JSON decoder would stop elsewhere. Scanning is also the one step of
// verifying that cannot run on several cores, so it must not parse.
type Scanner struct {
	// LongFirst, if set, decides in place of the limit whether the first value may
	// grow to what has been read of it. That value may be a packet. Next clears it.
	LongFirst func(value []byte) error

	in   io.Reader
	buf  []byte
	rest []byte // of buf, not yet scanned
	line int64  // on which rest starts
	err  error  // from in; it counts once rest is used up
}

// NewScanner reads text in UTF-8 or UTF-16.
func NewScanner(r io.Reader) *Scanner {
	return &Scanner{in: text.NewReader(r), buf: make([]byte, 64<<10), line: 1}
}

// fill reports whether there is more to scan.
func (s *Scanner) fill() bool {
	for len(s.rest) == 0 && s.err == nil {
		var n int
		n, s.err = s.in.Read(s.buf)
		s.rest = s.buf[:n]
	}
	return len(s.rest) > 0
}

// end says why there is no more: ErrEnd, if the input is whole.
func (s *Scanner) end() error {
	if s.err == io.EOF { //nolint:errorlint // a reader's failure may wrap io.EOF, and is no end
		return ErrEnd
	}
	return fmt.Errorf("the export cannot be read: %w", s.err)
}

// SkipSpace moves to the next value, or returns ErrEnd if there is none.
func (s *Scanner) SkipSpace() error {
	for n := 0; s.fill(); s.rest, n = s.rest[1:], n+1 {
		switch c := s.rest[0]; {
		case n > maxValue:
			return Fault("too_large", "a run of white space is past the limit of 1 MiB")
		case c == '\n':
			s.line++
		case c != ' ' && c != '\t' && c != '\r':
			return nil
		}
	}
	return s.end()
}

// Next appends the next object to dst, and returns the line on which it starts.
// After the last one it returns ErrEnd.
func (s *Scanner) Next(dst []byte) (_ []byte, line int64, err error) {
	if err := s.SkipSpace(); err != nil {
		return dst, s.line, err
	}
	line = s.line
	if s.rest[0] != '{' {
		return dst, line, Fault("malformed", "expected a JSON object but found %.16q; an export is JSON Lines, one receipt on each", s.rest)
	}
	checkLong := s.LongFirst
	s.LongFirst = nil
	if n := plainLine(s.rest); n > 0 {
		dst, s.rest = append(dst, s.rest[:n]...), s.rest[n:]
		return dst, line, nil
	}
	var o nesting
	for start := len(dst); s.fill(); {
		n := o.scan(s.rest)
		dst, s.rest = append(dst, s.rest[:n]...), s.rest[n:]
		s.line = line + o.newlines
		if len(dst)-start > maxValue {
			if checkLong == nil {
				return dst, line, ErrLongValue
			} else if err := checkLong(dst[start:]); err != nil {
				return dst, line, err
			}
		}
		switch {
		case o.depth == 0:
			return dst, line, nil
		case o.broken && (s.SkipSpace() == nil || len(s.rest) > 0):
			return dst, line, Fault("malformed", "the JSON object is not closed: a quote, a comma or a brace is missing")
		}
	}
	if err = s.end(); errors.Is(err, ErrEnd) {
		err = Fault("cut_short", "the export is cut short: it ends in the middle of this line")
	}
	return dst, line, err
}

// A nesting tracks the braces and strings of one JSON object.
type nesting struct {
	depth             int
	newlines          int64
	inString, escaped bool
	last              byte // outside strings, white space aside
	// broken is set where the object cannot go on, so that a damaged line does not
	// swallow those after it.
	broken bool
}

// scan returns how many bytes of data belong to the object.
func (o *nesting) scan(data []byte) int {
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch {
		case o.inString && c == '\n':
			o.broken = true
			return i
		case o.escaped:
			o.escaped = false
		case o.inString && c == '\\':
			o.escaped = true
		case o.inString && c == '"':
			o.inString = false
		case o.inString:
		case c == '\n':
			o.newlines++
		case c == ' ' || c == '\t' || c == '\r':
		case c == '{' && o.depth > 0 && o.last != ':' && o.last != ',' && o.last != '[':
			o.broken = true
			return i
		case c == '{':
			o.depth, o.last = o.depth+1, c
		case c == '}':
			if o.depth, o.last = o.depth-1, c; o.depth == 0 {
				return i + 1
			}
		default:
			o.inString, o.last = c == '"', c
		}
	}
	return len(data)
}

// plainLine is scan for an object that ends on its line, has no escapes and no braces
// in strings, and holds objects only straight after a colon. For any other it returns
// 0. It is faster because it leaps from brace to brace.
func plainLine(data []byte) int {
	line := data[:max(bytes.IndexByte(data, '\n'), 0)]
	for depth, from := 0, 0; ; {
		n := bytes.IndexByte(line[from:], '}')
		if n < 0 {
			return 0
		}
		step := -1
		if opening := bytes.IndexByte(line[from:from+n], '{'); opening >= 0 {
			n, step = opening, +1
		}
		between := line[from : from+n]
		if bytes.Count(between, []byte{'"'})%2 == 1 || step > 0 && depth > 0 && !bytes.HasSuffix(between, []byte{':'}) {
			return 0
		}
		if depth, from = depth+step, from+n+1; depth == 0 {
			if bytes.IndexByte(line[:from], '\\') >= 0 {
				return 0
			}
			return from
		}
	}
}
