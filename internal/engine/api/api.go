// Package api holds the messages that a log's clients and its service exchange,
// the strict reader for them, and the client's transport. The service's
// openapi.yaml is the contract.
package api

import (
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// MaxWait is the longest that a service keeps one claim waiting.
const MaxWait = 30 * time.Second

// NoBody is the code for a body that is certainly not there.
const NoBody = "no_body"

// QuestionRoute answers the engine's questions for our own Go client. It is no part
// of the contract in openapi.yaml.
const QuestionRoute = "/internal/question"

// A Draft is a receipt to sign, with the bodies whose digests it holds.
type Draft struct {
	Receipt receipt.Receipt `json:"receipt"`
	Bodies  [][]byte        `json:"bodies,omitzero"`
}

// NewDraft leaves out the bodies that are empty, which are no bodies.
func NewDraft(r *receipt.Receipt, bodies [][]byte) *Draft {
	return &Draft{*r, slices.DeleteFunc(slices.Clone(bodies), func(data []byte) bool { return len(data) == 0 })}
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

// AgentsKinds are the kinds that an agent may draft about its own actions. Sending
// one of them twice is harmless.
var AgentsKinds = []receipt.Kind{receipt.KindOutcome, receipt.KindDispatch, receipt.KindDelivery, receipt.KindClearing}
