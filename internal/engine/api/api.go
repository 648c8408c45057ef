// Package api holds the messages that a log's clients and its service exchange,
// the strict reader for them, and the client's transport. The service's
// openapi.yaml is the contract.
package api

import (
	"fmt"
	"net/url"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// MaxWait is the longest that a service keeps one claim waiting.
const MaxWait = 30 * time.Second

// NoBody is the code for a body or a state record that is certainly not there.
const NoBody = "no_body"

// StateRoute serves the log's raw records to our own Go client. It is no part of
// the contract, because records change with [rules.Layout].
const StateRoute = "/internal/state"

// StatePath asks for the record under a key, in the layout that this build reads.
func StatePath(key string) string {
	return fmt.Sprintf("%s?layout=%d&key=%s", StateRoute, rules.Layout, url.QueryEscape(key))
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

// AgentsKinds are the kinds that an agent may draft about its own actions. Sending
// one of them twice is harmless.
var AgentsKinds = []receipt.Kind{receipt.KindOutcome, receipt.KindDispatch, receipt.KindDelivery, receipt.KindClearing}
