// Package api holds the messages that a log's clients and its service exchange,
// the strict reader for them, and the client's transport. The service's
// openapi.yaml is the contract.
package api

import (
	"encoding/json"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// MaxWait is the longest that a service keeps one claim waiting.
const MaxWait = 30 * time.Second

// NoBody is the code for a body or a state record that is certainly not there.
const NoBody = "no_body"

// A Claim is a chain.Intent.
type Claim struct {
	Agent      string           `json:"agent_id"`
	Type       string           `json:"action_type"`
	Scope      string           `json:"scope"`
	ID         *string          `json:"id,omitzero"`
	Args       json.RawMessage  `json:"args,omitzero"`
	ArgsDigest string           `json:"args_digest,omitzero"`
	Payment    *receipt.Payment `json:"payment,omitzero"`
	Reverses   string           `json:"reverses,omitzero"`
	Context    receipt.Context  `json:"context,omitzero"`
	Reason     string           `json:"reason,omitzero"`
	Mandate    string           `json:"mandate_id,omitzero"`
	Admission  string           `json:"admission,omitzero"`
	WaitMS     int64            `json:"wait_ms,omitzero"`
	LeaseMS    *int64           `json:"lease_ms,omitzero"`
	Tagged     bool             `json:"tagged,omitzero"`
	Timestamp  string           `json:"timestamp,omitzero"`
	Secret     string           `json:"secret,omitzero"`
	Actor      string           `json:"actor,omitzero"`
}

// A Draft is a receipt to sign, with the bodies whose digests it holds.
type Draft struct {
	Receipt receipt.Receipt `json:"receipt"`
	Bodies  [][]byte        `json:"bodies,omitzero"`
}

// Appended is a receipt as it was signed, if it was new, and its action afterwards.
type Appended struct {
	Receipt receipt.Receipt `json:"receipt,omitzero"`
	Action  receipt.Action  `json:"action,omitzero"`
}

// A Page is part of a listing.
type Page struct {
	Actions []receipt.Action `json:"actions"`
	Next    int64            `json:"next,omitzero"`
}
