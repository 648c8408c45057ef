// Package anchor gives a log's checkpoint to outsiders, and appends their answers
// as receipts. An auditor can then tell if the key holder rewrote what came before.
//
// An anchor is evidence only: it authorizes nothing, and no claim waits for one.
// A target learns the log's name, size and root, and nothing about any action.
// A URL may hold a credential; only its host goes into a receipt or an error.
// docs/auditors/anchors.md has the formats, and what each target proves.
package anchor

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"math"
	"math/big"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/receipt"
)

// ErrDiverged means that a witness has seen a history which the log does not
// extend: the log was rewritten, or restored from a backup.
var ErrDiverged = anchor.ErrDiverged

// A Target is an outsider who gives anchors. Making one contacts nothing, and
// a fault in its arguments is returned by [Target.Send].
type Target struct {
	target anchor.Target
	err    error
}

// Witness is a C2SP witness at a URL prefix. Its answer must be signed by key,
// a verifier-key line; if key is "", only the answer's form is checked.
func Witness(url, key string) Target {
	var keys []attest.Witness
	if key != "" {
		parsed, err := attest.ParseWitness(key)
		if err != nil {
			return Target{err: err}
		}
		keys = append(keys, parsed)
	}
	t, err := anchor.NewWitness(url, keys)
	return Target{t, err}
}

// TSA is an RFC 3161 time-stamp authority. Its certificate must lead to one of
// roots; if roots is nil, any issuer will do.
func TSA(url string, roots *x509.CertPool) Target {
	var trusted []attest.Root
	if roots != nil {
		trusted = append(trusted, attest.Root{Pool: roots})
	}
	t, err := anchor.NewAuthority(url, trusted)
	return Target{t, err}
}

// EVM is a chain such as Base, reached through the node at url. The key, in hex,
// is that of an account which only this log uses. No transaction's gas costs
// more than maxFee, in wei.
func EVM(url, key string, maxFee *big.Int) Target {
	t, err := anchor.NewEVM(url, []byte(key), maxFee)
	return Target{t, err}
}

// Send anchors the log as it is now, and returns the anchor's receipt.
//
// On a chain it waits for finality, which can take half an hour. If ctx or the
// process ends first, the next Send follows the same transaction and signs no
// other. If the log has grown only by its own anchoring, it pays for no new
// transaction and returns the last anchor.
func (t Target) Send(ctx context.Context, log *chain.Log) (receipt.Receipt, error) {
	if t.err != nil || t.target == nil {
		return receipt.Receipt{}, cmp.Or(t.err, errors.New("a Target comes from Witness, TSA or EVM"))
	}
	return anchor.Await(ctx, anchor.Held(log), t.target, math.MaxInt64, nil)
}
