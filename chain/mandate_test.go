package chain_test

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func issue(t *testing.T, l *logtest.Log, m receipt.Mandate) string {
	t.Helper()
	m.Agent = "bot"
	account, err := l.Issue(t.Context(), m, nil)
	must(t, err)
	return account.Mandate.ID
}

// newest returns the account of the mandate last issued.
func newest(t *testing.T, l *logtest.Log) receipt.Account {
	t.Helper()
	for account, err := range l.Mandates(t.Context()) {
		must(t, err)
		return account
	}
	t.Fatal("no mandate")
	return receipt.Account{}
}

func balance(t *testing.T, l *logtest.Log, want string) {
	t.Helper()
	if a := newest(t, l); fmt.Sprintf("spent %s held %s left %s", a.Spent, a.Held, a.Left) != want {
		t.Errorf("spent %s held %s left %s; want %s", a.Spent, a.Held, a.Left, want)
	}
}

// denied demands a denial, as its code and then any limit and what is left.
func denied(t *testing.T, l *logtest.Log, in chain.Intent, want string) chain.Answer {
	t.Helper()
	a := l.Expect(in, chain.Denied)
	got := a.Code
	if a.Limit != nil {
		got = strings.TrimSpace(fmt.Sprint(got, " ", a.Limit.Name, " ", a.Limit.Left))
	}
	if got != want {
		t.Errorf("denied with %q (%s), want %q", got, a.Reason, want)
	}
	return a
}

func order(t *testing.T, l *logtest.Log, control, target, role string) {
	t.Helper()
	_, err := l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindControl, Control: control, Target: target, Role: role})
	must(t, err)
}

func confirm(t *testing.T, l *logtest.Log, a chain.Answer, amount, currency string) receipt.Status {
	t.Helper()
	action, err := l.Settle(t.Context(), a.Claim, chain.Outcome{Status: receipt.Succeeded, Confirmed: receipt.Confirmed{Amount: amount, Currency: currency}})
	must(t, err)
	return action.State
}

func newKey(t *testing.T) (ed25519.PrivateKey, string) {
	key, err := keys.Generate()
	must(t, err)
	return key, hex.EncodeToString(key.Public().(ed25519.PublicKey))
}

func TestReplannedDinnerIsRefused(t *testing.T) {
	l := logtest.New(t)
	issue(t, l, receipt.Mandate{Currency: "usd", Uses: 1, MaxAmount: "6000"})
	pizza, sushi := payment("cart:pizza", "4200"), payment("cart:sushi", "3900")
	sushi.Payment.Payee = "sushi-bar"
	first, err := l.Do(t.Context(), pizza, returning(chain.Outcome{}, context.DeadlineExceeded))
	if !errors.Is(err, chain.Unknown) {
		t.Fatal(err)
	}
	denied(t, l, sushi, "over_limit uses 0")
	must(t, find(t, l, first.Ref, receipt.Matched))
	denied(t, l, sushi, "over_limit uses 0")
	l.Expect(pizza, chain.Skip)
	l.Verified()
}

func TestEachLimit(t *testing.T) {
	l := logtest.New(t)
	for want, m := range map[string]receipt.Mandate{
		"no_mandate action_types":     {Types: []string{"refund"}},
		"no_mandate scopes":           {Scopes: []string{"order"}},
		"no_mandate task":             {Task: "dinner"},
		"no_mandate payees":           {Payees: []string{"ACME"}},
		"no_mandate payers":           {Payers: []string{"card"}},
		"no_mandate providers":        {Providers: []string{"bank"}},
		"no_mandate currency":         {Currency: "EUR"},
		"no_mandate starts":           {Starts: l.Now().Add(time.Millisecond)},
		"no_mandate expires":          {Expires: l.Now()},
		"over_limit min_amount 101":   {MinAmount: "101"},
		"over_limit max_amount 99":    {MaxAmount: "99"},
		"over_limit budget 99":        {Budget: "99"},
		"over_limit period_budget 99": {Period: "day", PeriodBudget: "99"},
	} {
		in := payment("order:1", "100")
		if m.Agent, in.Agent = want, want; m.Currency == "" {
			m.Currency = "USD"
		}
		_, err := l.Issue(t.Context(), m, nil)
		must(t, err)
		denied(t, l, in, want)
	}
	issue(t, l, receipt.Mandate{Currency: "USD", MinAmount: "100", MaxAmount: "100", MaxOpen: 1, Period: "week", PeriodUses: 2})
	open := l.Expect(payment("a", "100"), chain.Proceed)
	denied(t, l, payment("b", "100"), "over_limit max_open 0")
	l.Report(open, receipt.Succeeded)
	l.Report(l.Expect(payment("b", "100"), chain.Proceed), receipt.Succeeded)
	l.Advance(48*time.Hour - time.Millisecond) // from Saturday to the end of Sunday
	denied(t, l, payment("c", "100"), "over_limit period_uses 0")
	l.Advance(time.Millisecond)
	l.Expect(payment("c", "100"), chain.Proceed)
	l.Verified()
}

