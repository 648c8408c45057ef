// Package canon produces the canonical form of JSON, RFC 8785. Transform takes any
// JSON, and leaves all but the plainest to gowebpki/jcs. Append, Exact and Decode write and
// read our own structs. They are written by hand because every receipt passes through them,
// and BenchmarkStruct shows json v2 to be several times slower. Tests hold them
// to jcs.
package canon

const (
	// MaxDepth is how deep arrays and objects may nest.
	MaxDepth = 200
	// MaxInt is the largest integer that every JSON reader keeps exactly.
	MaxInt = 1<<53 - 1
)

// Transform returns the RFC 8785 form of a JSON text that passes Check.
func Transform(data []byte) ([]byte, error) { return transform(data, checkNumber) }

// TransformLossless is Transform for text that names an action. It also refuses a
// number with digits that the canonical form would drop, because two actions would
// then share a digest. A verifier must not use it: such numbers are valid in a log.
func TransformLossless(data []byte) ([]byte, error) { return transform(data, checkDigits) }

func transform(data []byte, number func(literal string) error) ([]byte, error) {
	if out, ok := transformPlain(data); ok {
		return out, nil
	}
	if err := check(data, MaxDepth, number); err != nil {
		return nil, err
	}
	return appendPieces(nil, data, pieceSize)
}
