package chain_test

import (
	"crypto"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func waiting(t *testing.T, l *logtest.Log) []receipt.Request {
	t.Helper()
	requests, err := l.Requests(t.Context())
	must(t, err)
	return requests
}

func TestApprovalCoversOneIntent(t *testing.T) {
	l := logtest.New(t)
	cfo, public := newKey(t)
	stranger, _ := newKey(t)
	issue(t, l, receipt.Mandate{Currency: "USD", ApproveAbove: "9", Approvers: []string{public}})
	decide := func(r receipt.Request, status receipt.Status, key crypto.Signer) error {
		return l.Decide(t.Context(), r, chain.Decision{Status: status, Expires: l.Now().Add(time.Hour), Approver: key, Reason: "looks right"})
	}
	l.Expect(payment("small", "9"), chain.Proceed)
	in := payment("invoice", "10")
	in.Args = []string{"memo"}
	asked := denied(t, l, in, "awaiting_approval approve_above")
	again := denied(t, l, in, "awaiting_approval approve_above")
	request := waiting(t, l)[0]
	args, err := l.Body(t.Context(), request.Fingerprint, request.Intent.ArgsDigest)
	if len(waiting(t, l)) != 1 || asked.Request != request.ID || again.Request != request.ID || string(args) != `["memo"]` {
		t.Errorf("requests %s and %s, listed as %s with args %s, %v", asked.Request, again.Request, request.ID, args, err)
	}
	if err := decide(request, receipt.Approved, stranger); !strings.Contains(fmt.Sprint(err), "does not name") {
		t.Errorf("a stranger approved: %v", err)
	}
	must(t, decide(request, receipt.Approved, cfo))

	elsewhere := payment("invoice", "10")
	elsewhere.Args, elsewhere.Payment.Payee = in.Args, "mallory"
	denied(t, l, elsewhere, "awaiting_approval approve_above")
	must(t, decide(waiting(t, l)[0], receipt.Rejected, cfo))
	denied(t, l, elsewhere, "rejected approve_above")

	first := l.Expect(in, chain.Proceed)
	if grant := l.Report(first, receipt.Failed).Grant; grant.Reason != "approved" || grant.Approval == "" || grant.Version != 1 {
		t.Errorf("the authorization names %+v", grant)
	}
	l.Advance(time.Hour)
	denied(t, l, in, "awaiting_approval approve_above")
	if err := decide(request, receipt.Approved, cfo); !strings.Contains(fmt.Sprint(err), "not the newest") {
		t.Errorf("an old request was approved: %v", err)
	}
	must(t, decide(waiting(t, l)[0], receipt.Approved, cfo))
	l.Report(l.Expect(in, chain.Proceed), receipt.Succeeded)
	l.Advance(time.Hour)
	l.Expect(in, chain.Skip)
	l.Verified()
}

func TestDoWaitsForApproval(t *testing.T) {
	l := logtest.New(t)
	cfo, public := newKey(t)
	issue(t, l, receipt.Mandate{ApproveAll: true, Approvers: []string{public}})
	done := make(chan error)
	go func() {
		_, err := l.Do(t.Context(), chain.Intent{Agent: "bot", Type: "deploy", Scope: "prod", Wait: time.Hour}, returning(chain.Outcome{}, nil))
		done <- err
	}()
	for len(waiting(t, l)) == 0 {
		runtime.Gosched()
	}
	must(t, l.Decide(t.Context(), waiting(t, l)[0], chain.Decision{Status: receipt.Approved, Expires: l.Now().Add(time.Hour), Approver: cfo}))
	must(t, <-done)
	if report := l.Verified(); report.Refusals != 0 || report.Actions[receipt.Succeeded] != 1 {
		t.Errorf("%+v", report)
	}
}

func TestScoreNeedsOthersWordAndValue(t *testing.T) {
	l := logtest.New(t)
	cfo, public := newKey(t)
	issue(t, l, receipt.Mandate{Currency: "USD", MaxAmount: "20000", Tiers: []receipt.Tier{{Score: 20, MaxAmount: "40000"}},
		ApproveAfterDispute: true, Approvers: []string{public}})
	n := 0
	pay := func(times int, amount string, vouch func(chain.Answer)) (last chain.Answer) {
		for range times {
			n++
			last = l.Expect(payment(fmt.Sprint(n), amount), chain.Proceed)
			l.Report(last, receipt.Succeeded)
			vouch(last)
		}
		return last
	}
	match := func(a chain.Answer) { must(t, find(t, l, a.Ref, receipt.Matched)) }
	cosign := func(a chain.Answer) {
		draft := receipt.Receipt{Kind: receipt.KindCosignature, Ref: a.Ref, Outcome: l.Current(a.Ref).Revision, Role: "counterparty"}
		key, err := l.Key(t.Context())
		must(t, err)
		must(t, draft.Endorse(key.Name, cfo))
		_, err = l.Append(t.Context(), draft)
		must(t, err)
	}
	score := func(after string, want int) {
		t.Helper()
		if record, err := l.TrackRecord(t.Context(), "bot"); record.Score != want || err != nil {
			t.Errorf("after %s the score is %d, %v; want %d", after, record.Score, err, want)
		}
	}
	pay(10, "20000", cosign)
	score("its own word, and a key that nobody trusts", 0)
	pay(100, "1", match)
	score("many tiny payments", 0)
	denied(t, l, payment("big", "40000"), "over_limit max_amount 20000")

	pay(3, "20000", match)
	order(t, l, "trust", public, "cosigner")
	pay(2, "20000", cosign)
	score("100,100 vouched for, at a scale of 40,000", 20)
	big := pay(1, "40000", func(chain.Answer) {})

	must(t, find(t, l, big.Ref, receipt.Mismatched))
	score("a dispute over 40,000", 11)
	denied(t, l, payment("after", "1"), "awaiting_approval approve_after_dispute")
	l.Verified()
}

func TestSignedPaymentInFlight(t *testing.T) {
	l := logtest.New(t)
	a := l.Expect(payment("api", "1"), chain.Proceed)
	dispatch := func(nonce string) error {
		digest, err := receipt.Digest(nonce)
		must(t, err)
		_, err = l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindDispatch, Claim: a.Claim,
			Dispatch: &receipt.Dispatch{ID: nonce, Digest: digest, Expires: l.Now().Add(time.Minute)}}, []byte(`"`+nonce+`"`))
		return err
	}
	must(t, dispatch("one"))
	must(t, dispatch("one"))
	if err := dispatch("two"); !strings.Contains(fmt.Sprint(err), "send that one again") {
		t.Errorf("a second signature: %v", err)
	}
	if got := l.Report(a, receipt.Failed).State; got != receipt.Unknown || find(t, l, a.Ref, receipt.Failed) == nil {
		t.Errorf("it was failed while its payment could settle: %s", got)
	}
	l.Advance(time.Minute)
	if got := l.Report(a, receipt.Declined).State; got != receipt.Unknown {
		t.Errorf("its caller failed it, though its payment may have settled: %s", got)
	}
	must(t, find(t, l, a.Ref, receipt.Failed))
	l.Verified()
}