func TestWhoNeedsAMandate(t *testing.T) {
	l, email := logtest.New(t), chain.Intent{Agent: "bot", Type: "email.send", Scope: "a"}
	id := issue(t, l, receipt.Mandate{Currency: "USD", Budget: "100"})
	l.Report(l.Expect(email, chain.Proceed), receipt.Failed)
	done := payment("done", "10")
	l.Report(l.Expect(done, chain.Proceed), receipt.Succeeded)

	other := issue(t, l, receipt.Mandate{Currency: "USD", Budget: "100"})
	next := payment("next", "10")
	denied(t, l, next, "no_mandate")
	next.Mandate = other
	l.Report(l.Expect(next, chain.Proceed), receipt.Failed)
	next.Mandate = issue(t, l, receipt.Mandate{Uses: 10}) // says nothing of money
	denied(t, l, next, "no_mandate currency")

	order(t, l, "revoke", id, "")
	next.Mandate = id
	denied(t, l, next, "no_mandate revoked")
	order(t, l, "release", "bot", "")
	next.Mandate = ""
	l.Report(l.Expect(next, chain.Proceed), receipt.Failed)

	order(t, l, "freeze", "bot", "")
	denied(t, l, email, "frozen")
	l.Expect(done, chain.Skip)
	order(t, l, "unfreeze", "bot", "")
	order(t, l, "require", "", "")
	email.Agent = "newcomer"
	denied(t, l, email, "no_mandate")
	order(t, l, "waive", "", "")
	l.Expect(email, chain.Proceed)
	l.Verified()
}

func TestOwnersMandate(t *testing.T) {
	l := logtest.New(t)
	owner, public := newKey(t)
	m := receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", Budget: "100"}
	if _, err := l.Issue(t.Context(), m, owner); !strings.Contains(fmt.Sprint(err), "not told to trust") {
		t.Errorf("an unknown owner: %v", err)
	}
	order(t, l, "trust", public, "owner")
	_, err := l.Issue(t.Context(), m, owner)
	must(t, err)
	l.Expect(payment("a", "60"), chain.Proceed)
	m.Budget = "200"
	if _, err := l.Issue(t.Context(), m, nil); !strings.Contains(fmt.Sprint(err), "keeps its signer") {
		t.Errorf("loosened without the owner: %v", err)
	}
	_, err = l.Issue(t.Context(), m, owner)
	must(t, err)
	balance(t, l, "spent 0 held 60 left 140")
	if _, err := l.Issue(t.Context(), receipt.Mandate{Agent: "bot", Uses: math.MaxInt64}, nil); !strings.Contains(fmt.Sprint(err), "uses: must be") {
		t.Errorf("a count that JSON cannot hold: %v", err)
	}
	l.Verified()
}

