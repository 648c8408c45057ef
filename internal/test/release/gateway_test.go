package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"
)

// ownRail is a rail file as a user would write one.
const ownRail = `{
  "name": "ourbank",
  "credential": {"header": "Authorization", "prefix": "Bearer "},
  "units": "minor",
  "key": {"at": "header:Idempotency-Key", "life": "24h"},
  "free_text": ["memo"],
  "replies": [{"status": "400", "means": "refused"}],
  "kinds": {"payment": {"is": {"id": "*"}, "states": [{"state": "succeeded"}]}},
  "routes": [
    {"match": "POST /payments", "operation": "pay", "kind": "payment", "amount": "cents", "currency": "currency", "payee": "to", "id": "invoice"},
    {"match": "POST /wires", "operation": "wire", "kind": "payment", "key": {}, "amount": "cents", "currency": "=EUR", "payee": "to"}
  ]
}
`

// forEver is a repeat window that outlasts this test.
const forEver = " --repeat-after 876000h"

// gate sends payments through gateways. Each is known again in another way: by its business
// id, by the caller's own key, by all of its parameters, or as one whose outcome is unknown.
func (a *author) gate() {
	a.write("rail.json", ownRail)
	a.write("gateway.token", a.ok("token create shop --role agent --tokens tokens.jsonl"))
	const stripe, bank = "gateway stripe --id metadata.order_id" + forEver, "gateway rail.json" + forEver
	form, json := "application/x-www-form-urlencoded", map[string]string{"Content-Type": "application/json"}
	for _, c := range []call{
		{Gateway: stripe, Route: "/v1/transfers", Header: map[string]string{"Content-Type": form},
			Input: "amount=100&currency=usd&destination=acct_1&metadata[order_id]=7", Answer: `^SKIP.*"tr_100".*200$`},
		{Gateway: stripe, Route: "/v1/transfers", Header: map[string]string{"Content-Type": form, "Idempotency-Key": "payout-of-june"},
			Input: "amount=200&currency=usd&destination=acct_2", Answer: `^SKIP.*"tr_200".*200$`},
		{Gateway: stripe, Route: "/v1/transfers", Header: map[string]string{"Content-Type": form},
			Input: "amount=300&currency=usd&destination=acct_3", Answer: `^SKIP.*"tr_300".*200$`},
		{Gateway: bank, Route: "/payments", Header: json, Input: `{"invoice": "9", "cents": 400, "currency": "USD", "to": "ann", "memo": "rent"}`, Answer: `^SKIP.*"p_1".*200$`},
		{Gateway: bank, Route: "/payments", Header: json, Input: `{"invoice": "9", "cents": 400, "currency": "USD", "to": "ann", "memo": "other words"}`, Answer: `^SKIP.*"p_1".*200$`},
		{Gateway: bank, Route: "/payments", Header: json, Input: `{"invoice": "9", "cents": 401, "currency": "USD", "to": "ann"}`, Answer: `^CONFLICT`},
		{Gateway: bank, Route: "/wires", Header: json, Input: `{"cents": 500, "to": "bob"}`, Answer: `^UNKNOWN`},
	} {
		a.add(c, "")
	}
	a.stopGateways()
}

// repeat does one action twice, a repeat window apart. A retry must find the second.
func (a *author) repeat() {
	const line = "run --agent jobs --type job.run --scope daily --args 1"
	for _, day := range []string{"monday", "tuesday"} {
		a.ok(line + " --repeat-after 1ms -- provider say:" + day)
		time.Sleep(5 * time.Millisecond)
	}
	a.Calls = append(a.Calls, call{Line: line + forEver + " -- provider exit:9", Answer: `^tuesday\n0$`})
}

// upstream stands for both providers. It keeps nothing, so any run of the test can have a new one.
func upstream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch amount, read := strings.CutPrefix(r.URL.Path, "/v1/transfers/tr_"); {
	case read || r.Method == http.MethodPost && r.URL.Path == "/v1/transfers":
		if !read {
			amount = r.PostFormValue("amount")
		}
		_, _ = fmt.Fprintf(w, `{"id":"tr_%s","object":"transfer","amount":%[1]s,"currency":"usd","destination":"acct_%[2]s"}`, amount, amount[:1])
	case r.URL.Path == "/payments":
		_, _ = fmt.Fprint(w, `{"id":"p_1"}`)
	default:
		w.WriteHeader(http.StatusBadGateway)
	}
}

// gateway returns the URL of a gateway, and starts it if it is not running.
func (d *desk) gateway(line string) string {
	if d.gateways[line] == nil {
		provider := httptest.NewServer(http.HandlerFunc(upstream))
		d.Cleanup(provider.Close)
		d.gateways[line] = d.listen(line + " --tokens tokens.jsonl --upstream " + provider.URL)
	}
	return d.gateways[line].url
}

func (d *desk) stopGateways() {
	for line, g := range d.gateways {
		g.stop(os.Interrupt)
		delete(d.gateways, line)
	}
}
