// Package audittest writes three months of a real log, with irregularities planted among
// seeded ordinary payments. It is for tests, and panics on a surprise.
package audittest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Quarter is April, May and June 2026.
type Quarter struct {
	*chain.Log
	Key keys.Public
	// Exports are the whole log at the end of each month.
	Exports [][]byte
	// Planted are the exceptions that an audit must find, in order.
	Planted []Planted
	// Statement is a CSV file of the payments that succeeded in June.
	Statement []byte

	now      atomic.Int64
	random   *rand.Rand
	payments int
	kept     map[string]chain.Answer // by a name that a later event uses
}

// A Planted exception is one irregularity. A loosening has no Ref.
type Planted struct {
	Code, Actor, Ref string
	// Paid is the money that moved under it, in minor units.
	Paid string
}

// The keys of the approver and of a supplier who cosigns.
var (
	Approver = forge.Key("approver")
	Supplier = forge.Key("supplier")
)

// Hex returns a key's public half as receipts spell it.
func Hex(key ed25519.PrivateKey) string { return hex.EncodeToString(key.Public().(ed25519.PublicKey)) }

var ctx = context.Background()

// Write makes the log in dir, and leaves it open. A quiet one has only the ordinary events.
func Write(dir string, seed uint64, quiet bool) *Quarter {
	q := &Quarter{random: rand.New(rand.NewPCG(seed, 19)), kept: map[string]chain.Answer{}, Statement: []byte("id,date,amount,currency\n")}
	start := time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)
	q.now.Store(start.UnixNano())
	q.Log = must(chain.Create(ctx, dir, &chain.Options{Name: "shop.example/payments", Actor: "olive", Clock: q.Now}))
	q.Key = must(q.Log.Key(ctx))
	q.control("require", "")
	q.issue(nil)
	must(q.Issue(ctx, receipt.Mandate{ID: "support", Agent: "support", Currency: "USD", Budget: "90000000"}, nil))
	must(q.Issue(ctx, receipt.Mandate{ID: "abroad", Agent: "support", Currency: "EUR", Budget: "900000"}, nil))
	must(q.Issue(ctx, receipt.Mandate{ID: "mail", Agent: "mailer"}, nil))
	for day := start; day.Month() <= time.June; day = day.AddDate(0, 0, 1) {
		q.now.Store(max(q.now.Load(), day.UnixNano()))
		date := day.Format("Jan 2")
		for _, event := range []func(*Quarter){ordinary[date], irregular[date]} {
			if event != nil {
				event(q)
			}
			if quiet {
				break
			}
		}
		for range 1 + q.random.IntN(2) {
			q.Wait(time.Duration(1+q.random.IntN(100)) * time.Minute)
			q.pay(q.Order("buyer", 0), receipt.Confirmed{})
		}
		if day.AddDate(0, 0, 1).Day() == 1 {
			var export bytes.Buffer
			check(q.Export(ctx, &export))
			q.Exports = append(q.Exports, export.Bytes())
		}
	}
	return q
}

// Now returns the log's time.
func (q *Quarter) Now() time.Time { return time.Unix(0, q.now.Load()).UTC() }

// Wait moves the log's clock on.
func (q *Quarter) Wait(d time.Duration) { q.now.Add(int64(d)) }

// Order returns a new intent to pay a supplier. An amount of zero is drawn, and is like no other.
func (q *Quarter) Order(agent string, amount int) chain.Intent {
	if q.payments++; amount == 0 {
		amount = 1000*(1+q.random.IntN(40)) + q.payments
	}
	id := fmt.Sprint("order-", q.payments)
	return chain.Intent{Agent: agent, Type: "payment.send", Scope: id, ID: id, Actor: agent,
		Payment: &receipt.Payment{Amount: fmt.Sprint(amount), Currency: "USD", Payee: "acme"}}
}

func (q *Quarter) claim(in chain.Intent) chain.Answer { return must(q.Claim(ctx, in)) }

// pay claims an intent, and reports a success with what the provider confirmed.
func (q *Quarter) pay(in chain.Intent, confirmed receipt.Confirmed) chain.Answer {
	answer := q.claim(in)
	q.Wait(time.Second)
	action := must(q.Settle(ctx, answer.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: "tr_" + in.ID, Confirmed: confirmed, Actor: in.Agent}))
	q.book(&action)
	return answer
}

// end claims an intent, and reports another outcome than success.
func (q *Quarter) end(in chain.Intent, status receipt.Status) receipt.Action {
	return must(q.Settle(ctx, q.claim(in).Claim, chain.Outcome{Status: status, Actor: in.Agent}))
}

// book adds a success of June to the statement.
func (q *Quarter) book(a *receipt.Action) {
	if q.Now().Month() != time.June || a.Intent.Payment == nil {
		return
	}
	currency, sign := cmp.Or(a.Confirmed.Currency, a.Intent.Payment.Currency), ""
	if a.Intent.Reverses != "" {
		sign = "-"
	}
	q.Statement = fmt.Appendf(q.Statement, "%s,%s,%s%s,%s\n", a.ProviderID, q.Now().Format(time.DateOnly), sign,
		money.Major(cmp.Or(a.Confirmed.Amount, a.Amount()), currency), currency)
}

// issue records the next version of the buyer's mandate: its usual terms, with a change.
func (q *Quarter) issue(change func(*receipt.Mandate)) {
	m := receipt.Mandate{ID: "buying", Agent: "buyer", Currency: "USD", Payees: []string{"acme", "globex"},
		MaxAmount: "200000", ApproveAbove: "50000", Approvers: []string{Hex(Approver)}}
	if change != nil {
		change(&m)
	}
	must(q.Issue(ctx, m, nil))
}

func (q *Quarter) control(control, target string) {
	must(q.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: control, Target: target}))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
