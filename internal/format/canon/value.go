package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"sync"
)

// JSON returns a json.RawMessage as it is, and marshals any other Go value.
func JSON(v any) ([]byte, error) {
	if raw, ok := v.(json.RawMessage); ok {
		return raw, nil
	}
	data, err := json.Marshal(v)
	// encoding/json writes every invalid byte as this escape, so two strings
	// would share a digest. A true U+FFFD is written unescaped.
	if escape := []byte(`\ufffd`); bytes.Contains(data, escape) &&
		bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), escape) {
		return nil, errors.New("broken Unicode (a string is not UTF-8); pass binary data as []byte")
	}
	return data, err
}

// Sum returns the lower-case hex SHA-256 of data.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	var text [2 * sha256.Size]byte
	hex.Encode(text[:], sum[:])
	return string(text[:])
}

// Digest returns the Sum of the canonical form of the struct that v points to.
func Digest(v any) string {
	buf := scratch.Get().(*[512]byte)
	defer scratch.Put(buf)
	return Sum(Append(buf[:0], v))
}

var scratch = sync.Pool{New: func() any { return new([512]byte) }}
