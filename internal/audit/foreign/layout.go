package foreign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A part is a JSON value, and where it starts in the file.
type part struct {
	name string // if it is a member
	raw  json.RawMessage
	at   int
}

// lists are the members in which an export keeps its receipts.
var lists = []string{"entries", "receipts"}

// Recognise reports whether a file that starts with head is in a format of this package.
func Recognise(head []byte) bool {
	d := json.NewDecoder(text.NewReader(bytes.NewReader(head)))
	token, _ := d.Token()
	if token == json.Delim('[') {
		token, _ = d.Token()
	}
	return token == json.Delim('{') && recogniseObject(d, true)
}

// recogniseObject reads members for as long as they last.
func recogniseObject(d *json.Decoder, outermost bool) bool {
	seen := map[string]bool{}
	for d.More() {
		token, _ := d.Token()
		name, ok := token.(string)
		if seen[name] = true; !ok || formatOf(func(member string) bool { return seen[member] }) != nil {
			return ok
		}
		if outermost && slices.Contains(lists, name) {
			list, _ := d.Token()
			first, _ := d.Token()
			return list == json.Delim('[') && first == json.Delim('{') && recogniseObject(d, false)
		}
		if d.Decode(new(json.RawMessage)) != nil {
			break
		}
	}
	return false
}

// split finds the receipts, which stand one after another, in an array or in an
// export, and has each judged. It returns the line of the first fault.
func (f *file) split(data []byte) (line int64, err error) {
	at, err := f.walk(data)
	if err != nil {
		line = 1 + int64(bytes.Count(data[:at], []byte("\n")))
	}
	return line, err
}

func (f *file) walk(data []byte) (at int, err error) {
	d := json.NewDecoder(bytes.NewReader(data))
	for closed := false; ; {
		value := part{at: len(data) - len(bytes.TrimLeft(data[d.InputOffset():], " \t\r\n"))}
		switch err := d.Decode(&value.raw); {
		case errors.Is(err, io.EOF):
			return 0, nil
		case closed:
			return value.at, wire.Fault("trailing_data", "nothing may follow the list of receipts")
		case err != nil:
			return syntaxFault(err, value.at, len(data))
		}
		if f.passed == 0 {
			list, err := f.unwrap(value)
			if err != nil {
				return value.at, err
			}
			if closed = list.raw[0] == '['; closed {
				f.listed = true
				if at, err := each(list, f.takeNumbered); err != nil {
					return at, err
				}
				continue
			}
			f.listed = d.More()
		}
		if err := f.take(value.raw); err != nil {
			return value.at, err
		}
	}
}

func syntaxFault(err error, start, size int) (at int, _ error) {
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return min(max(start, int(bad.Offset)-1), size), wire.Fault("malformed", "this is not JSON: %v", err)
	}
	return start, wire.Fault("cut_short", "the file is cut short: it ends in the middle of a value")
}

// takeNumbered counts, because a whole list may stand on one line.
func (f *file) takeNumbered(p part) error {
	if err := f.take(p.raw); err != nil {
		return fmt.Errorf("receipt %d: %w", f.passed+1, err)
	}
	return nil
}

// unwrap returns the list inside an export, and any other value as it is.
func (f *file) unwrap(value part) (part, error) {
	if value.raw[0] != '{' {
		return value, nil
	}
	list, others := value, map[string]json.RawMessage{}
	_, err := each(value, func(p part) error {
		isList := slices.Contains(lists, p.name) && p.raw[0] == '['
		if _, seen := others[p.name]; seen || isList && list.name != "" {
			return wire.Fault("malformed", "the member %.64q is a duplicate", p.name)
		}
		if others[p.name] = p.raw; isList {
			list, others[p.name] = p, nil
		}
		return nil
	})
	if err != nil || list.name == "" || formatOf(func(name string) bool { return others[name] != nil }) != nil {
		return value, err
	}
	wrapper, err := json.Marshal(others)
	if err == nil && json.Unmarshal(wrapper, &f.wrapper) != nil {
		err = wire.Fault("malformed", "the export holds a number that is out of range")
	}
	return list, err
}

// each calls fn with the members or elements of a value that is known to be good
// JSON, and returns where the one that failed starts.
func each(whole part, fn func(part) error) (at int, err error) {
	d := json.NewDecoder(bytes.NewReader(whole.raw))
	opening, _ := d.Token()
	for d.More() {
		var p part
		if opening == json.Delim('{') {
			name, _ := d.Token()
			p.name, _ = name.(string)
		}
		if err := d.Decode(&p.raw); err != nil {
			return whole.at, err
		}
		p.at = whole.at + int(d.InputOffset()) - len(p.raw)
		if err := fn(p); err != nil {
			return p.at, err
		}
	}
	return 0, nil
}
