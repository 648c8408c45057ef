package x402_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestStandIn(t *testing.T)  { runScenes(t, new(standIn)) }
func TestOfficial(t *testing.T) { runScenes(t, startOfficial(t)) }

func runScenes(t *testing.T, w world) {
	for name, scene := range map[string]func(*testing.T, *rig){
		"paid": paid, "lost reply": lostReply, "resend": resend, "never settled": neverSettled, "settled late": settledLate,
		"canceled": canceled, "another client": anotherClient, "one transaction": oneTransaction,
		"gateway pays": gatewayPays, "gateway loses a reply": gatewayLosesAReply, "gateway waits for expiry": gatewayWaitsForExpiry,
	} {
		for version := 1; version <= 2; version++ {
			t.Run(fmt.Sprint(name, " v", version), func(t *testing.T) {
				r := newRig(t, w, version)
				scene(t, r)
				r.log.Verified()
			})
		}
	}
}

func expectUnknown(t *testing.T, r *rig, conduct string) chain.Answer {
	t.Helper()
	a, err := r.buy(conduct)
	if !errors.Is(err, chain.Unknown) {
		t.Fatalf("got %s, %v; want UNKNOWN", a.Status, err)
	}
	return a
}

func paid(t *testing.T, r *rig) {
	first, err := r.buy("")
	must(t, err)
	again, err := r.buy("")
	if err != nil || again.Status != chain.Skip || string(again.Result) != "your report" {
		t.Fatalf("the retry got %+v, %v", again, err)
	}
	found := r.check(first.Ref, receipt.Matched, "used").Action
	if found.ProviderID != first.ProviderID || found.Confirmed.PaymentHash != first.Confirmed.PaymentHash || !found.Cleared.IsZero() {
		t.Errorf("paid as %+v, but found as %+v", first, found)
	}
	r.mine(evmtest.Finality, 0)
	if r.check(first.Ref, receipt.Matched, "used").Action.Cleared.IsZero() {
		t.Error("a finalized payment has not cleared")
	}
	r.expectTotals(1, 1000)
}

func lostReply(t *testing.T, r *rig) {
	a := expectUnknown(t, r, "lose reply")
	expectUnknown(t, r, "")
	r.log.Restart()
	r.check(a.Ref, receipt.Matched, "used")
	if again, err := r.buy(""); err != nil || again.Status != chain.Skip || len(again.Confirmed.PaymentHash) != 66 {
		t.Errorf("the retry got %+v, %v", again, err)
	}
	r.expectTotals(1, 1000)
}

// The first is paid though the seller says not, and the second is refused as used.
func resend(t *testing.T, r *rig) {
	r.set(func() { r.conduct = "deny" })
	a, err := r.log.Do(t.Context(), r.intent("a"), func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
		if _, err := r.pay(ctx, a); err == nil {
			t.Error("success:false was a success")
		}
		r.set(func() { r.conduct = "" })
		o, err := r.pay(ctx, a)
		return o, chain.Failed(err) // a caller's mistake, which the log overrules
	})
	sent := r.payments()
	if !errors.Is(err, chain.Unknown) || len(sent) != 2 || !bytes.Equal(sent[0], sent[1]) {
		t.Fatalf("got %v after sending %s", err, sent)
	}
	if id := `"id":"` + authorization(sent[0]).Nonce.String()[2:]; r.version == 2 && !bytes.Contains(sent[0], []byte(id)) {
		t.Errorf("no payment identifier in %s", sent[0])
	}
	r.check(a.Ref, receipt.Matched, "used")
	r.expectTotals(1, 1000)
}

func neverSettled(t *testing.T, r *rig) {
	a := expectUnknown(t, r, "hold")
	r.check(a.Ref, receipt.Unknown, "unused")
	r.log.Advance(outlast) // our own clock proves nothing
	r.check(a.Ref, receipt.Unknown, "unused")
	r.mine(evmtest.Finality, outlast)
	r.check(a.Ref, receipt.Unknown, "expired")
	expectUnknown(t, r, "")
	r.expectTotals(1, 0)
	r.mine(1, 0)
	r.check(a.Ref, receipt.Missing, "expired")
	_, err := r.buy("")
	must(t, err)
	r.check(a.Ref, receipt.Matched, "used")
	r.expectTotals(2, 1000)
}

