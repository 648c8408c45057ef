package audittest

import (
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

var asMeant receipt.Confirmed

// ordinary events come close to an exception, and are none.
var ordinary = map[string]func(*Quarter){
	"Apr 2": func(q *Quarter) { // an approved payment, which a retry does not repeat
		in := q.Order("buyer", 120000)
		_, _ = q.Claim(ctx, in) // it waits for approval
		check(q.Decide(ctx, must(q.Requests(ctx))[0],
			chain.Decision{Status: receipt.Approved, Expires: q.Now().Add(time.Hour), Approver: Approver, Actor: "ada"}))
		q.pay(in, asMeant)
		_, _ = q.Claim(ctx, in)
	},
	"Apr 3": func(q *Quarter) { q.kept["april"] = q.pay(q.Order("support", 30000), asMeant) },
	"Apr 5": func(q *Quarter) { q.pay(q.refund(q.kept["april"].Ref, 20000), asMeant) },
	"Apr 6": func(q *Quarter) { q.end(q.refund(q.kept["april"].Ref, 99000), receipt.Failed) },
	"Apr 8": func(q *Quarter) { // less was paid, and the provider gives only the date
		q.Wait(5 * time.Hour)
		q.pay(q.Order("buyer", 7000), receipt.Confirmed{Amount: "6500", Currency: "USD", Payee: "acme", Time: q.Now().Truncate(24 * time.Hour)})
	},
	"Apr 11": func(q *Quarter) { q.pay(q.Order("buyer", 7700), asMeant) },
	"Apr 12": func(q *Quarter) { q.Wait(time.Hour); q.pay(q.Order("buyer", 7700), asMeant) },
	"Apr 16": func(q *Quarter) { q.issue(nil); q.control("unfreeze", "buyer"); q.control("release", "stranger") },
	"May 4": func(q *Quarter) { // the reconciler finds a payment whose reply was lost
		lost := q.end(q.Order("buyer", 0), receipt.Unknown)
		must(q.Append(ctx, receipt.Receipt{Kind: receipt.KindFinding, Ref: lost.Ref, Saw: lost.Revision, Status: receipt.Matched,
			ProviderID: "tr_found", Actor: "reconciler", Lookup: &receipt.Lookup{Provider: "bank", Started: q.Now()}}))
	},
	"May 6": func(q *Quarter) { must(q.Rotate(ctx, nil)) },
	"May 9": func(q *Quarter) { // the second attempt succeeds, and the supplier cosigns it
		in := q.Order("buyer", 0)
		q.end(in, receipt.Failed)
		action := must(q.Action(ctx, q.pay(in, asMeant).Ref))
		draft := receipt.Receipt{Kind: receipt.KindCosignature, Ref: action.Ref, Outcome: action.Revision, Role: "counterparty"}
		check(draft.Endorse(q.Key.Name, Supplier))
		must(q.Append(ctx, draft))
	},
	"Jun 2": func(q *Quarter) {
		q.pay(chain.Intent{Agent: "mailer", Type: "mail.send", Scope: "=HYPERLINK(1)", ID: "0042"}, asMeant)
	},
	"Jun 4": func(q *Quarter) { // an approved payment of June
		in := q.Order("buyer", 150000)
		_, _ = q.Claim(ctx, in)
		check(q.Decide(ctx, must(q.Requests(ctx))[0],
			chain.Decision{Status: receipt.Approved, Expires: q.Now().Add(time.Hour), Approver: Approver, Actor: "ada"}))
		q.pay(in, asMeant)
	},
}

// irregular events plant twenty exceptions.
var irregular = map[string]func(*Quarter){
	"Apr 14": func(q *Quarter) {
		q.issue(func(m *receipt.Mandate) { m.Payees = append(m.Payees, "initech") })
		in := q.Order("buyer", 4400)
		in.Payment.Payee = "initech"
		q.pay(in, asMeant)
		q.issue(nil)
		q.plant("limit_loosened", "olive", "", "4400")
	},
	"Apr 18": func(q *Quarter) { // the dispute that this begins stays open until June
		q.kept["over"] = q.pay(q.Order("buyer", 5000), receipt.Confirmed{Amount: "50000"})
		q.plant("differs", "buyer", q.kept["over"].Ref, "50000")
	},
	"Apr 20": func(q *Quarter) {
		q.plant("odd_date", "buyer", q.pay(q.Order("buyer", 5100), receipt.Confirmed{Time: q.Now().AddDate(0, -1, 0)}).Ref, "5100")
	},
	"Apr 22": func(q *Quarter) {
		must(q.Issue(ctx, receipt.Mandate{ID: "trial", Agent: "intern", Currency: "USD"}, nil))
		q.control("freeze", "intern")
		q.control("unfreeze", "intern")
		q.pay(q.Order("intern", 3300), asMeant)
		q.plant("limit_loosened", "olive", "", "3300")
	},
	"Apr 30": func(q *Quarter) {
		q.Wait(19 * time.Hour)
		q.pay(q.Order("buyer", 8800), asMeant)
	},
	"May 1": func(q *Quarter) { q.plant("looks_alike", "buyer", q.pay(q.Order("buyer", 8800), asMeant).Ref, "8800") },
	"May 2": func(q *Quarter) { // with April's refund it is more than was paid
		q.plant("bad_refund", "support", q.pay(q.refund(q.kept["april"].Ref, 10001), asMeant).Ref, "10001")
	},
	"May 11": func(q *Quarter) {
		q.plant("differs", "buyer", q.pay(q.Order("buyer", 5200), receipt.Confirmed{Payee: "mallory"}).Ref, "5200")
	},
	"May 13": func(q *Quarter) {
		in := q.refund(q.pay(q.Order("support", 5300), asMeant).Ref, 100)
		in.Payment.Currency = "EUR"
		q.plant("bad_refund", "support", q.pay(in, asMeant).Ref, "100")
	},
	"May 15": func(q *Quarter) {
		q.plant("bad_refund", "support", q.pay(q.refund(q.end(q.Order("support", 5400), receipt.Failed).Ref, 5400), asMeant).Ref, "5400")
	},
	"May 18": func(q *Quarter) {
		lost := q.end(q.Order("buyer", 5500), receipt.Unknown)
		must(q.Resolve(ctx, lost, chain.Outcome{Status: receipt.Failed, Reason: "not on the bank's page", Actor: "oscar"}))
		q.plant("by_hand", "oscar", lost.Ref, "")
	},
	"May 20": func(q *Quarter) {
		must(q.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "trust", Role: "cosigner", Target: Hex(Supplier)}))
		q.plant("limit_loosened", "olive", "", "")
	},
	"May 22": func(q *Quarter) {
		q.plant("differs", "buyer", q.pay(q.Order("buyer", 5600), receipt.Confirmed{Amount: "5600", Currency: "GBP"}).Ref, "5600")
	},
	"May 25": func(q *Quarter) {
		q.plant("odd_date", "buyer", q.pay(q.Order("buyer", 5700), receipt.Confirmed{Time: q.Now().Add(3 * time.Hour)}).Ref, "5700")
	},
	"Jun 9": func(q *Quarter) { // five minutes without limits
		q.Wait(2 * time.Hour)
		q.issue(func(m *receipt.Mandate) { m.MaxAmount, m.ApproveAbove, m.Approvers = "1000000", "", nil })
		q.pay(q.Order("buyer", 900000), asMeant)
		q.control("waive", "")
		q.control("release", "buyer")
		large := q.pay(q.Order("buyer", 2500000), asMeant)
		q.Wait(5 * time.Minute)
		q.issue(nil)
		q.control("require", "")
		q.plant("limit_loosened", "olive", "", "900000")
		q.plant("limit_loosened", "olive", "", "2500000")
		q.plant("limit_loosened", "olive", "", "2500000")
		q.plant("no_mandate", "buyer", large.Ref, "2500000")
	},
	"Jun 16": func(q *Quarter) {
		in := q.refund(q.pay(q.Order("support", 5800), asMeant).Ref, 5800)
		in.Payment.Payee = "mallory"
		q.plant("bad_refund", "support", q.pay(in, asMeant).Ref, "5800")
	},
	"Jun 17": func(q *Quarter) { // a refund is made twice, within what was paid
		ref := q.pay(q.Order("support", 5900), asMeant).Ref
		q.pay(q.refund(ref, 900), asMeant)
		q.plant("looks_alike", "support", q.pay(q.refund(ref, 900), asMeant).Ref, "900")
	},
	"Jun 18": func(q *Quarter) {
		disputed := must(q.Action(ctx, q.kept["over"].Ref))
		must(q.Resolve(ctx, disputed, chain.Outcome{Status: receipt.Succeeded, Reason: "the price was agreed", Actor: "oscar"}))
		q.plant("by_hand", "oscar", disputed.Ref, "50000")
	},
}

func (q *Quarter) plant(code, actor, ref, paid string) {
	q.Planted = append(q.Planted, Planted{code, actor, ref, paid})
}

func (q *Quarter) refund(ref string, amount int) chain.Intent {
	in := q.Order("support", amount)
	in.Type, in.Reverses = "payment.refund", ref
	return in
}
