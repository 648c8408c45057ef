package service

import (
	"encoding/json"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestAnOldProxyCannotRepeatANewOnesCall(t *testing.T) {
	r := newRig(t, Config{})
	rules, err := toolrule.Load("stripe")
	must(t, err)
	guard := &toolrule.Guard{Log: r.open("bot"), Rules: rules, Base: chain.Intent{Agent: "bot", Scope: "desk"}}
	const write = `{"stripe_api_operation_id":"PostRefunds","parameters":{"payment_intent":"pi_2","amount":100}}`
	for _, c := range []struct{ tool, arguments, asOfOld string }{
		{"create_refund", `{"payment_intent":"pi_1","amount":100}`, `"scope":"stripe:pi_1","args":{"amount":100}`},
		{"stripe_api_write", write, `"scope":"stripe","args":` + write},
	} {
		call, err := guard.Read(toolrule.Tool{Name: c.tool}, json.RawMessage(c.arguments))
		must(t, err)
		answer, err := guard.Claim(t.Context(), call)
		must(t, err)
		old := `{"action_type":"` + c.tool + `","context":{"tool":"` + c.tool + `"},` + c.asOfOld + `}`
		r.want(422, answer.Ref, "bot", "POST /v1/claims", old)
		r.want(200, "PROCEED", "rival", "POST /v1/claims", old)
		_, err = guard.Log.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Failed})
		must(t, err)
		r.want(200, "PROCEED", "bot", "POST /v1/claims", old)
	}
}
