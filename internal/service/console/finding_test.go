package console

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// hidden returns each hidden field of a name on the last page, as a name and a value.
func (p *person) hidden(name string) (fields []string) {
	for _, m := range regexp.MustCompile(`type="hidden" name="`+name+`" value="([^"]*)"`).FindAllStringSubmatch(p.last.Body.String(), -1) {
		fields = append(fields, name, html.UnescapeString(m[1]))
	}
	return fields
}

func (p *person) sign(status int, a receipt.Action, conclusion, reason string, more ...string) string {
	p.Helper()
	return p.post(status, "/actions/"+a.Ref+"/resolve", append(more, "revision", a.Revision, "status", conclusion, "reason", reason)...)
}

func (p *person) follow() string {
	p.Helper()
	return p.get(200, p.last.Header().Get("Location"))
}

func (r *rig) wantState(ref string, want receipt.Status) receipt.Action {
	r.Helper()
	a := r.log.Current(ref)
	if a.State != want {
		r.Fatalf("%s is %s, want %s", a.Intent.Scope, a.State, want)
	}
	return a
}

func TestAnIDThatConfirmsAnotherPaymentIsNamed(t *testing.T) {
	r := newRig(t)
	first := logtest.Payment("order:1", "4200")
	first.Payment.Provider = "bank"
	other := r.settle(r.log.Expect(first, chain.Proceed), chain.Outcome{Status: receipt.Succeeded, ProviderID: "ch_1"})
	r.settle(r.log.Expect(logtest.Payment("order:3", "1"), chain.Proceed), chain.Outcome{Status: receipt.Succeeded, ProviderID: "ch_3"})
	a, p := r.unknown(logtest.Payment("order:2", "4200")), r.as("on-call")
	r.wantInOrder(p.sign(409, a, "succeeded", "seen", "provider_id", "ch_1"), "ch_1 already confirms another action, order:1", "/actions/"+other.Ref)
	consent := append(p.hidden("warned"), "despite", "yes")
	r.wantInOrder(p.sign(409, a, "succeeded", "seen", append(consent, "provider_id", "ch_3")...), "order:3") // which is another warning
	r.wantState(a.Ref, receipt.Unknown)
	p.sign(303, a, "succeeded", "one charge paid both", append(consent, "provider_id", "ch_1")...)
	r.wantState(a.Ref, receipt.Succeeded)
}

func TestASuccessKeepsWhatTheProviderShowed(t *testing.T) {
	r := newRig(t)
	a, p := r.unknown(logtest.Payment("order:1", "4200")), r.as("on-call")
	r.hold(a, "ch_99", "9900")
	r.wantInOrder(p.sign(409, a, "succeeded", "it is there"), "ch_99 is for $99.00, not $42.00", "it is there", "The provider shows $99.00 as ch_99")
	p.sign(303, r.wantState(a.Ref, receipt.Disputed), "succeeded", "the price had changed")
	r.wantInOrder(p.follow(), "<h1>$99.00 to acme", "$42.00 was meant", "an operator’s finding")
	if a = r.wantState(a.Ref, receipt.Succeeded); a.ProviderID != "ch_99" {
		t.Errorf("its id is %q", a.ProviderID)
	}
	r.wantInOrder(p.get(200, "/actions"), "$99.00", "$42.00 was meant")

	b := r.unknown(logtest.Payment("order:2", "4200"))
	for _, typed := range []string{"4.999", "-5", "€5", "five"} {
		p.sign(400, b, "succeeded", "on the statement", "amount", typed)
	}
	p.sign(303, b, "succeeded", "on the statement", "amount", "$1,001.00")
	r.wantInOrder(p.get(200, "/overview"), "Paid in all<b>$1,100.00")
	r.log.Verified()
}

func TestAFormSentTwiceTellsTheTruth(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAbove: "5000"})
	a, b, request := r.unknown(logtest.Payment("order:1", "4200")), r.unknown(logtest.Payment("order:2", "4200")), r.request(logtest.Payment("order:3", "9000"))
	p, before := r.as("on-call"), r.size()
	for _, send := range []func(*person){
		func(p *person) { p.sign(303, a, "succeeded", "seen") },
		func(p *person) {
			p.post(200, "/", "item", b.Ref+":"+b.Revision, "status", "succeeded", "reason", "seen too")
		},
		func(p *person) { p.post(303, "/requests/"+request.ID, "state", "pending", "status", "approved") },
	} {
		var clicks sync.WaitGroup
		for range 3 {
			clicks.Go(func() { send(new(*p)) })
		}
		clicks.Wait()
		send(p)
	}
	if r.wantInOrder(p.follow(), "The decision is signed"); r.size() != before+3 {
		t.Errorf("%d receipts for three decisions", r.size()-before)
	}
	r.wantInOrder(p.sign(409, a, "succeeded", "another reason"), "nothing was recorded", "What you wrote", "another reason")
}

