package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/format/canon"
)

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
