package receipt

import "time"

// An Action is what the receipts about one action_ref add up to.
type Action struct {
	Ref    string `json:"action_ref"`
	State  Status `json:"state"`
	Intent Intent `json:"intent"`
	// Seq and Created are those of the first authorization.
	Seq     int64     `json:"seq"`
	Created time.Time `json:"created"`
	// Revision is the hash of the last receipt that bore on the state, and
	// Updated is its time. A finding must name the revision that it saw.
	Revision string    `json:"revision"`
	Updated  time.Time `json:"updated"`

	// The latest attempt.
	Attempt        int       `json:"attempt"`
	Claim          string    `json:"claim"`
	Expires        time.Time `json:"expires"`
	IdempotencyKey string    `json:"idempotency_key"`
	Task           string    `json:"task,omitzero"`
	Tagged         bool      `json:"tagged,omitzero"`
	Grant          *Grant    `json:"grant,omitzero"`
	// Clamped is the amount that a mandate fixed for a payment of "up to" an amount.
	Clamped string `json:"clamped,omitzero"`
	// Dispatch is the last signed payment of any attempt.
	Dispatch *Dispatch `json:"dispatch,omitzero"`
	// Since, after a restore, is the earliest that a forgotten attempt can have run.
	Since time.Time `json:"since,omitzero"`

	// What is known of the effect.
	ProviderID    string    `json:"provider_id,omitzero"`
	Confirmed     Confirmed `json:"confirmed,omitzero"`
	ResultDigest  string    `json:"result_digest,omitzero"`
	ResultOmitted bool      `json:"result_omitted,omitzero"`
	// Code is the short cause of the state, if one was given or found.
	Code string `json:"code,omitzero"`

	// Matched says that the provider's record confirms the success.
	Matched bool `json:"matched,omitzero"`
	// Cosigners are the keys, in hex, that have cosigned one of its outcomes.
	Cosigners []string `json:"cosigners,omitzero"`

	// After the payment.
	Delivered  time.Time `json:"delivered,omitzero"`
	Cleared    time.Time `json:"cleared,omitzero"`
	OrderID    string    `json:"order_id,omitzero"`
	DeliveryID string    `json:"delivery_id,omitzero"`
	// ReversedBy are the actions that name this one as what they reverse.
	ReversedBy []string `json:"reversed_by,omitzero"`
	// Erased is when the bodies that it then had were removed.
	Erased time.Time `json:"erased,omitzero"`

	Replays  int64 `json:"replays,omitzero"`
	Refusals int64 `json:"refusals,omitzero"`

	// ClaimKey and OutcomeKey are the agent's keys that signed the latest attempt, and
	// the last outcome of it. Each is empty if that was not signed.
	ClaimKey   string `json:"claim_key,omitzero"`
	OutcomeKey string `json:"outcome_key,omitzero"`
	// Reruns counts the times that a trial log let it run where a real one would not have.
	Reruns int64 `json:"reruns,omitzero"`
}

// Amount returns the amount that was authorized, or "" if it is no payment.
func (a *Action) Amount() string {
	switch {
	case a.Intent.Payment == nil:
		return ""
	case a.Clamped != "":
		return a.Clamped
	}
	return a.Intent.Payment.Amount
}
