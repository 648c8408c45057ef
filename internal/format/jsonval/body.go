package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
)

// Body returns stored bytes, such as a result, as the JSON value that they hold,
// or as a string if they are other text or too deep for common readers. It returns
// nil if they are empty or binary.
func Body(data []byte) json.RawMessage {
	decoded, err := text.Decode(data)
	switch {
	case err == nil && utf8.Valid(decoded) && json.Valid(decoded) && !errors.Is(canon.Check(decoded, canon.MaxDepth), canon.ErrTooDeep):
		return decoded
	case len(data) == 0 || !utf8.Valid(data) || bytes.ContainsFunc(data, binary):
		return nil
	}
	return Encode(string(data))
}

// binary reports a character that text does not have, and that JSON writes in six bytes.
func binary(r rune) bool { return r < ' ' && !strings.ContainsRune("\b\t\n\f\r\x1b", r) }
