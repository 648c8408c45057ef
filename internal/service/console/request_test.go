package console

import (
	"crypto"
	"crypto/ed25519"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func publicOf(key crypto.Signer) string { return hex.EncodeToString(key.Public().(ed25519.PublicKey)) }

func (p *person) decide(status int, r receipt.Request, was, decision, reason string) string {
	p.Helper()
	return p.post(status, "/requests/"+r.ID, "state", was, "status", decision, "reason", reason)
}

func TestAnApprovalSaysWhatWillStillStopIt(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{ID: "team", Agent: "planner", Currency: "USD", Period: "day", PeriodBudget: "10000", ApproveAbove: "5000"})
	r.issue(receipt.Mandate{ID: "run", Parent: "team", Agent: "bot", Budget: "11000"})
	in := pay("bot", "pay", "order:1000", 9000, "USD", "acme")
	in.Reason = "The customer\nasked twice"
	request, p := r.request(in), r.as("on-call")
	page := p.get(200, "/requests/"+request.ID)
	if r.wantInOrder(page, "Mandate team asks", "run-1000", "The customer\nasked twice", "0 of 1</b> approval for team", `value="approved"`); strings.Contains(page, "still stop") {
		t.Errorf("nothing stands in its way, but:\n%s", page)
	}
	small := r.log.Expect(pay("bot", "pay", "order:1001", 3000, "USD", "acme"), chain.Proceed)
	p.post(303, "/agent?name=planner", "control", "freeze")
	stops := []string{"still stop it", "agent planner is frozen", "run has only $80.00 left of its budget", "team has only $70.00 left of this period"}
	r.wantInOrder(p.get(200, "/requests/"+request.ID), stops...)
	p.decide(303, request, "pending", "approved", "")
	if page = p.follow(); strings.Contains(page, "can go ahead") {
		t.Error("it cannot go ahead")
	}
	r.wantInOrder(page, stops...)
	r.log.Expect(in, chain.Denied)

	r.log.Report(small, receipt.Failed)
	p.post(303, "/agent?name=planner", "control", "unfreeze", "seen", "1")
	r.wantInOrder(p.get(200, "/requests/"+request.ID), "can go ahead")
	r.log.Expect(in, chain.Proceed)
}

func TestDecisionsCanBeFound(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAbove: "5000"})
	in := logtest.Payment("order:2", "8000")
	rejected, withdrawn, p := r.request(logtest.Payment("order:1", "9000")), r.request(in), r.as("on-call")
	p.decide(303, rejected, "pending", "rejected", "no such\r\ninvoice")
	r.wantInOrder(p.follow(), "order:1 ($90.00) is rejected", "the next that needs you", "<h1>$80.00")
	p.decide(303, withdrawn, "pending", "approved", "it is due")
	a := r.paid(in)
	p.decide(303, withdrawn, "approved", "rejected", "a mistake")
	if page := p.follow(); strings.Contains(page, "tries are refused") || !strings.Contains(page, "only after it had run") {
		t.Errorf("it was paid, but:\n%s", page)
	}
	r.start()
	r.wantInOrder(p.get(200, "/decisions"), "withdrawn", "order:2", "by on-call: a mistake", "has run, and succeeded", a.Ref,
		"approved", "it is due", "rejected", "order:1", "by on-call: no such invoice", "has not run")
	r.wantInOrder(p.get(200, "/requests/"+rejected.ID), "Rejected", "by on-call", "no such\ninvoice", "tries are refused")
}

// dinner returns a payment, and the request of one that looks like it and needs two approvers.
func (r *rig) dinner(second crypto.Signer) (receipt.Action, chain.Intent, receipt.Request) {
	r.issue(receipt.Mandate{ID: "meals", Agent: "diner", Currency: "USD", Budget: "50000", HoldSimilarMS: 7_200_000, SimilarBy: []string{"task"},
		Approvals: 2, Approvers: []string{publicOf(r.config.Approver), publicOf(second)}})
	first, again := pay("diner", "order.place", "pizza:friday", 4200, "USD", "luigis"), pay("diner", "order.place", "sushi:friday", 4620, "USD", "hanami")
	first.Reason, again.Reason = "Dinner for the release team", "The first order timed out"
	return r.paid(first), again, r.request(again)
}

