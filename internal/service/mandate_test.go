package service

import (
	"encoding/hex"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestAnOrchestratorStartsAndEndsASubAgent(t *testing.T) {
	r := newRig(t, Config{})
	const issue, revoke = "POST /v1/mandates", "POST /v1/mandates/revoke"
	top := `{"id":"top","agent_id":"bot","currency":"usd","budget":"100","may_delegate":true}`
	r.want(403, api.Forbidden, "bot", issue, top)
	r.want(200, `"left":"100"`, "operator", issue, top)
	r.want(404, "no_mandate", "rival", issue, `{"parent":"top","agent_id":"rival"}`)
	r.want(422, "bad_mandate", "bot", issue, `{"parent":"top","agent_id":"rival"}`)
	r.tokens["sub"] = r.want(200, `"by_agent":"bot"`, "bot", issue, `{"id":"a","parent":"top","agent_id":"bot/a","budget":"60"}`).get("token")

	pay := func(id, amount string) string {
		return `{"action_type":"pay","scope":"` + id + `","id":"` + id + `","payment":{"amount":"` + amount + `","currency":"USD"}}`
	}
	open := r.want(200, "PROCEED", "sub", claims, pay("1", "60"))
	r.want(409, "over_limit", "sub", claims, pay("2", "1"))
	r.want(403, api.Forbidden, "sub", claims, `{"agent_id":"bot","action_type":"pay","scope":"3"}`)
	r.want(404, "no_mandate", "sub", issue, `{"parent":"top","agent_id":"bot/b"}`)
	r.want(403, api.Forbidden, "sub", "POST /v1/receipts", `{"receipt":{"kind":"control","control":"release","target":"bot/a"}}`)
	r.want(200, `"held":"60"`, "bot", "GET /v1/mandate?id=top", "")

	r.want(403, api.Forbidden, "sub", revoke, `{"id":"a"}`)
	r.want(403, api.Forbidden, "bot", revoke, `{"id":"top"}`)
	r.want(200, `"revoked":true`, "bot", revoke, `{"id":"a"}`)
	r.want(409, "no_mandate", "sub", claims, `{"action_type":"mail.send","scope":"4"}`)
	r.want(200, "succeeded", "sub", "POST /v1/claims/"+open.get("claim")+"/outcome", `{"status":"succeeded"}`)
	r.want(409, "SKIP", "sub", claims, pay("1", "60"))
	r.tokens["sub"] += "x"
	r.want(401, api.Unauthorized, "sub", claims, pay("1", "60"))
	r.log.Verified()
}

func TestAnAgentRefundsAnothersPaymentOnlyWithLeave(t *testing.T) {
	r := newRig(t, Config{})
	var err error
	r.tokens["support"], err = token.Create(r.server.config.Tokens, token.Token{Name: "support", Role: token.Agent, Agent: "support", MayReverse: []string{"bot"}})
	must(t, err)
	const charge = `{"action_type":"pay","scope":"order","payment":{"amount":"50","currency":"USD"}}`
	paid := r.want(200, "PROCEED", "bot", claims, charge)
	r.want(200, "succeeded", "bot", "POST /v1/claims/"+paid.get("claim")+"/outcome", `{"status":"succeeded","provider_id":"pi_1"}`)
	refund := func(what string) string {
		return `{"action_type":"refund","scope":"order","reverses":"` + what + `","payment":{"amount":"50","currency":"USD"}}`
	}
	r.want(404, "may-reverse", "rival", claims, refund("pi_1"))
	r.want(404, "may-reverse", "rival", claims, refund(paid.get("action_ref")))
	back := r.want(200, "PROCEED", "support", claims, refund("pi_1"))
	r.want(409, "PENDING", "support", claims, refund(paid.get("action_ref")))
	r.want(404, "no_action", "support", "GET /v1/actions/"+paid.get("action_ref"), "")
	r.want(200, "succeeded", "support", "POST /v1/claims/"+back.get("claim")+"/outcome", `{"status":"succeeded"}`)
	r.want(409, `"reversed_amount":"50"`, "bot", claims, charge)
}

func TestAnAgentSignsThroughTheService(t *testing.T) {
	r := newRig(t, Config{})
	key := forge.Key("bot")
	_, err := r.log.Append(t.Context(), receipt.Receipt{Kind: receipt.KindControl, Control: "trust", Role: "agent", Agent: "bot", Target: hex.EncodeToString(key[32:])})
	must(t, err)
	log, err := chain.Open(t.Context(), r.url, &chain.Options{Token: r.tokens["bot"], AgentKey: key})
	must(t, err)
	defer func() { _ = log.Close() }()
	in := logtest.Payment("order", "1")
	for _, status := range []receipt.Status{receipt.Failed, receipt.Succeeded} {
		answer, err := log.Claim(t.Context(), in)
		must(t, err)
		action, err := log.Settle(t.Context(), answer.Claim, chain.Outcome{Status: status, Result: []byte("ok")})
		if err != nil || action.State != status || action.OutcomeKey == "" {
			t.Fatalf("%+v, %v", action, err)
		}
	}
	r.want(409, "unsigned", "bot", claims, `{"action_type":"pay","scope":"other"}`)
	r.log.Verified()
}

func TestAChildThatIsIssuedAgainIsTheSameChild(t *testing.T) {
	r := newRig(t, Config{})
	r.want(200, "top", "operator", "POST /v1/mandates", `{"id":"top","agent_id":"bot","currency":"usd","budget":"100","may_delegate":true}`)
	first, err := r.log.Issue(t.Context(), receipt.Mandate{Parent: "top", Task: "run", Budget: "60"}, nil)
	must(t, err)
	again, err := r.log.Issue(t.Context(), receipt.Mandate{Parent: "top", Task: "run", Agent: "bot", Budget: "60"}, nil)
	if want := "m-" + canon.Sum([]byte(`{"agent_id":"bot","parent":"top","task":"run"}`))[:16]; err != nil || first.Mandate.ID != want || again.Mandate.ID != want {
		t.Fatalf("got %s and %s, want %s: %v", first.Mandate.ID, again.Mandate.ID, want, err)
	}
	r.want(200, first.Mandate.ID, "operator", "POST /v1/mandates", `{"parent":"top","task":"run","budget":"60"}`)
}

// startSub has "bot" start a sub-agent, or start it again, and returns its token.
func (r *rig) startSub(name string) string {
	return r.want(200, "cfm_", "bot", "POST /v1/mandates", `{"id":"`+name+`","parent":"top","agent_id":"bot/`+name+`","may_delegate":true}`).get("token")
}

const (
	sharedMandate = `{"id":"top","agent_id":"bot","currency":"usd","budget":"100","may_delegate":true}`
	tripPayment   = `{"action_type":"pay","scope":"hotel","id":"1","payment":{"amount":"5","currency":"USD"},"context":{"task":"trip"}}`
)

func TestAReplacedTokenCanOnlyFinishItsPayment(t *testing.T) {
	r := newRig(t, Config{})
	r.want(200, "top", "operator", "POST /v1/mandates", sharedMandate)
	r.tokens["old"] = r.startSub("a")
	open := r.want(200, "PROCEED", "old", claims, tripPayment)
	r.startSub("a")
	r.tokens["new"] = r.startSub("a")
	r.want(401, "started again", "old", claims, tripPayment)
	r.want(401, "started again", "old", "GET /v1/actions", "")
	r.want(200, "succeeded", "old", "POST /v1/claims/"+open.get("claim")+"/outcome", `{"status":"succeeded"}`)
	r.want(409, "SKIP", "new", claims, tripPayment)
}

func TestALedgerHasTheSubAgentsThatItsAgentStarted(t *testing.T) {
	r := newRig(t, Config{})
	const get = "GET /v1/ledger?task=trip"
	r.want(200, "PROCEED", "operator", claims, `{"agent_id":"bot/stranger","action_type":"mail","scope":"x","context":{"task":"trip"}}`)
	r.want(200, "top", "operator", "POST /v1/mandates", sharedMandate)
	r.tokens["a"], r.tokens["b"] = r.startSub("a"), r.startSub("b")
	r.tokens["helper"] = r.want(200, "cfm_", "a", "POST /v1/mandates", `{"parent":"a","agent_id":"bot/a/helper"}`).get("token")
	r.want(200, "no action is recorded", "bot", get, "")
	r.want(200, "PROCEED", "helper", claims, tripPayment)
	r.want(200, `by \"bot/a/helper\"`, "bot", get, "")
	r.want(200, "no action is recorded", "b", get, "")
}
