package service

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/provider/resolve"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/receipt"
)

// operatorsKinds may be drafted by an operator, beside [api.AgentsKinds]. The
// rest come with work on the log's own files, such as a new key.
var operatorsKinds = []receipt.Kind{receipt.KindFinding, receipt.KindMandate, receipt.KindControl,
	receipt.KindApproval, receipt.KindCosignature, receipt.KindAnchor}

type outcome struct {
	Status         receipt.Status          `json:"status"`
	Result         json.RawMessage         `json:"result"`
	Binary         []byte                  `json:"result_base64"`
	ResultDigest   string                  `json:"result_digest"`
	ProviderID     string                  `json:"provider_id"`
	Confirmed      receipt.Confirmed       `json:"confirmed"`
	Code           string                  `json:"code"`
	Reason         string                  `json:"reason"`
	Revision       string                  `json:"revision"`
	Actor          string                  `json:"actor"`
	AgentSignature *receipt.AgentSignature `json:"agent_signature"`
}

// readOutcome returns an outcome or a finding; only a finding has a revision.
func (c *call) readOutcome(finding bool) (o chain.Outcome, revision string, err error) {
	var sent outcome
	if err := c.read(&sent); err != nil {
		return o, "", err
	}
	o = chain.Outcome{Status: sent.Status, Result: sent.Result, ResultDigest: sent.ResultDigest, ProviderID: sent.ProviderID,
		Confirmed: sent.Confirmed, Code: sent.Code, Reason: sent.Reason, Actor: c.Actor(sent.Actor), AgentSignature: sent.AgentSignature}
	if sent.Binary != nil {
		o.Result = sent.Binary
	}
	switch {
	case sent.Result != nil && sent.Binary != nil || o.Result != nil && o.ResultDigest != "":
		err = api.BadRequest("give only one of result, result_base64 and result_digest")
	case finding != (sent.Revision != ""):
		err = api.BadRequest("a finding needs the revision of the action as you saw it, and an outcome takes none")
	}
	return o, folded(sent.Revision), err
}

func (c *call) settle() error {
	claim := c.request.PathValue("claim")
	o, _, err := c.readOutcome(false)
	if err == nil {
		err = c.holds(claim)
	}
	if err != nil {
		return err
	}
	return c.ok(c.view(c.server.Log.Settle(c.ctx, claim, o)))
}

func (c *call) resolve() error {
	o, revision, err := c.readOutcome(true)
	if err != nil {
		return err
	}
	seen, err := c.log().Action(c.ctx, folded(c.request.PathValue("ref")))
	if err != nil {
		return err
	}
	var out struct {
		receipt.Action
		Warning string `json:"warning,omitzero"`
	}
	if o.Status == receipt.Failed && resolve.Needed(&seen) {
		if risk := resolve.Risks(c.ctx, c.server.Log, c.server.Reconciler, seen)[seen.Ref]; risk != "" {
			out.Warning = risk + "; a retry could make it happen twice"
		}
	}
	seen.Revision = revision
	if out.Action, err = c.view(c.log().Resolve(c.ctx, seen, engine.Outcome(o))); err == nil && o.Status == receipt.Succeeded {
		out.Warning, _, _ = c.log().SharedID(c.ctx, &out.Action, out.ProviderID) // it is recorded, whatever comes of this
	}
	return c.ok(&out, err)
}

