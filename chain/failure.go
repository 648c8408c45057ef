package chain

import (
	"errors"

	"github.com/counterfoil/counterfoil/receipt"
)

// Failed marks an error as a definite failure, for [Log.Do]: no request of this
// attempt took effect. The next attempt keeps the idempotency key. A timeout, a
// reset or a 5xx is not definite. Failed(nil) is nil.
func Failed(err error) error { return mark(receipt.Failed, err) }

// Declined marks an error as a failure that the provider stored under the
// idempotency key and would replay, such as a card decline. Only this gives the
// next attempt a new key. Declined(nil) is nil.
func Declined(err error) error { return mark(receipt.Declined, err) }

type marked struct {
	status receipt.Status
	error
}

func mark(status receipt.Status, err error) error {
	if err == nil {
		return nil
	}
	return &marked{status, err}
}

func (m *marked) Unwrap() error { return m.error }

// statusOf takes the outermost mark. It does not look inside errors that were
// joined: one definite failure says nothing of the others.
func statusOf(err error) receipt.Status {
	for ; err != nil; err = errors.Unwrap(err) {
		if m, ok := err.(*marked); ok { //nolint:errorlint // errors.As would look inside a join
			return m.status
		}
	}
	return receipt.Unknown
}
