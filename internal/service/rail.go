package service

import (
	"encoding/json"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

func (s *Server) rail(name string) (*rail.Rail, error) {
	if r := s.Rails[name]; r != nil {
		return r, nil
	}
	return rail.Builtin(name)
}

// spellAmount writes an amount in a provider's units, so that a client can send
// what was authorized and nothing else.
func (c *call) spellAmount() error {
	var given struct {
		Amount   string `json:"amount"`
		Currency string `json:"currency"`
	}
	if err := c.read(&given); err != nil {
		return err
	}
	r, err := c.server.rail(c.request.PathValue("name"))
	if err != nil {
		return api.BadRequest("%v", err)
	}
	minor, whole := money.Shift(given.Amount, 0)
	amount, ok := r.Spell(minor, given.Currency)
	if !whole || !ok || given.Currency == "" {
		return api.BadRequest("%.40q is not an amount of %.20q that the provider can take", given.Amount, given.Currency)
	}
	return c.ok(map[string]string{"amount": amount}, nil)
}

// sortReply says what a provider's reply proves, by that provider's rail, so that a
// client in another language needs no table of its own. It stores nothing.
func (c *call) sortReply() error {
	var sent struct {
		Sends   *int            `json:"sends"`
		Attempt int             `json:"attempt"`
		Status  int             `json:"status"`
		Headers json.RawMessage `json:"headers"`
		Body    string          `json:"body"`
	}
	if err := c.read(&sent); err != nil {
		return err
	}
	r, err := c.server.rail(c.request.PathValue("name"))
	if err != nil {
		return api.BadRequest("%v", err)
	}
	times := 2 // a caller that cannot count may have sent several
	if sent.Sends != nil {
		times = *sent.Sends
	}
	var reply *rail.Reply
	switch replied := sent.Status != 0 || sent.Body != "" || len(sent.Headers) > 0; {
	case times < 0 || replied && (times == 0 || sent.Status < 100 || sent.Status > 599):
		return api.BadRequest("a reply needs an HTTP status, and at least one send")
	case replied:
		reply = &rail.Reply{Status: sent.Status, Header: http.Header{}, Body: []byte(sent.Body)}
		var headers map[string]string
		if sent.Headers != nil && json.Unmarshal(sent.Headers, &headers) != nil {
			return api.BadRequest("at $.headers: must be an object of strings")
		}
		for name, value := range headers {
			reply.Header.Set(name, value)
		}
	}
	return c.sendSorted(r.Sort(reply, rail.Sent{Times: times, Retry: sent.Attempt > 1}).Outcome)
}

// sendSorted answers with an outcome, in the members that settle takes.
func (c *call) sendSorted(v chain.Outcome) error {
	if !json.Valid(v.Result) {
		v.Result = nil
	}
	return c.ok(struct {
		Status     receipt.Status    `json:"status"`
		Code       string            `json:"code,omitzero"`
		Reason     string            `json:"reason,omitzero"`
		ProviderID string            `json:"provider_id,omitzero"`
		Confirmed  receipt.Confirmed `json:"confirmed,omitzero"`
		Result     json.RawMessage   `json:"result,omitzero"`
	}{v.Status, v.Code, v.Reason, v.ProviderID, v.Confirmed, v.Result}, nil)
}