func settledLate(t *testing.T, r *rig) {
	a := expectUnknown(t, r, "hold")
	r.mine(20, 0)
	r.check(a.Ref, receipt.Unknown, "unused")
	r.batch(r.payments()[0])
	r.log.Advance(outlast)
	r.mine(20, outlast)
	r.check(a.Ref, receipt.Matched, "used")
	r.expectTotals(1, 1000)
}

func canceled(t *testing.T, r *rig) {
	a := expectUnknown(t, r, "hold")
	r.cancel(r.log.Current(a.Ref).Dispatch.ID)
	r.log.Advance(outlast)
	r.check(a.Ref, receipt.Unknown, "processing")
	r.mine(evmtest.Finality+1, outlast)
	r.check(a.Ref, receipt.Missing, "canceled")
	r.expectTotals(1, 0)
}

func anotherClient(t *testing.T, r *rig) {
	a, header, id := r.record("a")
	demand := decode(encode(r.demand()))
	if again, err := x402.Dispatch(t.Context(), r.log.Log, a.Claim, header[0]+": "+header[1]+"\r\n", demand); err != nil || again != id {
		t.Errorf("the same header again: %q, %v", again, err)
	}
	if _, err := x402.Dispatch(t.Context(), r.log.Log, a.Claim, r.sign(r.demand())[1], demand); !errors.Is(err, &receipt.Error{Code: "bad_dispatch"}) {
		t.Errorf("a second signature: %v", err)
	}
	req, err := http.NewRequest(http.MethodGet, r.seller, nil)
	must(t, err)
	req.Header.Set(header[0], header[1])
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	must(t, resp.Body.Close())
	if got := r.check(a.Ref, receipt.Matched, "used").ProviderID; got != id {
		t.Errorf("recorded as %s, but found as %s", id, got)
	}
	r.expectTotals(0, 1000)
}

func oneTransaction(t *testing.T, r *rig) {
	a, first, _ := r.record("a")
	b, second, _ := r.record("b")
	r.batch(decode(first[1]), decode(second[1]))
	one, two := r.check(a.Ref, receipt.Matched, "used").Action, r.check(b.Ref, receipt.Matched, "used").Action
	if one.Confirmed.PaymentHash != two.Confirmed.PaymentHash || one.ProviderID == two.ProviderID || two.State != receipt.Succeeded {
		t.Errorf("found as %+v and %+v", one, two)
	}
}

func TestNodeFaultsAreNeverMissing(t *testing.T) {
	r := newRig(t, new(standIn), 2)
	a := expectUnknown(t, r, "lose reply")
	r.log.Advance(outlast)
	r.mine(10, outlast)
	refusal := `{"error":{"code":-32005,"message":"no more for ` + secret + `"}}`
	for method, replies := range map[string][]string{
		"eth_chainId": {`{"result":"0x1"}`}, "eth_getBlockByNumber": {`{"result":{}}`}, "eth_call": {`{"result":"0x"}`},
		"eth_getLogs": {`{"result":[]}`}, "eth_getTransactionReceipt": {`{"result":{"status":"0x1"}}`},
	} {
		for _, reply := range append(replies, refusal, `{"result":null}`, `<html>`) {
			r.set(func() { r.fault = func(c rpcCall) string { return map[string]string{method: reply}[c.method] } })
			r.check(a.Ref, receipt.Unknown, "lookup_failed")
		}
	}
	pages := 0
	r.set(func() {
		r.fault = func(c rpcCall) string {
			if c.method == "eth_getLogs" {
				pages++
			}
			return map[bool]string{true: refusal}[c.ToBlock-c.FromBlock >= 5]
		}
	})
	r.check(a.Ref, receipt.Matched, "used")
	r.set(func() {
		if pages > 150 {
			t.Errorf("%d requests for 300 blocks, at up to 5 each", pages)
		}
	})
}

func TestAnotherUseOfTheNonce(t *testing.T) {
	for code, change := range map[string]func(*evm.Log){
		"other_amount": func(l *evm.Log) { l.Data[31]++ },
		"other_payee":  func(l *evm.Log) { l.Topics[2][31]++ },
		"no_transfer":  func(l *evm.Log) { l.Address[0]++ },
	} {
		s := new(standIn)
		r := newRig(t, s, 2)
		a := expectUnknown(t, r, "hold")
		s.batch(r.payments()[0])
		change(&s.logs[1])
		r.check(a.Ref, receipt.Mismatched, code)
	}
}

