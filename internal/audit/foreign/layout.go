package foreign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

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
// export, and has each judged. It returns the offset of the first fault.
func (f *file) split(data []byte) (at int, err error) {
	// take judges names and Unicode, receipt by receipt.
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for closed := false; ; {
		at = len(data) - len(bytes.TrimLeft(data[d.InputOffset():], " \t\r\n"))
		value, err := d.ReadValue()
		switch {
		case at == len(data):
			return 0, nil
		case closed:
			return at, wire.Fault("trailing_data", "nothing may follow the list of receipts")
		case err != nil:
			return syntaxFault(err, at)
		}
		if f.passed == 0 {
			list, err := f.unwrap(value)
			if err != nil {
				return at, err
			}
			if closed = list[0] == '['; closed {
				if within, err := f.takeList(list); err != nil {
					return at + bytes.Index(value, list) + within, err
				}
				continue
			}
			f.listed = d.PeekKind() != 0
		}
		if err := f.take(value); err != nil {
			return at, err
		}
	}
}

func syntaxFault(err error, start int) (at int, _ error) {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return max(start, int(bad.ByteOffset)), wire.Fault("malformed", "this is not JSON: %v", bad.Err)
	}
	return start, wire.Fault("cut_short", "the file is cut short: it ends in the middle of a value")
}

// takeList returns where in the list the receipt that failed starts. Its error
// counts the receipts, because a whole list may stand on one line.
func (f *file) takeList(list []byte) (at int, err error) {
	f.listed, at = true, len("[")
	for _, receipt := range jsonval.Parts(list) {
		at = len(list) - len(bytes.TrimLeft(list[at:], ", \t\r\n"))
		if err := f.take(receipt); err != nil {
			return at, fmt.Errorf("receipt %d: %w", f.passed+1, err)
		}
		at += len(receipt)
	}
	return 0, nil
}

// unwrap returns the list inside an export, and any other value as it is.
func (f *file) unwrap(value []byte) (list []byte, err error) {
	if !isObject(value) {
		return value, nil
	}
	var others jsonval.Object
	seen, size := map[string]bool{}, 0
	for name, member := range jsonval.Parts(value) {
		isList := slices.Contains(lists, name) && member[0] == '['
		switch {
		case seen[name] || isList && list != nil:
			return nil, wire.Fault("malformed", "the member %.64q is a duplicate", name)
		case isList:
			list = member
		default:
			others, size = append(others, jsonval.Member{Name: name, Value: member}), size+len(name)+len(member)
		}
		if seen[name] = true; size > maxWrapper {
			return nil, wire.Fault("too_large", "apart from a list of receipts, the object is past the limit of 4 MiB")
		}
	}
	if list == nil || formatOf(membersOf(others)) != nil {
		return value, nil
	}
	f.wrapper, f.wrapped = others, true
	return list, nil
}
