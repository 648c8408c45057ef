package chain

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Status is the answer to a claim. Each but Proceed is also the error that
// comes with that answer: test for one with errors.Is(err, chain.Pending).
type Status string

// The answers to a claim.
const (
	Proceed  Status = rules.Proceed  // the authorization is durable: act now, once
	Skip     Status = rules.Skip     // it is already done; here is the result
	Pending  Status = rules.Pending  // it is under way
	Unknown  Status = rules.Unknown  // it may have taken effect; the provider's record or a person must say
	Conflict Status = rules.Conflict // the id already names an action with other content
	Denied   Status = rules.Denied   // it is paused, or past a limit
)

// Error returns the status as it is spelled.
func (s Status) Error() string { return string(s) }

// An Answer is the log's reply to a claim.
type Answer struct {
	Status Status `json:"status"`
	// Ref names the action. It is empty when a claim is turned away before any
	// action exists for it, and names the earlier action in a Conflict.
	Ref string `json:"action_ref,omitzero"`
	// IdempotencyKey is for the provider, who can then catch a duplicate too.
	IdempotencyKey string `json:"idempotency_key,omitzero"`
	// FirstKey is the key before any decline. With Ref, it tags a payment.
	FirstKey string `json:"first_key,omitzero"`

	// Claim is what [Log.Settle] takes. Only Proceed has one.
	Claim   string `json:"claim,omitzero"`
	Attempt int    `json:"attempt,omitzero"`
	// Amount is what to pay: the intent's, unless a mandate has clamped it.
	Amount string `json:"amount,omitzero"`
	// Expires is the end of the lease: send nothing after it.
	Expires time.Time `json:"expires,omitzero"`

	// Result is what the action returned, byte for byte. ResultOmitted says that it
	// had a result of which only the digest is kept.
	Result        []byte            `json:"-"`
	ResultDigest  string            `json:"result_digest,omitzero"`
	ResultOmitted bool              `json:"result_omitted,omitzero"`
	ProviderID    string            `json:"provider_id,omitzero"`
	Confirmed     receipt.Confirmed `json:"confirmed,omitzero"`
	// Settled is when the success was recorded.
	Settled time.Time `json:"settled,omitzero"`
	// ReversedBy are the actions that have since undone it, or are undoing it, and
	// ReversedAmount is how much of a payment has been given back. A Skip does not
	// do it again: that needs a new ID.
	ReversedAmount string   `json:"reversed_amount,omitzero"`
	ReversedBy     []string `json:"reversed_by,omitzero"`

	// Code and Reason say why the claim may not proceed, to programs and to agents.
	Code   string `json:"code,omitzero"`
	Reason string `json:"reason,omitzero"`
	// Fields are those that differ, in a Conflict.
	Fields []string `json:"fields,omitzero"`
	// BlockedBy is the action_ref of another action that stands in the way.
	BlockedBy string `json:"blocked_by,omitzero"`
	// Limit is the one that denied the claim; Request, the approval that it awaits.
	Limit   *receipt.Limit `json:"limit,omitzero"`
	Request string         `json:"request,omitzero"`

	// Would, with Proceed from a trial log, is what a real log would have answered
	// instead. Code and Reason then say why.
	Would Status `json:"would,omitzero"`
	// ToSign, with the code "sign_again", is the intent that the agent must sign, for Attempt.
	ToSign *receipt.Intent `json:"to_sign,omitzero"`
}

// MarshalJSON gives the result as "result" if it is JSON or text, and as
// "result_base64" if it is neither.
func (a Answer) MarshalJSON() ([]byte, error) {
	type members Answer
	out := struct {
		members
		Result json.RawMessage `json:"result,omitzero"`
		Binary []byte          `json:"result_base64,omitzero"`
	}{members: members(a)}
	if out.Result = jsonval.Body(a.Result); out.Result == nil && len(a.Result) > 0 {
		out.Binary = a.Result
	}
	return jsonval.Marshal(out)
}

func (a *Answer) err() error {
	if a.Status == Proceed {
		return nil
	}
	return fmt.Errorf("%w: %s", a.Status, a.Reason)
}

func answerOf(a *engine.Answer) Answer {
	return Answer{Status: Status(a.Status), Ref: a.Ref, IdempotencyKey: a.IdempotencyKey, FirstKey: a.FirstKey,
		Claim: a.Claim, Attempt: a.Attempt, Amount: a.Amount, Expires: a.Expires,
		Result: a.Result, ResultDigest: a.ResultDigest, ResultOmitted: a.ResultOmitted,
		ProviderID: a.ProviderID, Confirmed: a.Confirmed, Settled: a.Settled, ReversedAmount: a.ReversedAmount, ReversedBy: a.ReversedBy,
		Code: a.Code, Reason: a.Reason, Fields: a.Fields, BlockedBy: a.BlockedBy, Limit: a.Limit, Request: a.Request,
		Would: Status(a.Would), ToSign: a.ToSign}
}
