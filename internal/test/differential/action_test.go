package differential

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

var nowhere = canon.Sum([]byte("no action"))

func (d dice) agent() string { return pick(d, "a", "a", "a", "a", "a", "b", "a/1", "a/1/x") }
func (d dice) scope() string { return fmt.Sprint("s", d.IntN(pick(d, 2, 6, 30))) }
func (d dice) task() string  { return pick(d, "", "", "t1", "t2") }

// amount is large enough to earn a score. 4000 and 5000 are just a fifth apart.
func (d dice) amount() string {
	return pick(d, "0", "29", "3999", "4000", "4000", "4200", "5000", "5000", "10000", "10000", "12000")
}

func (s *story) intent() chain.Intent {
	in := chain.Intent{Agent: s.agent(), Type: pick(s.dice, "pay", "pay", "pay", "pay", "mail"), Scope: s.scope()}
	if s.chance(80) {
		in.ID = fmt.Sprint("i", s.IntN(pick(s.dice, 2, 40)))
	}
	in.Context.Task = s.task()
	if m := recent(s.dice, s.mandates); m.ID != "" && (s.orderly || s.chance(70)) {
		in.Agent, in.Context.Task = m.Agent, cmp.Or(m.Task, in.Context.Task)
	}
	if s.orderly {
		in.ID, in.Scope = fmt.Sprint("i", len(s.intents)), fmt.Sprint("s", s.IntN(8))
	}
	if s.chance(88) {
		in.Payment = &receipt.Payment{Amount: s.amount(), Currency: "USD", Payee: pick(s.dice, "", "p1", "p1", "p2"), Payer: pick(s.dice, "", "us", "us"),
			Provider: pick(s.dice, "", "stripe", "stripe", "Stripe"), UpTo: s.uses("up to", 35)}
		if s.chance(6) {
			in.Payment.Currency = "EUR"
		}
	}
	if s.on("refunds", 40) && s.chance(25) {
		in.Reverses = s.ref()
	}
	if s.uses("given timestamps", 12) {
		in.Timestamp = "2026-05-23T00:00:00.000Z"
	}
	if s.chance(2) {
		in = chain.Intent{Agent: "counterfoil", Type: "log.anchor", Scope: s.scope()}
	}
	return in
}

func (s *story) ref() string {
	if s.chance(3) {
		return nowhere
	}
	return cmp.Or(recent(s.dice, s.refs), nowhere)
}

func (s *story) claim() {
	in := s.intent()
	if len(s.intents) > 0 && s.chance(50) && (!s.orderly || s.chance(40)) {
		if in = recent(s.dice, s.intents); in.Payment != nil && s.chance(20) {
			corrected := *in.Payment
			corrected.Amount, in.Payment = s.amount(), &corrected
		}
	}
	s.ask(in)
}

func (s *story) ask(in chain.Intent) {
	in.Lease, in.Tagged = s.span(), s.chance(85)
	if s.chance(10) {
		in.Context.Task = s.task()
	}
	var own []receipt.Mandate
	for _, m := range s.mandates {
		if m.Agent == in.Agent {
			own = append(own, m)
		}
	}
	m := recent(s.dice, own)
	if in.Mandate == "" && s.chance(80) || s.chance(10) {
		in.Mandate = m.ID
	}
	if s.on("issuer", 15) && s.chance(90) {
		in.Admission = s.verdict(in)
	}
	s.intents = append(s.intents, in)

	seq := s.size()
	answer, err := s.log.Claim(s.t.Context(), in)
	if err == nil {
		s.claims, s.refs = append(s.claims, answer), append(s.refs, answer.Ref)
		if s.chance(40) || s.orderly && s.chance(70) {
			s.report(answer)
		}
		return
	}
	if answer.Code == "restored" {
		s.refs = append(s.refs, answer.Ref)
	}
	r := forge.Authorization(receipt.Intent{Agent: in.Agent, Type: in.Type, Scope: in.Scope, ID: in.ID, Payment: in.Payment, Reverses: in.Reverses}, s.log.Now())
	r.Context, r.Admission = in.Context, in.Admission
	if id := cmp.Or(in.Mandate, m.ID); id != "" {
		r.Grant = &receipt.Grant{Mandate: id, Version: max(1, m.Version), Reason: "within_limits"}
	}
	if answer.Request != "" {
		s.requests = append(s.requests, request{in, receipt.Receipt{Kind: receipt.KindApproval, Request: answer.Request, Target: r.Intent.Fingerprint()}})
	}
	if s.agentKey != "" {
		r.AgentSignature = &receipt.AgentSignature{Key: s.agentKey}
	}
	s.refuse(r, seq, answer.Code)
}

