package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// finders raise the exceptions about actions. Each sees every step of every action.
var finders = []func(*Audit, *step){
	(*Audit).findNoMandate, (*Audit).findRefund, (*Audit).findByHand,
	(*Audit).findDiffers, (*Audit).findOddDate, (*Audit).findLookAlike,
}

const (
	day = 24 * time.Hour
	// longBefore lets a provider give a date with no time of day.
	longBefore = day
)

func (a *Audit) findNoMandate(s *step) {
	r := &s.Receipt
	if r.Kind == receipt.KindAuthorization && r.Grant == nil && r.Intent.Payment != nil && recall[bool](a, boundNote+r.Intent.Agent) {
		a.raiseOnce(s, NoMandate, "", describePayment(&s.after)+" was authorized under no mandate")
	}
}

func describePayment(a *receipt.Action) string {
	pay := a.Intent.Payment
	return money.Format(a.Amount(), pay.Currency) + text.Prefixed(" to ", pay.Payee)
}

func (a *Audit) findByHand(s *step) {
	if r := &s.Receipt; r.Kind == receipt.KindFinding && r.Lookup == nil {
		a.raiseAt(s, ByHand, "", fmt.Sprintf("was %s, and was marked %s", s.before.State, r.Status))
	}
}

// reportsEffect reports whether a receipt says that money moved, or may have.
func reportsEffect(r *receipt.Receipt) bool {
	return r.Confirmed != receipt.Confirmed{} && r.Status != receipt.Failed && r.Status != receipt.Declined
}

func (a *Audit) findDiffers(s *step) {
	if !reportsEffect(&s.Receipt) {
		return
	}
	var found []string
	got, pay := &s.Receipt.Confirmed, cmp.Or(s.after.Intent.Payment, new(receipt.Payment))
	amount, currency := cmp.Or(got.Amount, s.after.Amount()), cmp.Or(got.Currency, pay.Currency)
	if pay.Currency != "" && !strings.EqualFold(currency, pay.Currency) ||
		amount != s.after.Amount() && money.Less(s.after.Amount(), amount) {
		found = append(found, fmt.Sprintf("%s was confirmed, and %s authorized",
			money.Format(amount, currency), cmp.Or(money.Format(s.after.Amount(), pay.Currency), "no payment")))
	}
	if got.Payee != "" && pay.Payee != "" && money.Party(got.Payee) != money.Party(pay.Payee) {
		found = append(found, fmt.Sprintf("paid to %s, and authorized to %s", got.Payee, pay.Payee))
	}
	if found != nil {
		a.raiseOnce(s, Differs, "", strings.Join(found, "; "))
	}
}

func (a *Audit) findOddDate(s *step) {
	r, at := &s.Receipt, s.Receipt.Confirmed.Time
	// An attempt that a restored log has presumed may have run at any time since its backup.
	earliest := rules.Earliest(&s.after)
	switch {
	case at.IsZero():
	case at.Before(earliest.Add(-longBefore)):
		a.raiseOnce(s, OddDate, "", fmt.Sprintf("confirmed for %s, %s before it was authorized", timeline.When(at), timeline.Span(s.after.Created.Sub(at))))
	case at.After(r.Time.Add(statement.ClockSkew)):
		a.raiseOnce(s, OddDate, "", fmt.Sprintf("confirmed for %s, %s after the receipt that reports it", timeline.When(at), timeline.Span(at.Sub(r.Time))))
	}
}

// A sighting is a success, at the time of its attempt.
type sighting struct {
	Ref  string
	Time time.Time
}

// alike are the earliest and the latest of one UTC day's successes with the same payee
// and money. A success within a day of any of them is within a day of one of these two.
type alike struct{ First, Last sighting }

// findLookAlike compares attempts' times, not those of the reports: a reconciler may
// find one of two twins days later.
func (a *Audit) findLookAlike(s *step) {
	switch was, is := s.before.State == receipt.Succeeded, s.after.State == receipt.Succeeded; {
	case was == is, s.after.Intent.Payment == nil, s.dossier.Compared:
		return
	case was:
		s.dossier.Compared, s.changed = true, true
		return
	}
	this := sighting{s.after.Ref, cmp.Or(s.dossier.Retried, s.after.Created)}
	likeness, today := likenessOf(&s.after), this.Time.Unix()/int64(day.Seconds())
	key := func(day int64) string { return dayNote + likeness + strconv.FormatInt(day, 10) }
	same := recall[alike](a, key(today))
	others := []sighting{same.Last, same.First}
	if same.Last.Ref == "" || same.Last.Ref == this.Ref { // any other of the same day is near enough
		others = append(others, recall[alike](a, key(today-1)).Last, recall[alike](a, key(today+1)).First)
	}
	for _, other := range others {
		if apart := this.Time.Sub(other.Time).Abs(); other.Ref != "" && other.Ref != this.Ref && apart <= day {
			a.raiseAt(s, LooksAlike, other.Ref, "the same payee and amount as another success, "+timeline.Span(apart)+" apart")
			break
		}
	}
	if same.First.Ref == "" || this.Time.Before(same.First.Time) {
		same.First = this
	}
	if !this.Time.Before(same.Last.Time) {
		same.Last = this
	}
	a.memory.Note(key(today), &same)
}

// likenessOf returns a digest of what look-alikes share. Where no payee is named, the
// payer stands in, or else the agent's scope: equal prices alone say nothing. A refund is
// like other refunds only. Case is ignored, since an agent that thinks again may change it.
func likenessOf(a *receipt.Action) string {
	in, t := &a.Intent, totalOf(a)
	who := "payee " + strings.TrimSpace(cmp.Or(a.Confirmed.Payee, in.Payment.Payee))
	switch {
	case who != "payee ":
	case in.Payment.Payer != "":
		who = "payer " + strings.TrimSpace(in.Payment.Payer)
	default:
		who = "scope " + in.Agent + "\x00" + cmp.Or(in.Reverses, in.Scope)
	}
	return digest(strings.ToLower(who), strings.ToUpper(t.Currency), t.Paid, strconv.FormatBool(in.Reverses != ""))
}

// digest returns a short key for some parts, none of which holds a zero byte.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return string(sum[:16])
}
