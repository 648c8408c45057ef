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

	// What is known of the effect.
	ProviderID    string    `json:"provider_id,omitzero"`
	Confirmed     Confirmed `json:"confirmed,omitzero"`
	ResultDigest  string    `json:"result_digest,omitzero"`
	ResultOmitted bool      `json:"result_omitted,omitzero"`
	// Code is the short cause of the state, if one was given or found.
	Code string `json:"code,omitzero"`

	Replays  int64 `json:"replays,omitzero"`
	Refusals int64 `json:"refusals,omitzero"`
}
