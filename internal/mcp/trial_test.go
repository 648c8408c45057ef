package mcp

import (
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

func trialLog(t *testing.T) *logtest.Log {
	return logtest.New(t, func(o *chain.Options) { o.Watch = true })
}

func TestTrialLogStopsNoCall(t *testing.T) {
	log := trialLog(t)
	r := startRig(t, log, options(t, log, `"pay":{"id":"{n}","key":"key","key_meta":"meta_key"}`))
	r.call("pay", `{"n":1}`)
	r.runs(done, `"key":`, "meta_key")
	for _, args := range []string{`{"n":1}`, `{"n":1,"more":2}`, `{"none":1}`, `{"n":1,"counterfoil_repeat":"` + strings.Repeat("a", 64) + `"}`} {
		r.call("pay", args)
		contains(t, r.runs(done, "!key"), "done", "!Counterfoil")
	}
}

func TestTrialLogStopsNoStripeCall(t *testing.T) {
	log := trialLog(t)
	opts := options(t, log, "")
	var err error
	opts.Rules, err = toolrule.Load("stripe")
	logtest.Must(t, err)
	guard := &toolrule.Guard{Log: opts.Log, Rules: opts.Rules, Base: opts.Base}
	for _, memo := range []string{"first", "reworded"} {
		c, err := guard.Read(toolrule.Tool{Name: "send_money"}, []byte(`{"amount":4200,"currency":"usd","to":"acct_1","memo":"`+memo+`"}`))
		logtest.Must(t, err)
		answer, err := guard.Claim(t.Context(), c)
		logtest.Must(t, err)
		log.Report(answer, "succeeded")
	}
}
