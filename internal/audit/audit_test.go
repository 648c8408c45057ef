package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

var (
	key  = forge.Key("audit")
	noon = time.Date(2026, 5, 23, 12, 0, 0, 0, time.UTC)
)

func payment(id string, at time.Time, pay receipt.Payment) receipt.Receipt {
	pay.Amount, pay.Currency = cmp.Or(pay.Amount, "100"), "USD"
	return forge.Authorization(receipt.Intent{Agent: "bot", Type: "pay", Scope: id, ID: id, Payment: &pay}, at)
}

func audited(t *testing.T, receipts ...receipt.Receipt) *Audit {
	t.Helper()
	a, log := New(), forge.New(key, append([]receipt.Receipt{forge.Genesis("shop", key, noon)}, receipts...)...)
	t.Cleanup(a.Close)
	if report, err := verify.Read(t.Context(), bytes.NewReader(log.Export()), verify.Options{State: a.State()}); report.Verdict != verify.Consistent {
		t.Fatal(err)
	}
	return a
}

func wantCodes(t *testing.T, a *Audit, want string) *Summary {
	t.Helper()
	s, err := a.Summarize(Filter{})
	if got := fmt.Sprint(s.ByCode); err != nil || got != "map["+want+"]" {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	return s
}

func TestLookAlikes(t *testing.T) {
	acme := receipt.Payment{Payee: "acme"}
	for _, c := range []struct {
		first, second receipt.Payment
		apart         time.Duration
		want          string
	}{
		{acme, acme, day, "looks_alike:1"},
		{acme, acme, -day, "looks_alike:1"},
		{acme, acme, day + time.Second, ""},
		{acme, receipt.Payment{Payee: "acme", Amount: "101"}, 0, ""},
		{receipt.Payment{Payee: "0xAB"}, receipt.Payment{Payee: "0xab"}, 0, "looks_alike:1"},
		{acme, receipt.Payment{Payee: "ACME "}, 0, "looks_alike:1"},
		{receipt.Payment{Payer: "ann"}, receipt.Payment{Payer: "ann"}, 0, "looks_alike:1"},
		{receipt.Payment{Payer: "ann"}, receipt.Payment{Payer: "bob"}, 0, ""},
		{receipt.Payment{}, receipt.Payment{}, 0, ""},
	} {
		first, second := payment("1", noon, c.first), payment("2", noon.Add(c.apart), c.second)
		again := forge.Outcome(first, receipt.Succeeded)
		again.ProviderID = "late"
		wantCodes(t, audited(t, first, forge.Outcome(first, receipt.Succeeded), second, forge.Outcome(second, receipt.Succeeded), again), c.want)
	}
}

func TestAnExceptionHasItsActionsLatestMoney(t *testing.T) {
	first, second := payment("1", noon, receipt.Payment{Payee: "acme"}), payment("2", noon, receipt.Payment{Payee: "acme"})
	paid := []receipt.Receipt{first, forge.Outcome(first, receipt.Succeeded), second, forge.Outcome(second, receipt.Succeeded)}
	for want, a := range map[string]*Audit{
		"$1.00 paid": audited(t, paid...),
		"$1.00 open": audited(t, append(paid, forge.Outcome(second, receipt.Failed))...),
	} {
		if got := wantCodes(t, a, "looks_alike:1").First[0].Moved(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestExceptionsPastThoseListedAreCounted(t *testing.T) {
	var paid []receipt.Receipt
	for n := range maxListed + 3 {
		r := payment(fmt.Sprint(n), noon, receipt.Payment{Payee: "acme"})
		paid = append(paid, r, forge.Outcome(r, receipt.Succeeded))
	}
	a := audited(t, paid...)
	for filter, want := range map[Filter]int64{{}: maxListed + 2, {Agent: "bot"}: maxListed + 2, {Agent: "other"}: 0} {
		if s, err := a.Summarize(filter); err != nil || s.Count != want || s.ByCode[LooksAlike] != want || len(s.First) != int(min(want, maxListed)) {
			t.Errorf("%v: %d counted and %d listed, %v", filter, s.Count, len(s.First), err)
		}
	}
}

func TestARefundIsJudgedAfterTheLastReceipt(t *testing.T) {
	paid, in := payment("1", noon, receipt.Payment{}), *payment("2", noon, receipt.Payment{}).Intent
	in.Reverses = paid.Ref
	refund := forge.Authorization(in, noon)
	early := []receipt.Receipt{paid, refund, forge.Outcome(refund, receipt.Succeeded)}
	wantCodes(t, audited(t, early...), "bad_refund:1")
	wantCodes(t, audited(t, append(early, forge.Outcome(paid, receipt.Succeeded))...), "")
}

func TestARefundsParties(t *testing.T) {
	for _, c := range []struct {
		payment, refund parties
		fit             bool
	}{
		{parties{"us", "acme"}, parties{"us", "acme"}, true},
		{parties{"us", "acme"}, parties{"acme", "us"}, true},
		{parties{"", "acme"}, parties{"acme", "us"}, true},
		{parties{"ann", ""}, parties{"", "ann"}, true},
		{parties{"", "acme"}, parties{"us", ""}, true},
		{parties{}, parties{"", "ann"}, true},
		{parties{"ann", ""}, parties{"", "bob"}, false},
		{parties{"ann", ""}, parties{"bob", ""}, false},
		{parties{"ann", "us"}, parties{"us", "bob"}, false},
	} {
		if c.refund.fit(c.payment) != c.fit {
			t.Errorf("%+v", c)
		}
	}
}

func TestMoneyUnderALooseningOutlastsAHarmlessVersion(t *testing.T) {
	version := func(n int, limit string) receipt.Receipt {
		return receipt.Receipt{V: 1, Kind: receipt.KindMandate, Time: noon.Add(time.Duration(n) * time.Second),
			Mandate: &receipt.Mandate{ID: "m", Version: n, Agent: "bot", Currency: "USD", MaxAmount: limit}}
	}
	under := func(n int, amount string) receipt.Receipt {
		r := payment(amount, noon.Add(time.Minute), receipt.Payment{Amount: amount})
		r.Grant = &receipt.Grant{Mandate: "m", Version: n, Reason: "within_limits"}
		return r
	}
	paid, failed, open, later := under(2, "500"), under(2, "600"), under(3, "700"), under(4, "90")
	s := wantCodes(t, audited(t, version(1, "100"), version(2, "900"), paid, failed, version(3, "800"), open, version(4, "100"), later,
		forge.Outcome(paid, receipt.Succeeded), forge.Outcome(failed, receipt.Failed), forge.Outcome(later, receipt.Succeeded)), "limit_loosened:1")
	if x := s.First[0]; fmt.Sprint(x.Money) != "[{USD 2 500 700}]" || !x.Until.Equal(version(4, "").Time) {
		t.Errorf("%+v", x)
	}
}

func TestTheGatewayVouchesForWhatItSent(t *testing.T) {
	sent := payment("1", noon, receipt.Payment{})
	sent.Context.Tool = "counterfoil-gateway" // which any agent can write
	for actor, want := range map[string]string{
		"counterfoil-gateway": "[gateway]", "edge (counterfoil-gateway)": "[gateway]",
		"": "[agent]", "bot": "[agent]", "bot (x) (counterfoil-gateway)": "[agent]", "counterfoil-gateway (an agent)": "[agent]",
	} {
		outcome := forge.Outcome(sent, receipt.Succeeded)
		outcome.Actor = actor
		a := audited(t, sent, outcome)
		if vouchers, _ := a.Vouchers(new(a.action(sent.Ref))); fmt.Sprint(vouchers) != want {
			t.Errorf("%q: %v", actor, vouchers)
		}
	}
}

func TestAStateOfAnotherVersionIsRefused(t *testing.T) {
	var file, bare bytes.Buffer
	if err := errors.Join(audited(t).Save(&file, "v1"), audited(t).State().Save(&bare)); err != nil {
		t.Fatal(err)
	}
	a := New()
	defer a.Close()
	if err := a.Resume(bytes.NewReader(file.Bytes()), "v2"); !errors.Is(err, memory.ErrVersion) {
		t.Error(err)
	}
	if a.Resume(&bare, "v1") == nil {
		t.Error("a state with no notes would hide every earlier exception")
	}
	if err := a.Resume(&file, "v1"); err != nil {
		t.Error(err)
	}
}