func TestBudgetIsAnAccount(t *testing.T) {
	l := logtest.New(t)
	issue(t, l, receipt.Mandate{Currency: "USD", Budget: "1000"})
	a := l.Expect(payment("a", "300"), chain.Proceed)
	balance(t, l, "spent 0 held 300 left 700")
	l.Report(a, receipt.Unknown)
	balance(t, l, "spent 0 held 300 left 700")
	confirm(t, l, a, "250", "usd")
	balance(t, l, "spent 250 held 0 left 750")
	confirm(t, l, a, "1", "USD") // the caller cannot talk it down
	confirm(t, l, l.Expect(payment("b", "100"), chain.Proceed), "5", "EUR")
	l.Report(l.Expect(payment("c", "100"), chain.Proceed), receipt.Declined)
	balance(t, l, "spent 350 held 0 left 650")

	over := l.Expect(payment("d", "100"), chain.Proceed)
	if got := confirm(t, l, over, "150", "USD"); got != receipt.Disputed {
		t.Errorf("more than the hold: %s", got)
	}
	balance(t, l, "spent 350 held 150 left 500")
	must(t, find(t, l, over.Ref, receipt.Succeeded))
	must(t, find(t, l, a.Ref, receipt.Matched)) // the provider says that it was the whole 300
	balance(t, l, "spent 550 held 0 left 450")

	rest := payment("e", "99999999999999999999999")
	rest.Payment.UpTo = true
	first := l.Expect(rest, chain.Proceed)
	l.Report(first, receipt.Failed)
	small := l.Expect(payment("f", "1"), chain.Proceed)
	denied(t, l, rest, "over_limit budget 449")
	l.Report(small, receipt.Failed)
	order(t, l, "release", "bot", "")
	if again := l.Expect(rest, chain.Proceed); first.Amount != "450" || again.Amount != "450" || again.Ref != first.Ref {
		t.Errorf("clamped to %s, then %s", first.Amount, again.Amount)
	}
	l.Verified()
}

func TestBudgetRace(t *testing.T) {
	l := logtest.New(t)
	issue(t, l, receipt.Mandate{Currency: "USD", Budget: "100"})
	var proceeded atomic.Int32
	var wg sync.WaitGroup
	for i := range 60 {
		wg.Go(func() {
			if _, err := l.Claim(t.Context(), payment(fmt.Sprint(i%20), "30")); err == nil {
				proceeded.Add(1)
			}
		})
	}
	wg.Wait()
	l.Restart()
	denied(t, l, payment("one more", "30"), "over_limit budget 10")
	if balance(t, l, "spent 0 held 90 left 10"); proceeded.Load() != 3 {
		t.Errorf("%d proceeded", proceeded.Load())
	}
}

// Each worker keeps its own books; one that does not settle has crashed.
func TestSpentHeldAndLeftMakeTheBudget(t *testing.T) {
	const budget = 9000
	l := logtest.New(t)
	issue(t, l, receipt.Mandate{Currency: "USD", Budget: fmt.Sprint(budget)})
	var spent, held, denials atomic.Int64
	var crashed sync.Map
	for round := range 12 {
		var wg sync.WaitGroup
		for worker := range 8 {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(uint64(round), uint64(worker)))
				for range 8 {
					n := 1 + rng.IntN(400)
					in := payment(fmt.Sprint(n), fmt.Sprint(n%150+1))
					in.Payment.UpTo = n%3 == 0
					a, err := l.Claim(t.Context(), in)
					if a.Code == "over_limit" {
						denials.Add(1)
					}
					if err != nil {
						continue
					}
					amount, _ := strconv.ParseInt(a.Amount, 10, 64)
					o := chain.Outcome{Status: receipt.Failed}
					switch rng.IntN(3) {
					case 0:
						held.Add(amount)
						crashed.Store(a.Ref, amount)
						continue
					case 1:
						amount -= rng.Int64N(amount)
						spent.Add(amount)
						o = chain.Outcome{Status: receipt.Succeeded, Confirmed: receipt.Confirmed{Amount: fmt.Sprint(amount)}}
					}
					if _, err := l.Settle(t.Context(), a.Claim, o); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		l.Restart()
		l.Advance(time.Hour)
		left := budget - spent.Load() - held.Load()
		if balance(t, l, fmt.Sprintf("spent %d held %d left %d", spent.Load(), held.Load(), left)); left < 0 {
			t.Fatalf("round %d: overspent by %d", round, -left)
		}
		crashed.Range(func(ref, amount any) bool {
			status := []receipt.Status{receipt.Missing, receipt.Matched}[amount.(int64)%2]
			must(t, find(t, l, ref.(string), status))
			held.Add(-amount.(int64))
			spent.Add(amount.(int64) * (amount.(int64) % 2))
			crashed.Delete(ref)
			return true
		})
	}
	if l.Verified(); denials.Load() == 0 {
		t.Error("the budget was never reached")
	}
}
