package console

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestPagesOfAMonth(t *testing.T) {
	r := newRig(t)
	a, request := r.month()
	p, stranger := r.as("audit"), &person{rig: r}
	for path, parts := range map[string][]string{
		"/":                             {"¥14,500", "$6,082.00", "3h 2m", "invoice:1042", "$1,240.00", "order:88213", "invoice:1047", "12m", "trip:2291", "lease ended"},
		"/actions":                      {"trip:2291", "order:88213", "invoice:1042", "Older"},
		"/actions/" + a.Ref:             {"Attempt 1 authorized", "task run-1042", "Outcome: unknown", "refused as UNKNOWN", "Anchored outside", "witness.example"},
		"/actions/" + a.Ref + "/packet": {a.Ref},
		"/requests/" + request.ID:       {"$4,800.00 to fabrikam", "&#34;amount&#34;: 480000", "Only an operator"},
		"/mandates":                     {"customer-refunds", "supplier-invoices"},
		"/mandate?id=supplier-invoices": {"$1,240.00 held", "Version 1 issued"},
		"/agent?name=billing":           {"supplier-invoices", "Only an operator"},
		"/decisions":                    {"Nothing has been approved"},
		"/overview":                     {"Duplicates prevented<b>10<", "17m ago", "of $1,500.00 this month", "of $30,000.00", "$1,240.00 held", "billing", "payments.example.com"},
	} {
		page := p.get(200, path)
		r.wantInOrder(page, parts...)
		if strings.Count(page, `method="post"`) > 1 || p.last.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s offers an auditor more than logging out, or has no policy", path)
		}
		if page := stranger.get(401, path); strings.Contains(page, "example.com") {
			t.Errorf("%s tells a stranger of the log", path)
		}
	}
	for query, want := range map[string]int{
		"agent=travel": 10, "state=Disputed": 1, "task=run-1042": 1, "payee=northwind&state=succeeded": 28, "id=+ch_3_1": 1,
		"since=24+May+2026&until=2026-05-24": 2, "agent=nobody": 0, "": pageSize,
	} {
		if got := strings.Count(p.get(200, "/actions?"+query), `class="lead"`); got != want {
			t.Errorf("%s: %d actions, want %d", query, got, want)
		}
	}
	older := regexp.MustCompile(`href="([^"]+)">Older`).FindStringSubmatch(p.get(200, "/actions"))[1]
	if got := strings.Count(p.get(200, html.UnescapeString(older)), `class="lead"`); got != 68-pageSize {
		t.Errorf("%d older actions", got)
	}
	p.get(303, "/actions?id="+strings.ToUpper(a.Ref))
	r.wantInOrder(p.get(400, "/actions?since=03/04/2026"), "ambiguous")
	p.get(400, "/actions?state=paid")
	p.get(404, "/actions/"+strings.Repeat("0", 64))
	p.get(404, "/requests/nothing")
}

func TestSessions(t *testing.T) {
	r := newRig(t)
	for _, secret := range []string{"", "cft_wrong", r.secrets["bot"]} {
		(&person{rig: r}).post(401, "/login", "token", secret)
	}
	p := r.as("on-call")
	if c := p.cookie; !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure || strings.Contains(c.Value, r.secrets["on-call"]) {
		t.Errorf("the cookie is %v", c)
	}
	r.config.Secure = true
	r.start()
	p.get(200, "/")
	for next, want := range map[string]string{"/actions?agent=a%20b": "/actions?agent=a%20b", "//elsewhere.example": "/", `/\elsewhere.example`: "/", `/a/../\x`: "/", "https://elsewhere.example": "/"} {
		if p.post(303, "/login", "token", r.secrets["on-call"], "next", next); p.last.Header().Get("Location") != want || !p.cookie.Secure {
			t.Errorf("next=%s led to %s with %v", next, p.last.Header().Get("Location"), p.cookie)
		}
	}
	r.log.Advance(sessionLife)
	p.get(401, "/")

	p = r.as("on-call")
	p.post(303, "/logout")
	p.get(401, "/")

	tokens, err := token.Read(r.config.Tokens)
	r.must(err)
	seal, err := sealOf(&tokens[0])
	r.must(err)
	fromTheFile := seal.Seal(nil, nil, append(binary.BigEndian.AppendUint64(nil, 1<<40), tokens[0].Hash...), nil)
	p.cookie.Value = handle(&tokens[0]) + "." + base64.RawURLEncoding.EncodeToString(fromTheFile)
	p.get(401, "/")

	p = r.as("on-call")
	r.must(token.Revoke(r.config.Tokens, "on-call"))
	p.get(401, "/")
}

func TestOnlyAnOperatorsOwnFormChangesAnything(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAbove: "5000"})
	a, request := r.unknown(logtest.Payment("order:1", "4200")), r.request(logtest.Payment("order:2", "9000"))
	before, err := r.log.Checkpoint(t.Context())
	r.must(err)
	noProof, othersProof, crossSite, otherPort := r.as("on-call"), r.as("on-call"), r.as("on-call"), r.as("on-call")
	crossSite.header, otherPort.header = http.Header{"Sec-Fetch-Site": {"cross-site"}}, http.Header{"Origin": {"http://127.0.0.1:81"}}
	for _, path := range []string{"/", "/agent?name=bot", "/actions/" + a.Ref + "/resolve", "/actions/" + a.Ref + "/ask", "/requests/" + request.ID} {
		fields := []string{"revision", a.Revision, "state", "pending", "item", a.Ref + ":" + a.Revision, "control", "freeze", "reason", "seen",
			"status", map[bool]string{true: "approved", false: "failed"}[strings.HasPrefix(path, "/requests")]}
		noProof.proof, othersProof.proof = "", crossSite.proof
		for _, p := range []*person{r.as("audit"), noProof, othersProof, crossSite, otherPort} {
			p.post(403, path, fields...)
		}
		(&person{rig: r}).post(401, path, fields...)
	}
	crossSite.post(403, "/login", "token", r.secrets["on-call"])
	r.as("on-call").post(400, "/actions/"+a.Ref+"/resolve", "reason", strings.Repeat("x", maxForm))
	if after, _ := r.log.Checkpoint(t.Context()); !bytes.Equal(before, after) {
		t.Error("the log has changed")
	}
}

