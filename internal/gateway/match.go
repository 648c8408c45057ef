package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A ruling is what a request gets.
type ruling int

const (
	ownAction ruling = iota
	replay           // it is the earlier action, whether that is done or open
	identical        // a replay, although it could as well be a second payment
	wait             // the earlier action is open, and could be the same money
	conflict
	usedID   // a conflict that the log sees for itself
	unpriced // no amount can be held against the agent's budget
)

// A match is a ruling and the action that it rests on.
type match struct {
	ruling  ruling
	earlier *engine.Precedent
	reason  string // for a conflict
}

// match applies the table "Which requests are the same" of docs/agents/gateway.md, row by row.
func (x *exchange) match(p *engine.Precedents) match {
	if e := p.Named; e != nil && e.State != receipt.Failed {
		if x.hasParamsOf(e) && isGateways(&e.Action) {
			return match{ruling: replay, earlier: e}
		}
		return match{ruling: usedID, earlier: e}
	}
	if e := p.Namesake; e != nil {
		return refuseFor(e, "this id, or one that is spelled almost alike, names an earlier request"+x.byWhom(&e.Action)+text.Prefixed(", done as ", e.ProviderID)+
			"; nothing was sent. If this is really another, ask a person")
	}
	// A key that is also the business id holds for one operation, as that does.
	if e := p.Keyed; e != nil && (x.call.ID != x.call.OwnKey || e.Intent.Type == x.call.Type) {
		return x.matchKey(e)
	}
	if e := p.Open; e != nil {
		if x.isIdentical(e) {
			return match{ruling: replay, earlier: e}
		}
		return match{ruling: wait, earlier: e}
	}
	if x.call.Prior != nil && x.call.Prior.Differs {
		return match{} // whatever set this amount before has been undone, and to set it again pays nothing
	}
	var alike *engine.Precedent
	for i := range p.Paid {
		switch e := &p.Paid[i]; {
		case !x.isInWindow(e) && !x.spellsIDOf(e):
		case x.isInWindow(e) && x.isIdentical(e):
			return match{ruling: identical, earlier: e}
		case alike == nil:
			alike = e
		}
	}
	switch {
	case alike != nil:
		return match{conflict, alike, x.sameMoney(&alike.Action)}
	case p.Budgeted:
		return match{ruling: unpriced}
	}
	return match{}
}

func (x *exchange) matchKey(e *engine.Precedent) match {
	switch {
	case !x.isOwn(&e.Action):
		return refuseFor(e, "this idempotency key was used by another agent; do not send it, and ask a person")
	case !x.hasParamsOf(e) || x.call.ID != "" && hasID(e) && e.Intent.ID != x.intent.ID:
		return match{conflict, e, "this idempotency key was used for a request with other parameters; do not send it, and ask a person"}
	case !x.isInWindow(e):
		return match{conflict, e, "this idempotency key was used for a request that is done, too long ago to take this for its retry; " +
			"do not send it, and ask a person"}
	}
	return match{ruling: replay, earlier: e}
}

// refuseFor is a conflict with a success. An open action may yet fail, so the request waits for that.
func refuseFor(e *engine.Precedent, reason string) match {
	if e.State != receipt.Succeeded {
		return match{ruling: wait, earlier: e}
	}
	return match{conflict, e, reason}
}

// isOwn is false for another agent's action. That is never replayed: its reply may hold
// secrets, and two agents may mean two payments.
func (x *exchange) isOwn(a *receipt.Action) bool { return a.Intent.Agent == x.caller.Agent }

func (x *exchange) byWhom(a *receipt.Action) string {
	if x.isOwn(a) {
		return ""
	}
	return " by another agent"
}

// hasParamsOf reports whether at most the free text differs.
func (x *exchange) hasParamsOf(e *engine.Precedent) bool {
	return e.Inputs == x.intent.Context.InputsDigest
}

// isIdentical reports whether a request has no id, no own key and every parameter of its agent's action.
func (x *exchange) isIdentical(e *engine.Precedent) bool {
	return x.call.ID == "" && x.call.OwnKey == "" && x.isOwn(&e.Action) && x.hasParamsOf(e) && e.Intent.ArgsDigest == x.argsDigest()
}

// spellsIDOf reports whether a request has an action's parameters, and these hold the id
// that only one of the two was read to have. It is then the same order, and --id has changed.
func (x *exchange) spellsIDOf(e *engine.Precedent) bool {
	id := x.call.ID
	if hasID(e) {
		id = strings.TrimPrefix(e.Intent.ID, e.Intent.Type+":")
	}
	if id == "" || !x.hasParamsOf(e) {
		return false
	}
	params := json.NewDecoder(bytes.NewReader(x.call.Params))
	params.UseNumber()
	for {
		if token, err := params.Token(); err != nil || fmt.Sprint(token) == id {
			return err == nil
		}
	}
}

// isInWindow is true for as long as no caller has been given the success.
func (x *exchange) isInWindow(e *engine.Precedent) bool {
	return e.State != receipt.Succeeded || e.Given.IsZero() || x.engine.Now().Before(e.Given.Add(x.config.Window))
}

func (x *exchange) sameMoney(a *receipt.Action) string {
	shared := "amount and parties"
	if x.call.Payment == nil {
		shared = "parties"
	}
	return "this could be a repeat of " + cmp.Or(a.ProviderID, "an earlier request") +
		", which was made" + x.byWhom(a) + " with the same " + shared + "; nothing was sent. Read that one to see how it stands, and if this is really another, ask a person"
}
