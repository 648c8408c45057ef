// Package sigtest makes signatures on which Ed25519 verifiers disagree, for tests and fixtures.
package sigtest

import (
	"crypto/ed25519"
	"crypto/sha512"
	"slices"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
)

// Cofactored returns a signature of msg that the cofactored equation accepts and
// the cofactorless one of crypto/ed25519 rejects: its R carries a point of order
// eight. The same key and message always give the same signature.
func Cofactored(priv ed25519.PrivateKey, msg []byte) []byte {
	secret := sha512.Sum512(priv.Seed())
	secret[0] &= 248
	secret[31] = secret[31]&127 | 64
	a := must(scalar.NewFromBytesModOrder(secret[:32]))

	// The nonce must differ from an ordinary signature's, or the pair would reveal the key.
	r := hashToScalar([]byte("cofactored"), secret[32:], msg)
	point := curve.NewEdwardsPoint().MulBasepoint(curve.ED25519_BASEPOINT_TABLE, r)
	encoded := must(point.Add(point, curve.EIGHT_TORSION[1]).MarshalBinary())

	s := hashToScalar(encoded, priv[ed25519.SeedSize:], msg)
	s.Mul(s, a).Add(s, r)
	return append(encoded, must(s.MarshalBinary())...)
}

func hashToScalar(parts ...[]byte) *scalar.Scalar {
	digest := sha512.Sum512(slices.Concat(parts...))
	return must(scalar.NewFromBytesModOrderWide(digest[:]))
}

// must unwraps calls that fail only on a wrong length, which is fixed here.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