// verdict is an issuer's admission of an intent, with a flaw now and then.
func (s *story) verdict(in chain.Intent) string {
	mostly := func(good, bad string) string {
		return pick(s.dice, bad, good, good, good, good, good, good, good, good, good, good, good)
	}
	subject := mostly(pick(s.dice, in.Agent, "a"), "z")
	binding := fmt.Sprintf(`"amount_usd":%s,"charge_ref":%q,"nonce":"n%d"`, pick(s.dice, "0.29", "39.999", "120", "120", "1e+21"), mostly(cmp.Or(in.ID, in.Scope), "z"), s.IntN(25))
	parties := pick(s.dice, `"verifier_did":%q,"subject_did":%q`, `"verifier":{"id":%q},"subject":{"did":%q}`)
	expires := s.log.Now().Add(pick(s.dice, 0, time.Microsecond, time.Hour, time.Hour, time.Hour)).In(time.FixedZone("", pick(s.dice, 0, 7200)))
	payload := fmt.Sprintf(`{`+parties+`,"expires_at":%q,"admission":{"verdict":%q,"dynamic_limit_usd":%s},"binding":{%s,"binding_digest":%q}}`,
		mostly("did:web:example.com", "z"), subject, expires.Format(time.RFC3339Nano), mostly("admit", "deny"), mostly(pick(s.dice, "50", "1e3"), "-1"),
		binding, canon.Sum(fmt.Appendf(nil, `{%s,"subject_did":%q}`, binding, subject)))
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(mostly(`{"alg":"EdDSA"}`, `{"alg":"EdDSA","crit":[]}`))) + "." + encode([]byte(payload))
	return signed + "." + encode(ed25519.Sign(private[mostly(issuers[0], issuers[1])], []byte(signed)))
}

func (d dice) providerID() string { return pick(d, "", "", fmt.Sprint("pi", d.IntN(pick(d, 2, 50)))) }

func (d dice) confirmed() (c receipt.Confirmed) {
	if d.uses("confirmed", 50) {
		c = receipt.Confirmed{Amount: pick(d, "", d.amount(), d.amount()), Currency: pick(d, "", "USD", "USD", "EUR"), Fee: pick(d, "", "30")}
	}
	return c
}

func (s *story) settle() {
	if len(s.claims) > 0 && (!s.orderly || s.chance(15)) {
		s.report(recent(s.dice, s.claims))
	}
}

func (s *story) report(a chain.Answer) {
	o := chain.Outcome{ProviderID: s.providerID(), Confirmed: s.confirmed(), Code: pick(s.dice, "", "", "c")}
	o.Status = pick(s.dice, receipt.Succeeded, receipt.Succeeded, receipt.Succeeded, receipt.Failed, receipt.Failed, receipt.Declined, receipt.Unknown)
	if s.orderly && s.chance(55) {
		o = chain.Outcome{Status: receipt.Succeeded}
	}
	if _, err := s.log.Settle(s.t.Context(), a.Claim, o); err != nil {
		s.refuse(receipt.Receipt{Kind: receipt.KindOutcome, Ref: a.Ref, Claim: a.Claim, Status: o.Status}, s.size(), "")
	}
}

func (s *story) finding(status receipt.Status) receipt.Receipt {
	ref := s.ref()
	seen, _ := s.log.Action(s.t.Context(), ref)
	if s.chance(4) {
		seen.Revision = seen.Claim
	}
	return receipt.Receipt{Kind: receipt.KindFinding, Ref: ref, Saw: cmp.Or(seen.Revision, nowhere), Status: status, ProviderID: s.providerID(), Confirmed: s.confirmed()}
}

func (s *story) lookUp() {
	r := s.finding(pick(s.dice, receipt.Matched, receipt.Matched, receipt.Matched, receipt.Missing, receipt.Missing, receipt.Mismatched, receipt.Unknown))
	if s.orderly && s.chance(75) {
		r.Status, r.ProviderID, r.Confirmed = receipt.Matched, "", receipt.Confirmed{}
	}
	r.Lookup = &receipt.Lookup{
		Provider: pick(s.dice, "stripe", "stripe", "stripe", "STRIPE", "bank"), WaitSeconds: pick[int64](s.dice, 0, 1, 60),
		Started: s.log.Now().Add(pick(s.dice, 0, 0, 0, 0, -time.Second, -time.Second, -time.Minute, time.Second)),
	}
	s.offer(r)
}

func (s *story) resolve() {
	r, reason := s.finding(pick(s.dice, receipt.Succeeded, receipt.Failed, receipt.Failed)), []byte("read the statement")
	r.ReasonDigest = canon.Sum(reason)
	s.offer(r, reason)
}

func (s *story) dispatch() {
	if len(s.claims) == 0 {
		return
	}
	a, body := recent(s.dice, s.claims), []byte(pick(s.dice, "x", "y"))
	d := &receipt.Dispatch{ID: pick(s.dice, "d1", "d2"), Digest: canon.Sum(body)}
	if s.chance(70) {
		d.Expires = s.log.Now().Add(s.span())
	}
	s.offer(receipt.Receipt{Kind: receipt.KindDispatch, Ref: a.Ref, Claim: a.Claim, Dispatch: d}, body)
}

func (s *story) deliver() {
	r := receipt.Receipt{Kind: pick(s.dice, receipt.KindDelivery, receipt.KindClearing, receipt.KindErasure), Ref: s.ref()}
	if r.Kind != receipt.KindErasure {
		r.OrderID = pick(s.dice, "", "o1")
	}
	if r.Kind == receipt.KindClearing {
		r.ProviderID, r.Confirmed = s.providerID(), s.confirmed()
	}
	s.offer(r)
}

func (s *story) cosign() {
	if len(s.refs) == 0 {
		return
	}
	ref := recent(s.dice, s.refs)
	history, err := s.log.Receipts(s.t.Context(), ref)
	logtest.Must(s.t, err)
	s.offer(s.endorsed(pick(s.dice, cosigners[0], cosigners[0], cosigners[0], cosigners[1], logKeys[0]),
		receipt.Receipt{Kind: receipt.KindCosignature, Ref: ref, Outcome: forge.Hash(recent(s.dice, history)), Role: pick(s.dice, "counterparty", "reviewer")}))
}
