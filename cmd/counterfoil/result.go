package main

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// A result collects the bytes written to it. Past the limit on a body it keeps
// only their digest, so its memory is bounded.
type result struct {
	data   []byte
	digest hash.Hash // nil within the limit
}

func (r *result) Write(p []byte) (int, error) {
	if r.digest == nil && len(r.data)+len(p) <= syntax.MaxBody {
		r.data = append(r.data, p...)
		return len(p), nil
	}
	if r.digest == nil {
		r.digest = sha256.New()
		r.digest.Write(r.data)
		r.data = nil
	}
	return r.digest.Write(p)
}

func (r *result) addTo(o *chain.Outcome) {
	o.Result = r.data
	if r.digest != nil {
		o.ResultDigest = hex.EncodeToString(r.digest.Sum(nil))
	}
}
