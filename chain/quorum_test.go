package chain_test

import (
	"bytes"
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func TestTwoDifferentApproversAndAnAncestors(t *testing.T) {
	l := logtest.New(t)
	ann, annKey := newKey(t)
	bob, bobKey := newKey(t)
	own, ownKey := newKey(t)
	grant(t, l, receipt.Mandate{ID: "top", Agent: "bot", Currency: "USD", ApproveAbove: "10", Approvers: []string{annKey, bobKey}, Approvals: 2, MayDelegate: true})
	_, _, err := l.Delegate(t.Context(), receipt.Mandate{Parent: "top", Agent: "bot/a", ApproveAll: true, Approvers: []string{ownKey}})
	must(t, err)
	in := byAgent("bot/a", "", "1", "50")
	first := l.Expect(in, chain.Denied)
	decide := func(key ed25519.PrivateKey, status receipt.Status, life time.Duration) error {
		request, err := (*engine.Log)(l.Log).Request(t.Context(), first.Request)
		must(t, err)
		return l.Decide(t.Context(), request, chain.Decision{Status: status, Approver: key, Expires: l.Now().Add(life)})
	}
	must(t, decide(own, receipt.Approved, 9*time.Hour))
	must(t, decide(ann, receipt.Approved, time.Hour))
	if err := decide(ann, receipt.Approved, 2*time.Hour); err == nil {
		t.Error("one key approved twice")
	}
	if again := l.Expect(in, chain.Denied); again.Request != first.Request || waiting(t, l)[0].Quorum.Missing != 1 {
		t.Errorf("asking again gave %+v", waiting(t, l))
	}
	l.Advance(time.Hour) // ann's runs out before bob comes
	must(t, decide(bob, receipt.Approved, time.Hour))
	l.Expect(in, chain.Denied)
	must(t, decide(ann, receipt.Approved, time.Hour))
	answer := l.Expect(in, chain.Proceed)
	if g := l.Current(answer.Ref).Grant; len(*g.OtherApprovals) != 2 || len(*g.Ancestors) != 1 {
		t.Errorf("the grant is %+v", g)
	}
	packet, err := l.Prove(t.Context(), answer.Ref, nil)
	must(t, err)
	if report, _ := verify.Read(t.Context(), bytes.NewReader(packet), verify.Options{}); report.Verdict != verify.Consistent || bytes.Count(packet, []byte(`"kind":"approval"`)) != 3 {
		t.Errorf("the packet: %+v", report.Error)
	}

	l.Report(answer, receipt.Failed)
	must(t, decide(bob, receipt.Rejected, time.Hour))
	wantDenied(t, l, in, "rejected "+l.Current(answer.Ref).Grant.Mandate+" approve_all")
	l.Verified()
}

func TestALogThatUsesNothingNewStaysAtVersion1(t *testing.T) {
	l := logtest.New(t)
	key, public := newKey(t)
	grant(t, l, receipt.Mandate{Agent: "bot", Currency: "USD", ApproveAll: true, Approvers: []string{public}, Approvals: 1})
	l.Expect(daily("rent"), chain.Denied)
	must(t, l.Decide(t.Context(), waiting(t, l)[0], chain.Decision{Status: receipt.Approved, Approver: key, Expires: l.Now().Add(time.Hour)}))
	l.Report(l.Expect(daily("rent"), chain.Proceed), receipt.Succeeded)
	var export bytes.Buffer
	if must(t, l.Export(t.Context(), &export)); bytes.Count(export.Bytes(), []byte(`"v":1}`)) != 6 || bytes.Contains(export.Bytes(), []byte(`"v":2`)) {
		t.Errorf("%s", &export)
	}
}