func TestResolving(t *testing.T) {
	r := newRig(t)
	in := logtest.Payment("order:1", "4200")
	claim := r.log.Expect(in, chain.Proceed)
	r.log.Advance(time.Hour)
	seen, p := r.log.Current(claim.Ref), r.as("on-call")
	path := "/actions/" + seen.Ref + "/resolve"
	p.post(400, path, "revision", seen.Revision, "status", "failed", "reason", " ")
	r.log.Report(claim, receipt.Succeeded)
	now := r.log.Report(claim, receipt.Failed)
	for _, revision := range []string{seen.Revision, ""} {
		r.wantInOrder(p.post(409, path, "revision", revision, "status", "failed", "reason", "not at the bank"), "has changed", "disputed", "not at the bank")
	}
	r.hold(now, "ch_1", "4200")
	r.wantInOrder(p.post(409, path, "revision", now.Revision, "status", "failed", "reason", "not at the bank"), "holds ch_1")
	r.log.Expect(in, chain.Unknown)
	p.post(303, path, "revision", now.Revision, "status", "failed", "reason", "not at the bank", "despite", "yes")
	r.wantInOrder(p.get(200, p.last.Header().Get("Location")), "is signed", "Resolved as failed", "by on-call", "not at the bank")
	r.log.Expect(in, chain.Proceed)
}

func TestAskingTheProvider(t *testing.T) {
	r := newRig(t)
	in := logtest.Payment("order:1", "4200")
	a, p := r.unknown(in), r.as("on-call")
	r.wantInOrder(p.post(200, "/actions/"+a.Ref+"/ask"), "did not resolve it")
	r.hold(a, "ch_1", "4200")
	r.wantInOrder(p.post(200, "/actions/"+a.Ref+"/ask"), "as it was meant", "Looked up at bank: matched")
	r.log.Expect(in, chain.Skip)
}

func TestDeciding(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAbove: "5000"})
	first, second := logtest.Payment("order:1", "9000"), logtest.Payment("order:2", "9000")
	one, two, p := "/requests/"+r.request(first).ID, "/requests/"+r.request(second).ID, r.as("on-call")
	p.post(400, one, "state", "pending", "status", "succeeded")
	p.post(303, one, "state", "pending", "status", "approved", "reason", "it is due")
	r.wantInOrder(p.post(409, one, "state", "pending", "status", "rejected"), "has changed", "Withdraw")
	action := "/actions/" + r.log.Expect(first, chain.Proceed).Ref
	r.wantInOrder(p.get(200, action), "Approval requested", "Approved", "by on-call", "it is due", "Attempt 1")
	p.post(303, one, "state", "approved", "status", "rejected")
	if page := p.get(200, action); clock.Respell(page) != page {
		t.Error("a time is spelled as for a terminal")
	}
	r.wantInOrder(p.get(200, "/verify"), `<header>`, `<a href="/">`, `</header>`)
	r.wantInOrder(p.get(200, action), "Approved", "by on-call", "Attempt 1", "Approval withdrawn", "by on-call")
	var export strings.Builder
	r.must(r.log.Export(t.Context(), &export))
	if !regexp.MustCompile(`"actor":"on-call".*"kind":"approval"`).MatchString(export.String()) {
		t.Error("the approval does not name who gave it")
	}

	// An approval that ran out unused leaves a new request, which the old form must not decide.
	p.post(303, two, "state", "pending", "status", "approved")
	r.log.Advance(decisionLife)
	anew := "/requests/" + r.request(second).ID
	p = r.as("on-call")
	p.post(409, two, "state", "pending", "status", "approved")
	named := r.config.Approver
	r.config.Approver, _ = keys.Generate()
	r.start()
	r.wantInOrder(p.post(409, anew, "state", "pending", "status", "approved"), "does not name the key")
	r.config.Approver = nil
	r.start()
	r.wantInOrder(p.post(409, anew, "state", "pending", "status", "approved"), "without --approver-key")
	r.config.Approver = named
	r.start()
	p.post(303, anew, "state", "pending", "status", "rejected")
	if answer := r.log.Expect(second, chain.Denied); answer.Code != "rejected" {
		t.Errorf("the claim got %+v", answer)
	}
	r.log.Verified()
}

func TestDeepArgumentsDoNotSwellThePage(t *testing.T) {
	deep := strings.Repeat("[", 150) + strings.Repeat("1,", 2000) + "1" + strings.Repeat("]", 150)
	if got := readable([]byte(deep)); got != deep {
		t.Errorf("%d bytes became %d", len(deep), len(got))
	}
}

func TestVerifierIsServedUnderItsOwnPolicy(t *testing.T) {
	p := &person{rig: newRig(t)}
	p.get(200, "/verify")
	p.wantInOrder(p.last.Header().Get("Content-Security-Policy"), "default-src 'none'", "script-src 'sha256-", "frame-ancestors 'none'")
}
