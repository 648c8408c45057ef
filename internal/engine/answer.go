package engine

import (
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Answer is a chain.Answer, in the JSON that a service sends.
type Answer struct {
	Status         string            `json:"status"`
	Ref            string            `json:"action_ref,omitzero"`
	IdempotencyKey string            `json:"idempotency_key,omitzero"`
	FirstKey       string            `json:"first_key,omitzero"`
	Claim          string            `json:"claim,omitzero"`
	Attempt        int               `json:"attempt,omitzero"`
	Amount         string            `json:"amount,omitzero"`
	Expires        time.Time         `json:"expires,omitzero"`
	Result         []byte            `json:"result_base64,omitzero"`
	ResultDigest   string            `json:"result_digest,omitzero"`
	ResultOmitted  bool              `json:"result_omitted,omitzero"`
	ProviderID     string            `json:"provider_id,omitzero"`
	Confirmed      receipt.Confirmed `json:"confirmed,omitzero"`
	Settled        time.Time         `json:"settled,omitzero"`
	ReversedAmount string            `json:"reversed_amount,omitzero"`
	ReversedBy     []string          `json:"reversed_by,omitzero"`
	Code           string            `json:"code,omitzero"`
	Reason         string            `json:"reason,omitzero"`
	Fields         []string          `json:"fields,omitzero"`
	BlockedBy      string            `json:"blocked_by,omitzero"`
	Limit          *receipt.Limit    `json:"limit,omitzero"`
	Request        string            `json:"request,omitzero"`
	Would          string            `json:"would,omitzero"`
	ToSign         *receipt.Intent   `json:"to_sign,omitzero"`
}

func newAnswer(ruling rules.Ruling) Answer {
	a := Answer{Status: ruling.Answer, Code: ruling.Code, Reason: ruling.Reason, Fields: ruling.Fields, BlockedBy: ruling.BlockedBy,
		Limit: ruling.Limit, Request: ruling.Request}
	action := ruling.Action
	if action == nil {
		return a
	}
	a.Ref = action.Ref
	if a.Status != rules.Conflict {
		a.IdempotencyKey, a.Attempt = action.IdempotencyKey, action.Attempt
	}
	if action.State == receipt.Pending && a.Status == rules.Pending {
		a.Expires = action.Expires
	}
	if a.Status == rules.Skip {
		a.SetEffect(action)
		a.ReversedBy = action.ReversedBy // for addReversals to replace
	}
	return a
}

// SetEffect fills in what an action that has succeeded did.
func (a *Answer) SetEffect(action *receipt.Action) {
	a.ResultDigest, a.ResultOmitted = action.ResultDigest, action.ResultOmitted
	a.ProviderID, a.Confirmed, a.Settled = action.ProviderID, action.Confirmed, action.Updated
	a.Amount = action.Amount()
}

func proceed(action *receipt.Action, fingerprint string) Answer {
	return Answer{Status: rules.Proceed, Ref: action.Ref, IdempotencyKey: action.IdempotencyKey, FirstKey: receipt.IdempotencyKey(fingerprint, 0),
		Claim: action.Claim, Attempt: action.Attempt, Expires: action.Expires, Amount: action.Amount()}
}
