// Package jsonval reads and edits JSON that other programs wrote. Unlike
// encoding/json it matches names by exact case and leaves each value as it was
// written, so that we and the other program cannot read one text in two ways.
package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil/counterfoil/internal/format/canon"
)

// Absent reports whether a value is missing or null.
func Absent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// Scalar returns a string's text, or a number or boolean as it was written. It
// reports false for anything else, and for an empty string.
func Scalar(value json.RawMessage) (s string, ok bool) {
	if Absent(value) || value[0] == '{' || value[0] == '[' {
		return "", false
	}
	if json.Unmarshal(value, &s) != nil {
		s = string(value)
	}
	return s, s != ""
}

// Parts yields the members of an object, or the items of an array with empty
// names. It stops at a syntax error. It holds one part at a time, so a caller can
// refuse a huge container without paying for all of it. Each value is a slice of data.
func Parts(data []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		opening, _ := d.ReadToken()
		for kind := opening.Kind(); kind == '{' || kind == '['; {
			var name string
			if kind == '{' {
				token, _ := d.ReadToken()
				if token.Kind() != '"' {
					return
				}
				name = token.String()
			}
			value, err := d.ReadValue()
			end := int(d.InputOffset())
			if err != nil || !yield(name, data[end-len(value):end:end]) {
				return
			}
		}
	}
}

// Marshal is json.Marshal that leaves <, > and & as they are.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// Encode is Marshal for a value that is known to have a JSON form. It panics on any other.
func Encode(v any) json.RawMessage {
	data, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// Body returns stored bytes, such as a result, as the JSON value that they hold,
// or as a string if they are other text or too deep for common readers. It returns
// nil if they are empty or not UTF-8 text. No other encoding is tried, because
// binary data can pass for UTF-16: the bytes 37 00 are not the number 7.
func Body(data []byte) json.RawMessage {
	if len(data) == 0 || !utf8.Valid(data) || bytes.ContainsFunc(data, binary) {
		return nil
	}
	value := bytes.TrimPrefix(data, []byte("\ufeff"))
	if json.Valid(value) && !errors.Is(canon.Check(value, canon.MaxDepth), canon.ErrTooDeep) {
		return value
	}
	return Encode(string(data))
}

// binary reports a character that text does not have, and that JSON writes in six bytes.
func binary(r rune) bool { return r < ' ' && !strings.ContainsRune("\b\t\n\f\r\x1b", r) }
