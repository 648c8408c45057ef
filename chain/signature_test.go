package chain_test

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func trustAgent(t *testing.T, l *logtest.Log, control, agent, key string) {
	_, err := l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindControl, Control: control, Role: "agent", Agent: agent, Target: key})
	must(t, err)
}

func signing(t *testing.T, l *logtest.Log, key ed25519.PrivateKey) *chain.Log {
	log, err := chain.Open(t.Context(), l.Dir, &chain.Options{AgentKey: key, Clock: l.Now})
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func TestAnAgentWithAKeyMustSign(t *testing.T) {
	l := logtest.New(t)
	key, public := newKey(t)
	next, nextPublic := newKey(t)
	trustAgent(t, l, "trust", "bot", public)
	in, agent := daily("rent"), signing(t, l, key)
	wantDenied(t, l, in, "unsigned")
	if answer, _ := signing(t, l, next).Claim(t.Context(), in); answer.Code != "unsigned" {
		t.Errorf("another key got %+v", answer)
	}

	run := func(log *chain.Log, in chain.Intent, o chain.Outcome) chain.Answer {
		t.Helper()
		answer, err := log.Claim(t.Context(), in)
		must(t, err)
		if _, err := l.Settle(t.Context(), answer.Claim, o); !errors.Is(err, &receipt.Error{Code: "unsigned"}) {
			t.Errorf("an outcome with no signature gave %v", err)
		}
		_, err = log.Settle(t.Context(), answer.Claim, o)
		must(t, err)
		return answer
	}
	run(agent, in, chain.Outcome{Status: receipt.Failed})
	trustAgent(t, l, "trust", "bot", nextPublic)
	trustAgent(t, l, "distrust", "bot", public)
	agent = signing(t, l, next)
	paid := run(agent, in, chain.Outcome{Status: receipt.Succeeded, ProviderID: "pi_1", Result: []byte("ok"), Confirmed: receipt.Confirmed{Currency: "usd", Time: time.Now()}})
	if a := l.Current(paid.Ref); a.Attempt != 2 || a.ClaimKey != nextPublic || a.OutcomeKey != nextPublic {
		t.Errorf("%+v", a)
	}
	l.Advance(24 * time.Hour)
	run(agent, in, chain.Outcome{Status: receipt.Succeeded})
	run(agent, refundOf("pi_1", "r", "5"), chain.Outcome{Status: receipt.Succeeded})

	trustAgent(t, l, "distrust", "bot", nextPublic)
	wantDenied(t, l, payment("other", "1"), "unsigned") // to have no key left is not to be free
	l.Verified()
}

func TestTheKeyHolderCannotSpeakForTheAgent(t *testing.T) {
	holder, agent := forge.Key("holder"), forge.Key("agent")
	at := time.Date(2026, 5, 23, 0, 0, 0, 0, time.UTC)
	trust := func(key ed25519.PrivateKey) receipt.Receipt {
		return receipt.Receipt{V: 2, Kind: receipt.KindControl, Time: at, Control: "trust", Role: "agent", Agent: "bot", Target: hex.EncodeToString(key[32:])}
	}
	signed := func(r receipt.Receipt, log string, key ed25519.PrivateKey) receipt.Receipt {
		must(t, r.Sign(log, key))
		r.V = 2
		return r
	}
	pay := func(amount string) receipt.Receipt {
		return forge.Authorization(receipt.Intent{Agent: "bot", Type: "payment.send", Scope: "s" + amount, Payment: &receipt.Payment{Amount: amount, Currency: "USD"}}, at)
	}
	genesis := forge.Genesis("log", holder, at)
	first := forge.New(holder, genesis, trust(agent)).Link(signed(pay("1"), "log", agent))
	failed := signed(forge.Outcome(first, receipt.Failed), "log", agent)
	retry, other, flipped := first, pay("2"), failed
	retry.Attempt, other.V, other.AgentSignature, flipped.Status = 2, 2, first.AgentSignature, receipt.Succeeded
	for name, c := range map[string]struct {
		receipts []receipt.Receipt
		code     string
	}{
		"honest":             {[]receipt.Receipt{trust(agent), first, failed, signed(retry, "log", agent)}, ""},
		"invented":           {[]receipt.Receipt{pay("2")}, "wrong_agent_key"},
		"invented, with key": {[]receipt.Receipt{trust(agent), pay("2")}, "unsigned"},
		"a later attempt":    {[]receipt.Receipt{trust(agent), first, failed, retry}, "bad_agent_signature"},
		"another action":     {[]receipt.Receipt{trust(agent), other}, "bad_agent_signature"},
		"another outcome":    {[]receipt.Receipt{trust(agent), first, flipped}, "bad_agent_signature"},
		"another log":        {[]receipt.Receipt{trust(agent), signed(pay("2"), "other", agent)}, "bad_agent_signature"},
		"a key of their own": {[]receipt.Receipt{trust(agent), trust(forge.Key("own")), signed(pay("2"), "log", forge.Key("own"))}, "wrong_agent_key"},
	} {
		export := forge.New(holder, append([]receipt.Receipt{genesis}, c.receipts...)...).Export()
		report, _ := verify.Read(t.Context(), bytes.NewReader(export), verify.Options{
			Keys: []keys.Public{{Key: holder.Public().(ed25519.PublicKey)}}, AgentKeys: map[string][]keys.Public{"bot": {{Key: agent.Public().(ed25519.PublicKey)}}}})
		if got := cmp.Or(report.Error, new(verify.Error)); got.Code != c.code || c.code != "" && (report.Verdict != verify.Invalid || got.Line != int64(1+len(c.receipts))) {
			t.Errorf("%s: %s, %+v", name, report.Verdict, got)
		}
	}
}