func (c *call) dispatch() error {
	var sent struct {
		ID      string    `json:"id"`
		Body    []byte    `json:"body_base64"`
		Expires time.Time `json:"expires"`
		Actor   string    `json:"actor"`

		X402   string          `json:"x402"`
		Demand json.RawMessage `json:"x402_demand"`
	}
	if err := c.read(&sent); err != nil {
		return err
	}
	if sent.X402 != "" || sent.Demand != nil {
		if sent.ID != "" || sent.Body != nil || !sent.Expires.IsZero() {
			return api.BadRequest("x402 takes the place of id, body_base64 and expires")
		}
		return c.dispatchX402(sent.X402, sent.Demand, sent.Actor)
	}
	if len(sent.Body) == 0 {
		return api.BadRequest("a dispatch needs body_base64")
	}
	out, err := c.append(receipt.Receipt{Kind: receipt.KindDispatch, Claim: folded(c.request.PathValue("claim")), Actor: sent.Actor,
		Dispatch: &receipt.Dispatch{ID: sent.ID, Digest: canon.Sum(sent.Body), Expires: sent.Expires}}, sent.Body)
	return c.ok(out.Action, err)
}

// dispatchX402 records a payment header, if it pays just what was authorized.
func (c *call) dispatchX402(header string, demand []byte, actor string) error {
	claim := folded(c.request.PathValue("claim"))
	if err := c.holds(claim); err != nil {
		return err
	}
	ref, err := c.log().Claimed(c.ctx, claim)
	if err != nil {
		return err
	}
	action, err := c.action(ref)
	if err != nil {
		return err
	}
	draft, payment, err := x402.DispatchHeader(&action, claim, header, demand, c.log().Now())
	if err != nil {
		return err
	}
	draft.Actor = actor
	out, err := c.append(draft, payment.JSON)
	return c.ok(out.Action, err)
}

func followUp(kind receipt.Kind) route {
	return func(c *call) error {
		var sent struct {
			OrderID    string            `json:"order_id"`
			DeliveryID string            `json:"delivery_id"`
			ProviderID string            `json:"provider_id"`
			Confirmed  receipt.Confirmed `json:"confirmed"`
			Reason     string            `json:"reason"`
			Actor      string            `json:"actor"`
		}
		if err := c.read(&sent); err != nil {
			return err
		}
		r := receipt.Receipt{Kind: kind, Ref: folded(c.request.PathValue("ref")), Actor: sent.Actor,
			OrderID: sent.OrderID, DeliveryID: sent.DeliveryID, ProviderID: sent.ProviderID, Confirmed: sent.Confirmed}
		r.Confirmed.Currency, r.Confirmed.ConvertedCurrency = syntax.Currency(r.Confirmed.Currency), syntax.Currency(r.Confirmed.ConvertedCurrency)
		r.ReasonDigest = canon.SumText(sent.Reason)
		out, err := c.append(r, []byte(sent.Reason))
		return c.ok(out.Action, err)
	}
}

func (c *call) draft() error {
	var sent api.Draft
	if err := c.read(&sent); err != nil {
		return err
	}
	out, err := c.append(sent.Receipt, sent.Bodies...)
	if err == nil { // the canonical form is the fastest to write, and for the library to read
		c.send(http.StatusOK, "application/json", canon.Append(make([]byte, 0, 2048), &out))
	}
	return err
}

// append has the log sign a draft, if the caller may ask for that.
func (c *call) append(r receipt.Receipt, bodies ...[]byte) (out api.Appended, err error) {
	switch {
	case slices.Contains(api.AgentsKinds, r.Kind):
	case !slices.Contains(operatorsKinds, r.Kind):
		return out, api.Errorf(api.Forbidden, "a receipt of kind %.40q cannot be sent over HTTP", r.Kind)
	case c.Role == token.Agent && delegates(&r):
		if err := c.signAsAgent(&r); err != nil {
			return out, err
		}
	case c.Role != token.Operator:
		return out, c.may(Operators)
	}
	if r.Claim != "" {
		err = c.holds(r.Claim)
	}
	if r.Ref != "" && c.Role == token.Agent && err == nil {
		_, err = c.action(r.Ref)
	}
	if err != nil {
		return out, err
	}
	r.Actor = c.Actor(r.Actor)
	out, err = c.log().Append(c.ctx, r, bodies...)
	out.Action, err = c.view(out.Action, err)
	return out, err
}
