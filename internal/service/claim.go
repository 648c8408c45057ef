package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxShown is the largest result that an answer gives twice: as bytes and as a value.
const maxShown = 1 << 20

func (c *call) claim() error {
	var sent api.Claim
	if err := c.read(&sent); err != nil {
		return err
	}
	in, err := sent.Intent()
	if err == nil {
		err = c.checkOldProxy(chain.Intent(in))
	}
	if err != nil {
		return err
	}
	answer, err := c.ask(chain.Intent(in))
	if err != nil {
		return err
	}
	type members chain.Answer // without its MarshalJSON, which respells a result
	out := struct {
		members
		Exact []byte          `json:"result_base64,omitzero"`
		Shown json.RawMessage `json:"result,omitzero"`
		Trial bool            `json:"trial,omitzero"`
	}{members: members(answer), Exact: answer.Result, Trial: c.trial()}
	if len(answer.Result) > maxShown {
		out.Exact = nil
		return c.sendWithResult(http.StatusConflict, &out, answer.Result)
	} else if len(answer.Result) > 0 {
		out.Shown = jsonval.Body(answer.Result)
	}
	if answer.Status == chain.Proceed {
		return c.json(http.StatusOK, &out)
	}
	return c.json(http.StatusConflict, &out)
}

// find answers with the action that a claim would name, or null, and claims nothing.
func (c *call) find() error {
	var sent api.Claim
	if err := c.read(&sent); err != nil {
		return err
	}
	in, err := sent.Intent()
	if err != nil {
		return err
	}
	if in.Agent, err = c.as(in.Agent); err != nil {
		return err
	}
	var out struct {
		Action *receipt.Action `json:"action"`
		Trial  bool            `json:"trial,omitzero"`
	}
	out.Trial = c.trial()
	ref, err := c.log().FindClaimed(c.ctx, in)
	if errors.Is(err, chain.ErrNoAction) { // it reverses nothing, and so was never claimed
		err = nil
	} else if ref != "" {
		out.Action = new(receipt.Action)
		*out.Action, err = c.action(ref)
	}
	return c.ok(&out, err)
}

// trial reports whether this is a trial log, for which a client drops the few checks of its own
// that could stop a call. It is false if the log cannot be asked, so that those checks stay.
func (c *call) trial() bool {
	if known := c.server.trial.Load(); known != nil {
		return *known
	}
	trial, err := c.log().Trial(c.ctx)
	if err == nil {
		c.server.trial.Store(&trial)
	}
	return trial
}

// checkOldProxy refuses an MCP proxy of version 0.1 a call that a later one has made under
// another name. Such a proxy names a tool, and sends Go's default user agent.
func (c *call) checkOldProxy(in chain.Intent) (err error) {
	if in.Context.Tool == "" || !strings.HasPrefix(c.request.UserAgent(), "Go-http-client/") {
		return nil
	}
	if in.Agent, err = c.claimant(in.Agent); err != nil {
		return err
	}
	ref, err := toolrule.Renamed(c.ctx, c.server.Log, in)
	if err != nil || ref == "" {
		return err
	}
	return api.Errorf("other_version", "a later version has already made this call, as action %s; upgrade this program", ref)
}

// claimant returns the agent for whom the caller claims, given the one that it names, if any.
func (c *call) claimant(named string) (string, error) {
	agent, err := c.as(named)
	if agent == rules.OwnAgent && c.Role != token.Operator {
		return "", api.Errorf(api.Forbidden, "the agent %q is the log's own", rules.OwnAgent)
	}
	return agent, err
}

// ask claims an intent for the caller. Its error means that there is no answer.
func (c *call) ask(in chain.Intent) (answer chain.Answer, err error) {
	if in.Agent, err = c.claimant(in.Agent); err != nil {
		return answer, err
	}
	if err := cmp.Or(c.leaveToGateway(&receipt.Intent{Type: in.Type, Scope: in.Scope}), c.mayReverse(&in)); err != nil {
		return answer, err
	}
	in.Mandate = cmp.Or(c.Ended, in.Mandate)
	ctx := c.ctx
	c.download.Exact = true                        // a replay has one result
	if in.Actor = c.Actor(in.Actor); in.Wait > 0 { // a wait must not hold up a shutdown
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.server.stopping, cancel)()
	}
	answer, err = c.server.Log.Claim(ctx, in)
	switch {
	case answer.Status == "":
		return answer, err
	case answer.Status == chain.Proceed && c.ctx.Err() != nil && in.Secret == "":
		// The caller left during the commit, and with no secret can never hear this answer.
		_, _ = c.server.Log.Settle(context.WithoutCancel(ctx), answer.Claim, chain.Outcome{Status: receipt.Failed, Code: "caller_gone"})
		return chain.Answer{}, c.ctx.Err()
	case answer.Status == chain.Proceed && c.Role == token.Agent:
		c.server.owners.add(answer.Claim, in.Agent)
	case answer.Status != chain.Proceed && ctx.Err() != nil:
		return answer, api.Errorf(api.Unavailable, "the service is stopping; ask again")
	}
	if claim := answer.Claim; answer.Status == chain.Proceed && claim != "" {
		c.server.lastClaim.Store(&claim)
	}
	if len(answer.ReversedBy) > 0 {
		shown, _ := c.view(receipt.Action{ReversedBy: answer.ReversedBy}, nil)
		answer.ReversedBy = shown.ReversedBy
	}
	c.ref = answer.Ref
	c.server.meters.claims.WithLabelValues(string(answer.Status)).Inc()
	return answer, nil
}

// leaveToGateway keeps an agent from claiming or settling a gateway's action. Its token for
// the gateway may be good here too, and it could then report a payment as failed.
func (c *call) leaveToGateway(in *receipt.Intent) error {
	if _, gateways := rules.RailScopeOf(in); gateways && c.Role == token.Agent {
		return api.Errorf(api.Forbidden, "only a gateway claims and settles an action in the scope %.80q", in.Scope)
	}
	return nil
}

// mayReverse checks that the caller may refund or undo what an intent reverses. An action
// that it may not reads as one that does not exist.
func (c *call) mayReverse(in *chain.Intent) error {
	if in.Reverses == "" {
		return nil
	}
	ref, err := c.log().Reversed(c.ctx, receipt.Intent{Type: in.Type, Payment: in.Payment, Reverses: in.Reverses})
	var a receipt.Action
	if err == nil && ref != "" {
		a, err = c.server.Log.Action(c.ctx, ref)
	}
	switch agent := a.Intent.Agent; {
	case err == nil && (c.sees(agent) || slices.Contains(c.MayReverse, agent)):
		return nil
	case err != nil && !errors.Is(err, chain.ErrNoAction):
		return err
	}
	if trial, err := c.log().Trial(c.ctx); trial || err != nil { // a trial log stops no claim
		in.Reverses = ""
		return err
	}
	return api.Errorf("no_action", "reverses: no action that this token may reverse has the action_ref or provider id %.80q; "+
		"for another agent's, an operator gives leave with 'token create --may-reverse'", in.Reverses)
}