func TestTextIsKeptAsItWasTyped(t *testing.T) {
	r := newRig(t)
	in := logtest.Payment("order:1", "4200")
	in.Args = map[string]string{"note": strings.Repeat("long ", 2000) + "the end"}
	a, p, reason := r.unknown(in), r.as("on-call"), "first line\r\n"+strings.Repeat("確認", 1000)
	r.wantInOrder(p.get(200, "/actions/"+a.Ref), "long the end")
	r.wantInOrder(p.sign(400, a, "failed", strings.Repeat("語", longestReason+1)), "limit is 10,000", strings.Repeat("語", longestReason+1))

	r.log.Advance(sessionLife)
	p.sign(401, a, "failed", reason)
	stale := p.proof
	r.wantInOrder(p.post(200, "/login", append(append(p.hidden("next"), p.hidden("kept")...), "token", r.secrets["on-call"])...), "was not sent", `value="failed" checked`, reason)
	p.proof = stale // as in another tab
	r.wantInOrder(p.sign(403, a, "failed", reason), "earlier session", reason)
	r.wantState(a.Ref, receipt.Unknown)
	p.sign(303, a, "failed", reason)
	r.wantInOrder(p.follow(), strings.Replace(reason, "\r", "", 1))

	in.Scope, in.Args = "order:2", strings.Repeat("x", longestShown)
	page := p.get(200, "/actions/"+r.unknown(in).Ref)
	if whole := p.get(200, regexp.MustCompile(`/bodies/[\w/]+`).FindString(page)); len(whole) != longestShown+2 {
		t.Errorf("the download has %d bytes", len(whole))
	}
}

func TestADecisionLeadsToTheNextThatMatches(t *testing.T) {
	r := newRig(t)
	var all []receipt.Action
	for i, agent := range []string{"billing", "billing", "travel", "billing"} {
		all = append(all, r.unknown(pay(agent, "pay", fmt.Sprint("order:", 1000+i), 100, "USD", "acme")))
		r.log.Advance(time.Minute)
	}
	p := r.as("on-call")
	if page := p.get(200, "/?kind=unknown&q=Billing"); strings.Contains(page, "order:1002") || !strings.Contains(page, "3 of 4 match, worth $3.00") {
		t.Errorf("the filter let through:\n%s", page)
	}
	for _, step := range [][2]int{{1, 3}, {3, 0}, {0, 0}} {
		a := all[step[0]]
		p.get(200, "/actions/"+a.Ref+"?q=billing")
		p.post(303, "/actions/"+a.Ref+"/resolve?q=billing", append(p.hidden("since"), "revision", a.Revision, "status", "succeeded", "reason", "seen")...)
		if next, _ := url.Parse(p.last.Header().Get("Location")); next.Path != "/actions/"+all[step[1]].Ref || next.Query().Get("q") != "billing" {
			t.Errorf("%d led to %s", step[0], next)
		}
		r.wantInOrder(p.follow(), a.Intent.Scope+" ($1.00) has succeeded")
	}
	if strings.Contains(p.get(200, "/actions/"+all[0].Ref+"?after="+all[2].Ref), "is signed") {
		t.Error("a link made the page lie")
	}
}

func TestASelectionIsResolvedItemByItem(t *testing.T) {
	r := newRig(t)
	fields := []string{"status", "failed", "reason", "the bank was down"}
	var all []receipt.Action
	for i := range 4 {
		all = append(all, r.unknown(logtest.Payment(fmt.Sprint("order:", i), "4200")))
		fields = append(fields, "item", all[i].Ref+":"+all[i].Revision)
	}
	r.log.Advance(3 * time.Hour)
	p := r.as("on-call")
	p.post(400, "/", "status", "failed", "reason", "none is ticked")
	p.sign(303, all[0], "failed", "by hand")
	r.unknown(logtest.Payment("order:0", "4200")) // a later attempt, which nobody has looked at
	r.hold(all[1], "ch_1", "4200")

	page := p.post(409, "/", fields...)
	r.wantInOrder(page, "1 of the 4 have a warning", "holds ch_1", "has changed", "the bank was down")
	if r.wantState(all[2].Ref, receipt.Unknown); strings.Count(page, `" checked>`) != 3+1 {
		t.Errorf("the changed one is ticked, or another is not:\n%s", page)
	}
	p.post(409, "/", append(fields, "despite", "yes")...) // consent needs the warning that was seen
	r.wantState(all[1].Ref, receipt.Unknown)
	warned := append(fields, p.hidden("warned")...)
	r.wantInOrder(p.post(409, "/", warned...), "2 of the 4 were left", "2 resolved as failed")
	if page := p.post(409, "/", warned...); !strings.Contains(page, "sent before: 2 already") || strings.Contains(page, "resolved as failed") {
		t.Errorf("the same form again:\n%s", page)
	}
	for i, want := range []receipt.Status{receipt.Unknown, receipt.Unknown, receipt.Failed, receipt.Failed} {
		r.wantState(all[i].Ref, want)
	}
	r.wantInOrder(p.post(200, "/", append(fields[:8:8], "do", "ask")...), "about 2: 1 succeeded, 0 failed, and 1 still open", "did not resolve it")
	r.wantInOrder(p.get(200, "/actions/"+all[1].Ref), "Vouched by", "the provider’s record")
	r.log.Verified()
}