func TestCrashBeforeTheDispatch(t *testing.T) {
	r := newRig(t, new(standIn), 2)
	a := r.log.Expect(r.intent("a"), chain.Proceed)
	r.log.Advance(outlast)
	r.check(a.Ref, receipt.Unknown, "too_early")
	r.mine(10, outlast)
	r.check(a.Ref, receipt.Missing, "")
	if _, err := r.pay(t.Context(), a); err == nil || r.signatures > 0 {
		t.Errorf("a stale worker went on: %v", err)
	}
}

func TestErasedPaymentIsNotMissing(t *testing.T) {
	r := newRig(t, new(standIn), 2)
	a := expectUnknown(t, r, "hold")
	provider, err := x402.Provider(r.node)
	must(t, err)
	evidence, err := provider.Find(t.Context(), []reconcile.Query{{Action: r.log.Current(a.Ref), Dispatches: [][]byte{nil}}})
	if must(t, err); evidence[0].Err == nil {
		t.Errorf("got %+v", evidence)
	}
}

func TestOnlyTheAuthorizedPaymentIsSent(t *testing.T) {
	other := evm.Address{1}.String()
	for version := 1; version <= 2; version++ {
		r := newRig(t, new(standIn), version)
		price := map[int]string{1: "maxAmountRequired", 2: "amount"}[version]
		for want, change := range map[string]object{
			`"1001"`: {price: "1001"}, "pays " + other: {"payTo": other}, "erc20:" + other: {"asset": other},
			"eip155:8453/": {"network": "base"}, "solana": {"network": "solana"}, "maxTimeoutSeconds": {"maxTimeoutSeconds": 86400},
			"permit2": {"extra": object{"assetTransferMethod": "permit2"}},
		} {
			r.set(func() { r.edit = func(offer object) { maps.Copy(offer, change) } })
			a, err := r.buy("")
			if err == nil || !strings.Contains(err.Error(), want) || r.log.Current(a.Ref).State != receipt.Failed {
				t.Errorf("v%d, paying %v: %v", version, change, err)
			}
			a = r.log.Expect(r.intent("a"), chain.Proceed)
			_, err = x402.Dispatch(t.Context(), r.log.Log, a.Claim, r.sign(r.demand())[1], decode(encode(r.demand())))
			if err == nil || !strings.Contains(err.Error(), want) || r.log.Report(a, receipt.Failed).Dispatch != nil {
				t.Errorf("v%d, recording %v: %v", version, change, err)
			}
		}
		r.expectTotals(0, 0)
	}
}

func TestHeadersThatAreRefused(t *testing.T) {
	r := newRig(t, new(standIn), 1)
	a := r.log.Expect(r.intent("a"), chain.Proceed)
	good, demand := string(decode(r.sign(r.demand())[1])), decode(encode(r.demand()))
	edited := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	refused := func(header string, demand json.RawMessage, want string) {
		t.Helper()
		if _, err := x402.Dispatch(t.Context(), r.log.Log, a.Claim, header, demand); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	for want, header := range map[string]string{
		"neither JSON": "", "256 KiB": strings.Repeat("A", 1<<20), "x402Version is 3": edited(`Version":1`, `Version":3`),
		"upto": edited("exact", "upto"), "no value": edited(`"value"`, `"Value"`), "duplicate": edited(`"value"`, `"value":"9","value"`),
		"eip3009": edited(`"signature"`, `"permit2Authorization":{},"signature"`), "is from": edited("0xf39f", "0xf390"),
		"expired": edited(`"validBefore":"1`, `"validBefore":"`), "could settle until": edited(`"validBefore":"`, `"validBefore":"99999`),
	} {
		refused(header, demand, want)
	}
	refused(good, nil, "does not name its token")
	both, second := r.demand(), r.demand()["accepts"].([]object)[0]
	second["asset"], both["accepts"] = payee, append(both["accepts"].([]object), second)
	refused(good, decode(encode(both)), "2 tokens")
	second["maxTimeoutSeconds"] = "600"
	refused(good, decode(encode(both)), "may answer that one")
}
