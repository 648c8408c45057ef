package console

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

var listed = regexp.MustCompile(`class="lead"><a href="/actions/(\w+)"`)

func (p *person) found(query string) (refs []string) {
	p.Helper()
	for _, m := range listed.FindAllStringSubmatch(p.get(200, "/actions?"+query), -1) {
		refs = append(refs, m[1])
	}
	return refs
}

func TestOneBoxFindsAnyID(t *testing.T) {
	r := newRig(t)
	in := pay("shop", "pay", "order:88213", 4200, "USD", "Northwind")
	in.ID, in.Args = "INV2041-b", map[string]any{"metadata": map[string]string{"cart": "C-77120"}}
	claim := r.log.Expect(in, chain.Proceed)
	r.settle(claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: "ch_first", Confirmed: receipt.Confirmed{PaymentHash: "0xFEED01"}})
	a := r.settle(claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: "ch_second"})
	_, err := r.log.Append(t.Context(), receipt.Receipt{Kind: receipt.KindDelivery, Ref: a.Ref, OrderID: "SO-5150", DeliveryID: "1Z999"})
	r.must(err)
	other := pay("other", "pay", "order:882130", 100, "USD", "acme")
	other.Context.Task = "other"
	r.paid(other)
	p, key := r.as("audit"), a.IdempotencyKey
	for _, typed := range []string{
		"order:88213", "88213", "#88213", "Order 88213", "８８２１３", "INV2041-b", "inv2041", "2041", a.Ref[:8], strings.ToUpper(a.Ref[:12]) + "…",
		"https://pay.example/actions/" + a.Ref + ".", a.Claim, a.Revision[:10], key, key[:8] + "-" + key[8:12] + "-" + key[12:],
		"ch_first", `"ch_second"`, "0xfeed01", "SO-5150", "1Z999", "northwind", "run-8213", "shop", "C-77120",
	} {
		if got := p.found("id=" + url.QueryEscape(typed)); len(got) != 1 || got[0] != a.Ref {
			t.Errorf("%q found %v", typed, got)
		}
	}
	for _, query := range []string{"id=8821", "id=ch_third", "id=88213&state=failed", "id=88213&agent=other", "id=%21%21", "id=%00%ff", "id=" + strings.Repeat("x", 9000)} {
		r.wantInOrder(p.get(200, "/actions?"+query), "No action matches")
	}

	r.mandate(receipt.Mandate{ID: "ops", Agent: "bot", Currency: "USD", ApproveAbove: "100", MaxAmount: "1000"})
	request := r.request(pay("bot", "pay", "invoice:7001", 500, "USD", "acme"))
	r.wantInOrder(p.get(200, "/actions?id=7001"), "/requests/"+request.ID, "invoice:7001 ($5.00)")
	r.wantInOrder(p.get(200, "/actions?id="+request.ID[:8]), "/requests/"+request.ID)
	r.wantInOrder(p.get(200, "/actions?id=ops"), "/mandate?id=ops")
}

func TestRangesIncludeBothEnds(t *testing.T) {
	r := newRig(t)
	r.log.Advance(10*time.Hour + 30*time.Second)
	r.paid(pay("bot", "pay", "order:1000", 100, "USD", "acme"))
	p := r.as("audit")
	for query, want := range map[string]int{
		"since=2026-05-23&until=2026-05-23": 1, "since=2026-05-23+10:00&until=2026-05-23+10:00": 1, "id=1000&since=23+May+2026&until=23+May+2026": 1,
		"since=2026-05-23+09:00&until=2026-05-23": 1, "until=2026-05-22": 0, "until=2026-05-23+09:59": 0, "id=1000&since=2026-05-24": 0,
	} {
		if got := p.found(query); len(got) != want {
			t.Errorf("%s found %v", query, got)
		}
	}
	r.wantInOrder(p.get(400, "/actions?since=2026-05-24&until=2026-05-23"), "inverted", "2026-05-24", "2026-05-23")
}

func TestSearchPagesAndSaysWhileTheIndexIsBehind(t *testing.T) {
	r := newRig(t)
	const n = stride/2 + 20
	for i := range n {
		r.paid(pay("bot", "pay", fmt.Sprint("order:", 1000+i), 100, "USD", "acme"))
	}
	defer func(was time.Duration) { patience = was }(patience)
	patience = 0
	p := r.as("audit")
	r.wantInOrder(p.get(200, "/overview"), "has read 1,000 of")
	if page := p.get(200, "/overview"); strings.Contains(page, "has read") || !strings.Contains(page, "$520.00") {
		t.Errorf("the index has not caught up:\n%s", page)
	}
	all := map[string]bool{}
	for query := "id=order"; query != ""; {
		for _, ref := range p.found(query) {
			all[ref] = true
		}
		older := regexp.MustCompile(`\?([^"]+)">Older|$`).FindStringSubmatch(p.last.Body.String())
		query = html.UnescapeString(older[1])
	}
	if len(all) != n {
		t.Errorf("the pages hold %d of %d", len(all), n)
	}
}

func TestAMistypedAddressIsAPage(t *testing.T) {
	r := newRig(t)
	a, p := r.unknown(pay("bot", "pay", "order:1000", 100, "USD", "acme")), r.as("audit")
	r.wantInOrder(p.get(404, "/overveiw"), `{"detail":`) // a program
	p.header = http.Header{"Accept": {"text/html,*/*;q=0.8"}}
	r.wantInOrder(p.get(404, "/overveiw"), "Needs you", "no page at this address")
	for typed, meant := range map[string]string{"/actions/": "/actions", "/Overview": "/overview", "/actions/" + a.Ref + "/resolve": "/actions/" + a.Ref,
		"/actions/" + a.Ref[:9]: "/actions?id=" + a.Ref[:9], "/logout": "/"} {
		if p.get(303, typed); p.last.Header().Get("Location") != meant {
			t.Errorf("%s leads to %s", typed, p.last.Header().Get("Location"))
		}
	}
	p.get(404, "//elsewhere.example/")
	p.get(404, "/mandate")
	p.get(404, "/agent?name=nobody")
}
