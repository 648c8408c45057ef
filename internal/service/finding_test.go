package service

import (
	"context"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestAFindingKeepsTheProvidersRecordAndWarns(t *testing.T) {
	r := newRig(t, Config{})
	unknown := func(scope string) receipt.Action {
		return r.log.Report(r.log.Expect(logtest.Payment(scope, "4200"), chain.Proceed), receipt.Unknown)
	}
	find := func(want string, a receipt.Action, members string) {
		t.Helper()
		r.want(200, want, "operator", "POST /v1/actions/"+a.Ref+"/finding", `{"reason":"seen","revision":"`+r.log.Current(a.Ref).Revision+`",`+members+`}`)
	}
	a := unknown("order:1")
	held := reconcile.Record{ID: "ch_1", State: receipt.Succeeded, Confirmed: receipt.Confirmed{Amount: "9900", Currency: "USD"}}
	other := reconcile.New(reconcile.Provider{Name: "bank", Batch: 1, Find: func(context.Context, []reconcile.Query) ([]reconcile.Evidence, error) {
		return []reconcile.Evidence{{Time: r.log.Now(), Records: []reconcile.Record{held}}}, nil
	}})
	_, err := other.Ask(t.Context(), r.log.Log, a.Ref)
	must(t, err)
	find(`"provider_id":"ch_1"`, a, `"status":"succeeded"`)
	if got := r.log.Current(a.Ref).Confirmed.Amount; got != "9900" {
		t.Errorf("the confirmed amount is %q", got)
	}
	find(`"warning":"the id ch_1 already confirms`, unknown("order:2"), `"status":"succeeded","provider_id":"ch_1"`)
	known, err := r.log.Settle(t.Context(), r.log.Expect(logtest.Payment("order:3", "1"), chain.Proceed).Claim, chain.Outcome{Status: receipt.Unknown, ProviderID: "ch_3"})
	must(t, err)
	find("could make it happen twice", known, `"status":"failed"`)
}

func TestAnAgentCannotSettleAGatewaysAction(t *testing.T) {
	r := newRig(t, Config{})
	const members = `"action_type":"stripe.refund","scope":"rail://stripe/pi_1"`
	r.want(403, "only a gateway", "bot", claims, "{"+members+"}")
	open := r.want(200, "PROCEED", "operator", claims, `{"agent_id":"bot",`+members+"}")
	claim, ref := open.get("claim"), open.get("action_ref")
	r.want(403, "only a gateway", "bot", "POST /v1/claims/"+claim+"/dispatch", `{"id":"1","body_base64":"e30=","expires":"2030-01-01T00:00:00Z"}`)
	r.want(403, "only a gateway", "bot", "POST /v1/actions/"+ref+"/evidence", `{"provider":"stripe","revision":"`+r.log.Current(ref).Revision+`","records":[]}`)
	r.want(403, "only a gateway", "bot", "POST /settle/"+ref, `{}`)
	r.want(403, "only a gateway", "bot", "POST /v1/tools/claim", `{"rules":"{\"tools\":{}}","tool":{"name":"stripe.refund"},"scope":"rail://stripe/pi_2"}`)
	r.want(403, "only a gateway", "bot", "POST /v1/claims/"+claim+"/outcome", `{"status":"failed"}`)
	r.want(403, "only a gateway", "bot", "POST /v1/receipts", `{"receipt":{"kind":"outcome","authorization":"`+claim+`","status":"failed"}}`)
	r.want(200, "PROCEED", "bot", claims, `{"action_type":"ticket.buy","scope":"rail://london/paris"}`)
}
