// Package body shows stored bytes inside JSON.
package body

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
)

// JSON returns a body as the JSON value that it holds, or as a string if it is
// other text or too deep for common readers. It returns nil for a body
// that is empty or binary.
func JSON(data []byte) json.RawMessage {
	decoded, err := text.Decode(data)
	switch {
	case err == nil && utf8.Valid(decoded) && json.Valid(decoded) && !errors.Is(canon.Check(decoded, canon.MaxDepth), canon.ErrTooDeep):
		return decoded
	case len(data) == 0 || !utf8.Valid(data) || bytes.ContainsFunc(data, binary):
		return nil
	}
	quoted, _ := Marshal(string(data)) // a string always marshals
	return quoted
}

// binary reports a character that text does not have, and that JSON writes in six bytes.
func binary(r rune) bool { return r < ' ' && !strings.ContainsRune("\b\t\n\f\r\x1b", r) }

// Marshal is json.Marshal that leaves <, > and & as they are.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
