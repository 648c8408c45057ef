package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

func TestARailFileIsAProvider(t *testing.T) {
	d := newLog(t)
	fake := stripetest.New(t, time.Now)
	d.write("Bank.json", strings.NewReplacer(`"name": "stripe"`, `"name": "bank"`, `, "variable": "STRIPE_API_KEY"`, "",
		"https://api.stripe.com", fake.URL).Replace(d.ok("gateway copy stripe")))
	ref := d.member(d.ok("claim "+payment+"--provider bank --tagged --lease 1ms"), "action_ref")
	fake.Add(stripetest.Object{Kind: stripetest.Payouts, Amount: 4200, Ref: ref})

	_, stderr := d.exits(2, "reconcile --provider Bank.json")
	d.wantIn(stderr, "set COUNTERFOIL_BANK_SECRET")
	d.env = append(d.env, "COUNTERFOIL_RAIL_SECRET="+stripetest.Key)
	_, stderr = d.exits(2, "reconcile --provider Bank.json,stripe --stripe-url "+fake.URL) // whose secret would it be?
	d.wantIn(stderr, "set COUNTERFOIL_BANK_SECRET")
	d.exits(1, "reconcile --provider Bank.json --upstream bank="+stripetest.New(t, time.Now).URL)
	d.wantIn(d.ok("reconcile --provider Bank.json"), "po_1")

	req, _ := http.NewRequest(http.MethodPost, d.service("--provider Bank.json")+"/v1/rails/bank/sort", strings.NewReader(`{"sends":1,"status":429,"body":"{\"error\":{}}"}`))
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(d.ok("token create billing --role agent")))
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = res.Body.Close() }()
	sorted, _ := io.ReadAll(res.Body)
	d.wantIn(string(sorted), `"status":"failed"`)
}

func TestAPaymentWithNoProviderSaysThatNobodyWasAsked(t *testing.T) {
	d := newLog(t)
	d.withStripe()
	d.ok("claim " + payment + "--tagged --lease 1ms")
	answer, _ := d.exits(82, "claim "+payment+"--tagged")
	d.wantIn(answer, "no provider was asked, because the payment names none")
}