func TestALookAlikeWithAQuorum(t *testing.T) {
	r := newRig(t)
	second, err := keys.Generate()
	r.must(err)
	first, again, request := r.dinner(second)
	p := r.as("on-call")
	r.wantInOrder(p.get(200, "/requests/"+request.ID), "looks like another", first.Ref, `differs">$46.20`, `differs">$42.00`, "hanami", "luigis",
		"<span>diner</span><span>diner</span>", "timed out", "release team", "0 of 2")
	p.decide(303, request, "pending", "approved", "both are meant")
	if page := p.follow(); strings.Contains(page, `value="approved"`) || strings.Contains(page, "go ahead") {
		t.Errorf("one key is offered a second approval:\n%s", page)
	}
	r.wantInOrder(p.last.Body.String(), "waits for another approver", "1 of 2", "counts once")
	r.log.Advance(time.Minute)
	r.wantInOrder(p.decide(409, request, "pending", "approved", "and I agree"), "counts once")
	r.log.Expect(again, chain.Denied)
	r.must(r.log.Decide(t.Context(), request, chain.Decision{Status: receipt.Approved, Approver: second, Expires: r.log.Now().Add(time.Hour), Actor: "cfo"}))
	r.wantInOrder(p.get(200, "/requests/"+request.ID), "can go ahead", "2 of 2")
	r.wantInOrder(p.get(200, "/actions/"+r.paid(again).Ref), "looks like another", "by on-call", "by cfo", "Attempt 1")
}

func TestAnActionSaysWhoSignedAndWhoVouches(t *testing.T) {
	agent, err := keys.Generate()
	logtest.Must(t, err)
	r := newRig(t, func(o *chain.Options) { o.AgentKey = agent })
	_, err = r.log.Append(t.Context(), receipt.Receipt{Kind: receipt.KindControl, Control: "trust", Role: "agent", Agent: "bot", Target: publicOf(agent)})
	r.must(err)
	a, p := r.paid(logtest.Payment("order:1", "4200")), r.as("on-call")
	r.wantInOrder(p.get(200, "/actions/"+a.Ref), "Vouched by</dt><dd>the agent’s signature<", "Claim", publicOf(agent), "Outcome", publicOf(agent))

	seller, err := keys.Generate()
	r.must(err)
	cosignature := receipt.Receipt{Kind: receipt.KindCosignature, Ref: a.Ref, Outcome: a.Revision, Role: "counterparty"}
	r.must(cosignature.Endorse("payments.example.com", seller))
	_, err = r.log.Append(t.Context(), cosignature)
	r.must(err)
	r.wantInOrder(p.get(200, "/actions/"+a.Ref), "the agent’s signature; a counterparty’s signature")
	r.wantInOrder(p.get(200, "/agent?name=bot"), "must sign", "key added", publicOf(agent))
}

// trial fills a trial log with one claim each that would have been skipped, held and denied.
func (r *rig) trial() receipt.Action {
	r.mandate(receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAbove: "5000", MaxAmount: "20000"})
	r.paid(logtest.Payment("order:1", "4200"))
	r.paid(logtest.Payment("order:1", "4200"))
	r.paid(logtest.Payment("order:2", "9000"))
	return r.unknown(logtest.Payment("order:3", "30000"))
}

func TestATrialLogSaysWhatItWouldHaveStopped(t *testing.T) {
	r := newRig(t, func(o *chain.Options) { o.Watch = true })
	a, p := r.trial(), r.as("audit")
	for _, path := range []string{"/", "/overview"} {
		r.wantInOrder(p.get(200, path), "This is a trial log", "skipped", "$42.00", "held", "$90.00", "denied", "over limit", "$300.00")
	}
	if page := p.get(200, "/actions/"+a.Ref); !strings.Contains(page, "This is a trial log, which") || strings.Contains(page, "retries are refused") {
		t.Errorf("a trial log refuses nothing, but:\n%s", page)
	}
}
