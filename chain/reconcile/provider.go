package reconcile

import (
	"context"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// Stored500 is the Code for an unknown outcome that the provider stored under the
// idempotency key. It may still complete such a request while it keeps the key.
const Stored500 = "stored_500"

// ApprovalRequired is the Code for an unknown outcome that the provider will carry
// out by itself if a person approves it. Such an action is not called missing
// until the evidence says that it can no longer be approved.
const ApprovalRequired = rules.ApprovalRequired

// A Provider reads one provider's records. It never writes to them.
type Provider struct {
	// Name is what a payment gives as its Provider.
	Name string

	// KeyLifetime is how long the provider keeps an idempotency key.
	KeyLifetime time.Duration
	// FlightTime is how long after the lease a request can still take effect.
	FlightTime time.Duration
	// LookupLag is how long an effect can then take to show in what Find reads.
	LookupLag time.Duration
	// Conclusive says that a payment found missing can never take effect, as when
	// its signature has expired. Its retry then needs no key and no second look.
	Conclusive bool

	// Covers, if set, says whether an action is of a kind that this provider handles.
	Covers func(*receipt.Action) bool
	// Find returns the evidence for each query, in order. It must report a record
	// that it could not read as an error, and never as no record. It may be called
	// from several goroutines.
	Find func(context.Context, []Query) ([]Evidence, error)
	// Has, if set, says whether the account that Find reads has a record with this
	// id; the error is [errors.ErrUnsupported] if the id is not of the provider's form.
	// Nothing is called missing from an account that lacks the log's latest payments,
	// nor, if the log has none, once the idempotency key may have been pruned.
	Has func(ctx context.Context, id string) (bool, error)
	// Batch is the most queries for one call of Find. The default is 1,000.
	Batch int
}

// keyMargin is how long a key must yet last for a retry to be sent under it.
const keyMargin = time.Hour

// guardsRetry reports whether the provider would keep a retry now from paying twice.
func (p *Provider) guardsRetry(a *receipt.Action, now time.Time) bool {
	return p.Conclusive || now.Add(keyMargin).Before(rules.Earliest(a).Add(p.KeyLifetime))
}

// A Query asks what the provider holds for an action, in any of its attempts.
type Query struct {
	Action receipt.Action
	// FirstKey is the first idempotency key. Unlike the action_ref, it is the same
	// in a payment that was made before the log was restored.
	FirstKey string
	// Since is the earliest that a request can have been sent, by the log's clock.
	Since time.Time
	// Dispatches are the bodies of the action's dispatches, oldest first. One that
	// has been erased is nil.
	Dispatches [][]byte
	// Operations holds the operation in each attempt's context, which may say where
	// its request went.
	Operations []string
	// ReversesID is the provider's id of the payment that the action reverses, if any.
	ReversesID string
	// AwaitsApproval says that an attempt ended with the code [ApprovalRequired].
	AwaitsApproval bool
}

// Evidence is the answer to one Query.
type Evidence struct {
	Records []Record
	// Time is the provider's own time, no later than the start of the lookup.
	// Without it an action is missing only once this process has itself watched
	// the lease and the flight time pass.
	Time time.Time
	// Err says that the records could not all be read.
	Err error
	// Unlisted, if set, says where an effect could be that was not looked for. The
	// lack of a record then proves nothing.
	Unlisted string
	// ApprovalClosed says that no request of the action can be approved any more.
	ApprovalClosed bool
	// Refunds are those that make up the records' Refunded, as far as they are known.
	Refunds []Refund
}

// A Refund gives back part of a payment. It is the log's own if its ID confirms an
// action, or if Ref, from its tag, is an action's.
type Refund struct{ ID, Ref, Amount string }

// A Record is one payment, or other effect, as the provider holds it.
type Record struct {
	ID string `json:"id"`
	// Alias is a second id of the same payment, such as a PaymentIntent's charge.
	Alias string `json:"alias,omitzero"`
	// State is [receipt.Succeeded], [receipt.Pending] while it could still take
	// effect, or [receipt.Failed]. ProviderStatus is the provider's own word.
	State          receipt.Status `json:"state"`
	ProviderStatus string         `json:"provider_status,omitzero"`
	receipt.Confirmed
	// Refunded is how much of the amount has been given back.
	Refunded string `json:"refunded,omitzero"`
	// Cleared says that the funds have cleared.
	Cleared bool `json:"cleared,omitzero"`
	// Mismatch is a short code for a fault that only the provider can see, such as
	// "charged_back". It makes the action disputed.
	Mismatch string `json:"mismatch,omitzero"`
	// Unpriced says that the record shows the effect but has no amount to compare,
	// as when later actions have changed it.
	Unpriced bool `json:"-"`
}
