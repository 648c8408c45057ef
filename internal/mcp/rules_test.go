package mcp

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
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

func TestStripeRules(t *testing.T) {
	log := logtest.New(t)
	opts := options(t, log, "")
	var err error
	opts.Rules, err = toolrule.Load("stripe")
	logtest.Must(t, err)
	r := startRig(t, log, opts)
	call := func(name, args string) {
		r.call(name, args)
		r.server.answer(r.server.hear("tools/list"), "{}")
	}
	call("list_customers", "{}")
	r.runs(done)
	call("create_refund", `{"payment_intent":"pi_1","amount":5}`)
	r.runs(`{"content":[{"type":"text","text":"{\"id\":\"re_1\"}"}]}`)
	call("create_refund", `{"payment_intent":"pi_1","amount":5,"reason":"duplicate"}`)
	r.stopped("re_1", "replay", "!"+toolrule.RepeatArgument)
	call("create_refund", `{"payment_intent":"pi_2"}`)
	r.runs(`{"content":[{"type":"text","text":"\"Failed to create refund\""}]}`)
	r.states(receipt.Succeeded, receipt.Unknown)
}
