package canon

import (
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
	buf := scratch.Get().(*[512]byte)
	defer scratch.Put(buf)
	return Sum(Append(buf[:0], v))
}

var scratch = sync.Pool{New: func() any { return new([512]byte) }}
