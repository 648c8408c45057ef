package mcp

import (
	"slices"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestRuleMakesIntent(t *testing.T) {
	r := newRig(t, `"look":{"type":"payment.send","scope":"order:{order.id}","id":"{order.id}","args":["sku"],"key":"key","key_meta":"shop/key",
		"provider_id":"charge.id","payment":{"amount":"{total}","decimals":2,"currency":"{currency}","payee":"{to}"}}`)
	r.call("look", `{"order":{"id":7},"total":4.5,"currency":"usd","to":"acme","sku":"a","memo":"x"}`)
	req := r.server.hear(`"total":4.5`, `"memo":"x"`)
	r.server.answer(req, `{"content":[{"type":"text","text":"{\"charge\":{\"id\":\"ch_1\"}}"}]}`)
	r.client.hear()
	a := r.states(receipt.Succeeded)[0]
	contains(t, string(jsonval.Encode(a)), `"payment.send"`, `"scope":"order:7","id":"7"`, `{"amount":"450","currency":"USD","payee":"acme"}`, `"provider_id":"ch_1"`)
	contains(t, string(jsonval.Encode(req)), `"key":"`+a.IdempotencyKey, `"shop/key":"`+a.IdempotencyKey)

	r.call("look", `{"order":{"id":"7"},"total":"4.50","currency":"USD","to":"acme","sku":"a","memo":"y","key":"k"}`)
	r.stopped("replay")
	r.call("look", `{"order":{"id":7},"total":5,"currency":"usd","to":"acme","sku":"a"}`)
	r.stopped("CONFLICT", "amount")
	r.call("look", `{"order":{"id":8},"total":5,"currency":"usd","to":"acme","key":"mine"}`)
	r.runs(done, `"key":"mine"`)
}

func TestRepeatWindow(t *testing.T) {
	log := logtest.New(t)
	opts := options(t, log, `"put":{"repeat_after":"1h"},"edit":{"repeat_after":"never"},"order":{"id":"{n}"}`)
	opts.Base.RepeatAfter = 24 * time.Hour
	r := startRig(t, log, opts)
	round := func(after time.Duration, runs ...string) {
		t.Helper()
		log.Advance(after)
		for _, tool := range []string{"pay", "put", "edit", "order"} {
			if r.call(tool, `{"n":1}`); slices.Contains(runs, tool) {
				r.runs(done)
			} else {
				r.stopped("replay")
			}
		}
	}
	round(0, "pay", "put", "edit", "order")
	round(time.Minute)
	round(time.Hour, "put")
	round(23*time.Hour, "pay", "put")
	round(time.Minute)
}

func TestTheWindowWaitsForTheClientToHear(t *testing.T) {
	r := newRig(t, `"pay":{"repeat_after":"1h"}`)
	r.call("pay", "{}")
	req := r.server.hear()
	r.client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, r.id)
	r.server.hear("cancelled")
	r.states(receipt.Unknown)
	r.server.answer(req, done)
	r.states(receipt.Succeeded)
	r.log.Advance(2 * time.Hour)
	r.call("pay", "{}")
	r.stopped("replay")
	r.log.Advance(2 * time.Hour)
	r.call("pay", "{}")
	r.runs(done)
}

func TestAnArgumentThatTheSchemaLacksRunsNothingTwice(t *testing.T) {
	r := newRig(t, "")
	r.call("order", `{"n":2,"why":"first"}`)
	r.runs(done, `"why":"first"`)
	ref := r.states(receipt.Succeeded)[0].Ref
	r.call("order", `{"why":"first","n":"2"}`)
	r.stopped("replay")
	for _, args := range []string{`{"n":2,"why":"again"}`, `{"n":2}`} {
		r.call("order", args)
		r.stopped("CONFLICT", ref)
	}
	r.call("order", `{"n":2,"why":"again","counterfoil_repeat":"`+ref+`"}`)
	r.runs(done, `"why":"again"`)

	r.call("order", `{"n":3}`)
	r.runs(done)
	r.call("order", `{"n":3,"why":"again"}`)
	r.stopped("CONFLICT")
}

func TestExtrasInAnActionOfTheFirstRelease(t *testing.T) {
	r := newRig(t, "")
	r.log.Report(r.log.Expect(chain.Intent{Agent: "bot", Type: "order", Scope: "shop", Args: map[string]any{"n": 2, "why": "first"}}, chain.Proceed), receipt.Succeeded)
	for args, want := range map[string]string{`{"n":2,"why":"first"}`: "replay", `{"n":"2","why":"first"}`: "replay", `{"n":2}`: "CONFLICT", `{"n":2,"why":"again"}`: "CONFLICT"} {
		r.call("order", args)
		r.stopped(want)
	}
}

func TestAMisspeltRuleStopsItsTool(t *testing.T) {
	for rules, want := range map[string]string{
		`"ordre":{"id":"{n}"}`: "which is no tool", `"Order":{"id":"{n}"}`: "which is no tool",
		`"order":{"ignore":["notes"]}`: "does not have", `"order":{"args":["count"]}`: "does not have",
		`"order":{"ignore":["trace_id"]}`: "", `"ordre":{},"order":{}`: "", `"refund":{"id":"{n}"}`: "",
	} {
		t.Run(rules, func(t *testing.T) {
			r := newRig(t, rules)
			if r.call("order", `{"n":2}`); want == "" {
				r.runs(done)
			} else {
				r.stopped(want)
			}
		})
	}
}
