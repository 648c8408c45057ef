package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"sync"
)

// Sum returns the lower-case hex SHA-256 of data.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	var text [2 * sha256.Size]byte
	hex.Encode(text[:], sum[:])
	return string(text[:])
}

// Digest returns the Sum of the canonical form of the struct that v points to.
func Digest(v any) string {
	buf := scratch.Get().(*[scratchSize]byte)
	defer scratch.Put(buf)
	return Sum(Append(buf[:0], v))
}

// Bytes is Append to a new slice of just the right size.
func Bytes(v any) []byte {
	buf := scratch.Get().(*[scratchSize]byte)
	defer scratch.Put(buf)
	return bytes.Clone(Append(buf[:0], v))
}

const scratchSize = 4 << 10

var scratch = sync.Pool{New: func() any { return new([scratchSize]byte) }}

// SumText returns what a receipt holds of a free text: its Sum, or "" if it is empty.
func SumText(text string) string {
	if text == "" {
		return ""
	}
	return Sum([]byte(text))
}
