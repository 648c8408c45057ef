package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// safeAgent owns the request_ids of callers whose token names no agent.
const safeAgent = "safeagent"

// readLoosely reads a body as SafeAgent does: it may be absent, and have other members.
func (c *call) readLoosely(v any) error {
	data, err := c.body()
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	return api.ReadKnown(data, v)
}

// safeAgentClaim takes either form on either route. SafeAgent's published
// example posts a tuple and pays on any status but SKIP, so a tuple that must
// wait gets a reply with no status.
func (c *call) safeAgentClaim() error {
	var sent struct {
		RequestID string `json:"request_id"`
		Action    string `json:"action"`
		Agent     string `json:"agent_id"`
		Type      string `json:"action_type"`
		Scope     string `json:"scope"`
		Timestamp string `json:"timestamp"`
	}
	if err := c.readLoosely(&sent); err != nil {
		return err
	}
	in := chain.Intent{Agent: sent.Agent, Type: sent.Type, Scope: sent.Scope, Timestamp: sent.Timestamp}
	switch {
	case sent.RequestID != "" && sent.Action != "":
		in = chain.Intent{Agent: cmp.Or(c.Agent, safeAgent), Type: sent.Action, Scope: sent.RequestID, ID: sent.RequestID}
	case sent.RequestID != "" || sent.Type == "":
		return api.BadRequest("give request_id and action, or agent_id, action_type and scope")
	}
	answer, err := c.ask(in)
	if err != nil {
		return err
	}
	out := jsonval.Object{}.With("request_id", cmp.Or(in.ID, answer.Ref)).With("status", answer.Status)
	switch {
	case answer.Status == chain.Proceed:
		out = out.With("action_ref", answer.Ref).With("idempotency_key", answer.IdempotencyKey).With("settlement_token", answer.Claim)
	case answer.Status == chain.Skip:
		out = out.With("action_ref", answer.Ref).With("existing", jsonval.Body(answer.Result))
	case in.ID != "" && (answer.Status == chain.Pending || answer.Status == chain.Unknown):
		out = out.With("status", chain.Pending)
	default:
		return c.json(http.StatusConflict, map[string]string{"detail": string(answer.Status) + ": " + answer.Reason})
	}
	return c.ok(out, nil)
}

// requested returns the action that a request_id names: the caller's own id, or
// the action_ref of a tuple.
func (c *call) requested(id string) (receipt.Action, error) {
	ref, err := c.log().Named(c.ctx, cmp.Or(c.Agent, safeAgent), id)
	if ref = cmp.Or(ref, folded(id)); err == nil && !syntax.IsHex(ref, 64) {
		err = chain.ErrNoAction
	}
	var a receipt.Action
	if err == nil {
		a, err = c.action(ref)
	}
	if errors.Is(err, chain.ErrNoAction) {
		err = api.Errorf("no_action", "request_id not found")
	}
	return a, err
}

func (c *call) safeAgentSettle() error {
	var sent struct {
		Result json.RawMessage `json:"result"`
	}
	if err := c.readLoosely(&sent); err != nil {
		return err
	}
	id, status := c.request.PathValue("request_id"), "already_committed"
	a, err := c.requested(id)
	if err = cmp.Or(err, c.leaveToGateway(&a.Intent)); err == nil {
		a.Claim, err = c.settled(&a)
	}
	if err == nil && a.State != receipt.Succeeded {
		status = "committed"
		a, err = c.server.Log.Settle(c.ctx, a.Claim, chain.Outcome{Status: receipt.Succeeded, Result: sent.Result, Actor: c.Actor("")})
	}
	if err == nil && a.State != receipt.Succeeded {
		return c.json(http.StatusConflict, map[string]string{"detail": "this is recorded, but the action is " + string(a.State) + "; ask a person"})
	}
	return c.ok(map[string]string{"status": status, "request_id": id}, err)
}

// settled returns the claim id of the attempt that a settle reports: the settlement
// token, which SafeAgent's newer clients send back, or else the latest.
func (c *call) settled(a *receipt.Action) (string, error) {
	claim := folded(c.request.Header.Get("X-SafeAgent-Settlement-Token"))
	if claim == "" || claim == a.Claim {
		return a.Claim, nil
	}
	if syntax.IsHex(claim, 64) {
		if ref, err := c.log().Claimed(c.ctx, claim); ref == a.Ref || err != nil && wire.Code(err) != "no_authorization" {
			return claim, err
		}
	}
	return "", api.Errorf(api.Forbidden, "the settlement token is not one of this request_id")
}

var (
	openStates      = []receipt.Status{receipt.Pending, receipt.Unknown, receipt.Disputed}
	safeAgentStates = map[string][]receipt.Status{
		"pending": openStates, "committed": {receipt.Succeeded}, "": append([]receipt.Status{receipt.Succeeded}, openStates...),
	}
)

type auditItem struct {
	RequestID string          `json:"request_id"`
	Action    string          `json:"action"`
	Status    string          `json:"status"`
	Result    json.RawMessage `json:"result"`
	Claimed   float64         `json:"claimed_at"`
	Committed *float64        `json:"committed_at"`
	Agent     string          `json:"agent_id"`
}

func (c *call) safeAgentAudit() error {
	q := c.query()
	filter := chain.Query{Agent: q.agent(), Type: q.text("action"), Since: q.unixTime("from_ts"), Until: q.unixTime("to_ts")}
	if !filter.Until.IsZero() { // to_ts is part of the range
		filter.Until = filter.Until.Add(time.Millisecond)
	}
	if filter.States = safeAgentStates[folded(q.text("status"))]; filter.States == nil {
		q.failf("status must be PENDING or COMMITTED")
	}
	limit, offset := q.number("limit", usualPage, 1, largestPage), q.number("offset", 0, 0, math.MaxInt64)
	if q.err != nil {
		return q.err
	}
	items, total, room := []auditItem{}, int64(0), maxRequest
	for a, err := range c.server.Log.List(c.ctx, filter) {
		if total++; err == nil && total > offset && total-offset <= limit {
			var item auditItem
			item, err = c.auditItem(&a)
			items, room = append(items, item), room-len(item.Result)
		}
		if err != nil {
			return err
		}
		if room < 0 && len(items) > 1 {
			return api.Errorf("too_large", "the results on this page are past the limit of 24 MiB; give a smaller limit")
		}
	}
	return c.ok(map[string]any{"items": items, "total": total, "limit": limit, "offset": offset}, nil)
}

func (c *call) auditItem(a *receipt.Action) (auditItem, error) {
	seconds := func(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
	item := auditItem{RequestID: cmp.Or(a.Intent.ID, a.Ref), Action: a.Intent.Type, Status: "PENDING", Claimed: seconds(a.Created), Agent: a.Intent.Agent}
	if a.State != receipt.Succeeded {
		return item, nil
	}
	result, err := c.server.Log.Body(c.ctx, a.Ref, a.ResultDigest)
	item.Status, item.Committed, item.Result = "COMMITTED", new(seconds(a.Updated)), jsonval.Body(result)
	return item, err
}

// safeAgentSweep frees nothing: a claim that has lapsed may have paid.
func (c *call) safeAgentSweep() error {
	stale := 0
	for _, err := range c.server.Log.List(c.ctx, chain.Query{Agent: c.Agent, States: []receipt.Status{receipt.Unknown, receipt.Disputed}}) {
		if err != nil {
			return err
		}
		stale++
	}
	return c.ok(map[string]any{"swept": 0, "stale_pending": stale, "requires_reconciliation": stale, "action": "none"}, nil)
}
