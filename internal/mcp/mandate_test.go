package mcp

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func (r *rig) issue(m receipt.Mandate) {
	m.Agent = "bot"
	_, err := r.log.Issue(r.t.Context(), m, nil)
	logtest.Must(r.t, err)
}

func newKey(t *testing.T) (ed25519.PrivateKey, []string) {
	public, private, err := ed25519.GenerateKey(nil)
	logtest.Must(t, err)
	return private, []string{hex.EncodeToString(public)}
}

func TestUpTo(t *testing.T) {
	r := newRig(t, `"pay":{"mandate":"meals","ignore":[],"payment":{"amount":"{cart.total}","decimals":2,"currency":"USD","up_to":true}}`)
	r.issue(receipt.Mandate{ID: "meals", Currency: "USD", Budget: "1005", MaxAmount: "1000"})
	r.issue(receipt.Mandate{ID: "travel", Currency: "USD", Budget: "90000"})
	r.call("pay", `{"cart":{"total":12.5,"n":1}}`)
	contains(t, r.runs(done, `{"total":10.00,"n":1}`), "lowered cart.total to 10.00")
	r.call("pay", `{"cart":{"total":12.5,"n":1}}`)
	r.stopped("replay", "lowered cart.total to 10.00")
	r.call("pay", `{"cart":{"total":"3"}}`)
	r.runs(done, `{"total":"0.05"}`)
	r.call("pay", `{"cart":{"total":1}}`)
	r.stopped("DENIED", "budget", "meals", "ask a person", `"isError":true`)
	r.states(receipt.Succeeded, receipt.Succeeded)
}

func TestApproval(t *testing.T) {
	for _, name := range []string{"pay", "write"} {
		r := newRig(t, "")
		approver, keys := newKey(t)
		r.issue(receipt.Mandate{ID: "m", ApproveAll: true, Approvers: keys})
		for range 2 {
			r.call(name, `{"a":1}`)
			r.stopped("DENIED", "wait", "ask a person", "!counterfoil approve")
		}
		requests, err := r.log.Requests(t.Context())
		if err != nil || len(requests) != 1 {
			t.Fatalf("the requests are %v, %v", requests, err)
		}
		logtest.Must(t, r.log.Decide(t.Context(), requests[0], chain.Decision{Status: receipt.Approved, Expires: r.log.Now().Add(time.Hour), Approver: approver, Reason: "fine"}))
		r.call(name, `{"a":2}`)
		r.stopped("DENIED")
		r.call(name, `{"a":1}`)
		r.runs(done)
		r.states(receipt.Succeeded)
	}
}

func TestAdmission(t *testing.T) {
	r := newRig(t, `"pay":{"admission":"verdict","id":"{order}","payment":{"amount":"{amount}","currency":"USD","up_to":true}}`)
	r.list(`"name":"pay","inputSchema":{"type":"object","properties":{"verdict"`, toolrule.RepeatArgument, `"name":"look","inputSchema":{"type":"object"}`)
	issuer, keys := newKey(t)
	r.issue(receipt.Mandate{ID: "m", Currency: "USD", Issuer: &receipt.Issuer{ID: "did:gate", Keys: keys}})
	const bound = `"amount_usd":9,"charge_ref":"o1","nonce":"n","subject_did":"bot"`
	b64 := base64.RawURLEncoding.EncodeToString
	signed := b64([]byte(`{"alg":"EdDSA"}`)) + "." + b64(fmt.Appendf(nil, `{"verifier_did":"did:gate","subject_did":"bot","expires_at":"2027-01-01T00:00:00Z",
		"admission":{"verdict":"admit","dynamic_limit_usd":5},"binding":{%s,"binding_digest":%q}}`, bound, canon.Sum([]byte("{"+bound+"}"))))

	r.call("pay", `{"order":"o1","amount":900}`)
	r.stopped("DENIED", "needs a verdict")
	r.call("pay", fmt.Sprintf(`{"order":"o1","amount":900,"verdict":"%s.%s"}`, signed, b64(ed25519.Sign(issuer, []byte(signed)))))
	r.runs(done, `{"order":"o1","amount":500}`)
	r.call("pay", `{"order":"o1","amount":900,"verdict":"another"}`)
	r.stopped("replay")
	r.states(receipt.Succeeded)
}
