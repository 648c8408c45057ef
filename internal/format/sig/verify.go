// Package sig holds the one signature rule, for the writer and the verifier both.
//
// A signature is good when it satisfies RFC 8032's cofactored equation, S is
// below the group order, R and the public key are canonical encodings of curve
// points, and the public key is not of small order. R may be of small order.
//
// The cofactorless equation of crypto/ed25519 will not do: a key holder can make
// a signature on which it disagrees with any batch check, and two auditors would
// then reach two verdicts on one log.
package sig

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// rule is spelled out so that a change of the library's default cannot change a verdict.
var rule = &voi.Options{Verify: &voi.VerifyOptions{AllowSmallOrderR: true}}

// maxBatch bounds the memory of a batch, and the single checks that follow a failed one.
const maxBatch = 1024

var batches = sync.Pool{New: func() any { return voi.NewBatchVerifier() }}

// CheckKey says why no signature can be good under key, or returns nil.
func CheckKey(key ed25519.PublicKey) error {
	var encoded curve.CompressedEdwardsY
	if _, err := encoded.SetBytes(key); err != nil {
		return fmt.Errorf("an Ed25519 public key has %d bytes, and this one has %d", ed25519.PublicKeySize, len(key))
	}
	var point curve.EdwardsPoint
	if _, err := point.SetCompressedY(&encoded); err != nil {
		return errors.New("the public key is not a point on the Ed25519 curve")
	}
	if point.IsSmallOrder() {
		return errors.New("the public key is of small order, so anyone could sign for it")
	}
	if !encoded.IsCanonicalVartime() {
		return errors.New("the public key is not in its canonical encoding")
	}
	return nil
}

// Verify reports whether sig is key's signature of msg. It accepts input of any length.
func Verify(key ed25519.PublicKey, msg, sig []byte) bool {
	return len(key) == ed25519.PublicKeySize && voi.VerifyWithOptions(voi.PublicKey(key), msg, sig, rule)
}

// FirstBad returns the least i for which Verify(key, msgs[i], sigs[i]) is false,
// or -1 if there is none. A message or a signature that lacks its partner is bad.
// Batches of a few hundred or more cost the least for each signature.
func FirstBad(key ed25519.PublicKey, msgs, sigs [][]byte) int {
	if len(msgs) == 0 && len(sigs) == 0 {
		return -1
	}
	expanded, err := voi.NewExpandedPublicKey(voi.PublicKey(key))
	if err != nil {
		return 0
	}
	pairs := min(len(msgs), len(sigs))
	for start := 0; start < pairs; start += maxBatch {
		end := min(start+maxBatch, pairs)
		if allGood(expanded, msgs[start:end], sigs[start:end]) {
			continue
		}
		for i := start; i < end; i++ {
			if !voi.VerifyExpandedWithOptions(expanded, msgs[i], sigs[i], rule) {
				return i
			}
		}
	}
	if len(msgs) != len(sigs) {
		return pairs
	}
	return -1
}

func allGood(key *voi.ExpandedPublicKey, msgs, sigs [][]byte) bool {
	batch := batches.Get().(*voi.BatchVerifier)
	defer batches.Put(batch)
	batch.Reset()
	for i, msg := range msgs {
		batch.AddExpandedWithOptions(key, msg, sigs[i], rule)
	}
	return batch.VerifyBatchOnly(nil)
}
