package service

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/receipt"
)

// seesMandate reports whether the caller may know of a mandate: its own, or one that it issued.
func (c Caller) seesMandate(a *receipt.Account) bool {
	return c.sees(a.Mandate.Agent) || a.ByAgent != "" && c.sees(a.ByAgent)
}

// account returns a mandate that the caller may know of. Any other reads as one that does not exist.
func (c *call) account(id string) (engine.Budget, error) {
	found, err := c.log().Account(c.ctx, id)
	if err == nil && !c.seesMandate(&found.Account) || wire.Code(err) == "no_mandate" {
		return engine.Budget{}, api.Errorf("no_mandate", "there is no mandate %.80q", id)
	}
	return found, err
}

func (c *call) mandate() error {
	q := c.query()
	id := q.text("id")
	if err := q.end(); err != nil {
		return err
	}
	return c.ok(c.account(id))
}

// issue grants any mandate for an operator, and for an agent a child of its own.
func (c *call) issue() error {
	var m receipt.Mandate
	if err := c.read(&m); err != nil {
		return err
	}
	var out struct {
		receipt.Account
		Token string `json:"token,omitzero"`
	}
	var err error
	switch {
	case c.Role == token.Operator:
		out.Account, err = c.log().IssueDraft(c.ctx, receipt.Receipt{Mandate: &m, Actor: c.Actor("")}, nil)
	case m.Parent == "":
		if err = c.may(Operators); c.Name != token.OpenName {
			err = api.Errorf(api.Forbidden, "an agent can issue only a child of its own mandate; give that mandate's id as the parent")
		}
	default:
		if _, err = c.ownMandate(m.Parent); err == nil {
			out.Account, out.Token, err = c.log().Delegate(c.ctx, m, c.Actor(""))
		}
	}
	return c.ok(&out, err)
}

// ownMandate returns the agent of a mandate, if the caller may act as that agent.
func (c *call) ownMandate(id string) (agent string, err error) {
	found, err := c.account(id)
	if err != nil {
		return "", err
	}
	return c.as(found.Mandate.Agent)
}

func (c *call) revoke() error {
	var sent struct {
		ID     string `json:"id"`
		Reason string `json:"reason"`
	}
	if err := c.read(&sent); err != nil {
		return err
	}
	r := receipt.Receipt{Kind: receipt.KindControl, Control: "revoke", Target: sent.ID, ReasonDigest: canon.SumText(sent.Reason)}
	if _, err := c.append(r, []byte(sent.Reason)); err != nil {
		return err
	}
	return c.ok(c.account(sent.ID))
}

// delegates reports whether a draft is one that an agent may send about a child mandate.
func delegates(r *receipt.Receipt) bool {
	return r.Kind == receipt.KindMandate && r.Mandate != nil && r.Mandate.Parent != "" || r.Kind == receipt.KindControl && r.Control == "revoke"
}

// signAsAgent marks such a draft as the caller's. The rules then judge whether it may.
func (c *call) signAsAgent(r *receipt.Receipt) (err error) {
	if r.Kind == receipt.KindMandate {
		r.ByAgent, err = c.ownMandate(r.Mandate.Parent)
		return err
	}
	found, err := c.account(r.Target)
	switch {
	case err != nil && wire.Code(err) != "no_mandate":
		return err
	case found.ByAgent == "" || !c.sees(found.ByAgent):
		return c.may(Operators)
	}
	r.ByAgent = found.ByAgent
	return nil
}

// finishes reports whether a route only carries on with a claim that was already answered.
func finishes(pattern string) bool {
	return strings.HasPrefix(pattern, "POST /v1/claims/") || strings.HasPrefix(pattern, "POST /v1/rails/") || pattern == "POST /v1/tools/sort"
}

// subAgent returns the caller that holds a token from a child mandate, if the secret is one.
// A token that was replaced may only finish: its holder may have outlived the orchestrator
// that started it, and be the only one to know what came of a payment.
func (s *Server) subAgent(ctx context.Context, secret string, finishing bool) (_ Caller, err error) {
	var bearer rules.Bearer
	if s.Log != nil {
		bearer, err = (*engine.Log)(s.Log).Bearer(ctx, secret)
	}
	if err == nil && bearer.Agent == "" && s.tenant != nil {
		err = api.Errorf(api.Unauthorized, "the token is not one of this log's, or has been revoked, or the URL names no log")
	}
	if err != nil || bearer.Agent == "" {
		return Caller{}, cmp.Or(err, api.Errorf(api.Unauthorized, "the token is not known, or has been revoked"))
	}
	if bearer.Replaced && !finishing {
		return Caller{}, api.Errorf(api.Unauthorized, "this sub-agent was started again, with a new token; stop, and leave the work to that one")
	}
	// All the sub-agents of one agent share a name, and so one token's limits.
	first, _, _ := strings.Cut(bearer.Agent, "/")
	caller := Caller{Name: url.QueryEscape(first) + "/*", Role: token.Agent, Agent: bearer.Agent}
	if bearer.Ended {
		caller.Ended = bearer.Mandate
	}
	return caller, nil
}
