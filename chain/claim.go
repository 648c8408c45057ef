package chain

import (
	"context"
	"errors"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Intent is an action that a caller wants to take. Two calls are the same
// action when the fields from Agent to Reverses are equal. To repeat an action on
// purpose, give it a new ID; without RepeatAfter, nothing ages out.
type Intent struct {
	Agent string // who acts
	Type  string // what it does, such as "payment.send"
	Scope string // the thing acted on, such as "invoice:1042"
	// ID is the caller's own name for the action; "" means that it has none. The
	// same ID with other content is a [Conflict], unless the earlier action failed.
	ID string
	// Args is any value that encoding/json marshals, or a json.RawMessage. It is
	// stored beside the chain. To store nothing, give its [receipt.Digest] as
	// ArgsDigest instead. What JSON would lose is refused, such as a struct with no
	// exported field or a number with more digits than a double holds. Where a struct
	// has exported fields, only those count.
	Args       any
	ArgsDigest string
	Payment    *receipt.Payment
	// Reverses names the action that this one refunds or undoes, by its action_ref
	// or by the provider id with which it succeeded.
	Reverses string

	// Context and Reason say what led to the claim, and may change between retries.
	Context receipt.Context
	Reason  string
	// Mandate names the one to draw on, where several cover the action. Admission
	// is the signed verdict that a mandate with an issuer asks for.
	Mandate, Admission string
	// Wait is how long to go on asking while the answer is [Pending], or the action
	// awaits approval.
	Wait time.Duration
	// Lease is the time allowed for sending. The default is five minutes.
	Lease time.Duration
	// Tagged promises that the caller puts the action_ref and the first
	// idempotency key in the provider's metadata, so that the payment can be found.
	Tagged bool
	// Timestamp, such as "2026-05-23T00:00:00.000Z", is for a caller who needs the
	// same action_ref as another implementation. It plays no part in finding an action.
	Timestamp string
	// Secret, random for each call, lets a caller whose answer was lost ask again:
	// the same Secret gets the same PROCEED while the claim is pending.
	Secret string
	// Actor overrides [Options].Actor.
	Actor string
	// RepeatAfter makes the same intent a new action once that long has passed since a
	// caller was first given its success. It never frees an action that is open. A retry
	// that comes later than this acts again, so choose more than any retry can take.
	RepeatAfter time.Duration
	// AgentSignature passes on one that the agent made elsewhere. To sign, set [Options].AgentKey.
	AgentSignature *receipt.AgentSignature
}

// Claim asks leave to act. The error is nil only when the answer is [Proceed],
// so `if err == nil { pay() }` is safe. Any other answer comes with its [Status]
// as the error; an error with no status means that the log could not answer.
//
// After Proceed, act before Expires and then call [Log.Settle].
func (l *Log) Claim(ctx context.Context, in Intent) (Answer, error) {
	req, err := l.engine().Prepare(api.Intent(in))
	if err != nil {
		return Answer{}, err
	}
	given, err := l.engine().Ask(ctx, req)
	return verdict(&given, err)
}

// verdict gives every answer but Proceed its error.
func verdict(given *engine.Answer, err error) (Answer, error) {
	answer := answerOf(given)
	switch {
	case answer.Status == "":
		return answer, err
	case err != nil:
		return answer, errors.Join(answer.err(), err)
	}
	return answer, answer.err()
}
