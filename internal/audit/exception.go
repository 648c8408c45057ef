package audit

import (
	"cmp"
	"errors"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Code is a kind of exception.
type Code string

// The codes. docs/auditors/audit.md defines them.
const (
	LimitLoosened Code = "limit_loosened"
	NoMandate     Code = "no_mandate"
	Differs       Code = "differs"
	BadRefund     Code = "bad_refund"
	ByHand        Code = "by_hand"
	OddDate       Code = "odd_date"
	LooksAlike    Code = "looks_alike"
)

// A Kind is a code and what it means.
type Kind struct {
	Code  Code
	Title string
}

// Kinds lists the codes in the order in which a report shows them.
var Kinds = []Kind{
	{LimitLoosened, "a limit was loosened"},
	{NoMandate, "paid with no mandate, by an agent that has had one"},
	{Differs, "the provider confirmed something other than was authorized"},
	{BadRefund, "a refund does not fit what it reverses"},
	{ByHand, "an operator decided the outcome"},
	{OddDate, "the confirmed time does not fit the receipts"},
	{LooksAlike, "the same payee and amount within a day"},
}

// An Exception is something that the rules allow, but that needs a look.
type Exception struct {
	Code Code      `json:"code"`
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	// Actor is who asked for the receipt. The log signs the name, and nothing else proves it.
	Actor   string `json:"actor,omitzero"`
	Ref     string `json:"action_ref,omitzero"`
	Agent   string `json:"agent_id,omitzero"`
	Type    string `json:"action_type,omitzero"`
	Mandate string `json:"mandate_id,omitzero"`
	// Related is the action that it reverses, or looks like.
	Related string `json:"related_ref,omitzero"`
	Detail  string `json:"detail"`
	// Until is when a loosening was taken back, if it was.
	Until time.Time `json:"until,omitzero"`
	// Money is its action's or, for a loosening, that of all the payments authorized under it.
	Money []Total `json:"money,omitzero"`
}

// A Total adds up payments in one currency, in minor units. Those that failed are left out.
type Total struct {
	Currency string `json:"currency"`
	Payments int64  `json:"payments"`
	Paid     string `json:"paid"`
	// Open may have been paid: it is pending, unknown or disputed.
	Open string `json:"open"`
}

// totalOf returns what one action has moved, which is zero if it failed or is no payment.
func totalOf(a *receipt.Action) Total {
	if a.Intent.Payment == nil && a.Confirmed.Amount == "" || a.State == receipt.Failed {
		return Total{}
	}
	t := Total{Payments: 1, Open: "0"}
	t.Paid, t.Currency = statement.Dated{Action: a}.Money()
	if t.Currency = money.Canonical(t.Currency); a.State != receipt.Succeeded {
		t.Paid, t.Open = t.Open, t.Paid
	}
	return t
}

// amount returns what a total has paid or may have.
func (t Total) amount() *big.Int { return new(big.Int).Add(money.Int(t.Paid), money.Int(t.Open)) }

// Moved puts an exception's money into words.
func (e *Exception) Moved() string {
	var parts []string
	for _, t := range e.Money {
		if t.Paid != "0" || t.Open == "0" {
			parts = append(parts, money.Format(t.Paid, t.Currency)+" paid")
		}
		if t.Open != "0" {
			parts = append(parts, money.Format(t.Open, t.Currency)+" open")
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing paid")
}

// A raised exception waits in a list until the last receipt, which may still change its money.
// There its code and a space come first, so that it can be counted unread.
type raised struct {
	Exception
	Currency string
}

func (a *Audit) raise(x Exception, about Subject) {
	x.Time, x.Agent, x.Type = about.Time, about.Agent, about.Type
	a.scratch = append(append(a.scratch[:0], x.Code...), ' ')
	a.scratch = rules.Encode(a.scratch, &raised{x, about.Currency})
	a.memory.List(memory.Exceptions).Add(string(a.scratch))
}

// raiseAt raises an exception about the action of a step.
func (a *Audit) raiseAt(s *step, code Code, related, detail string) {
	r := &s.Receipt
	x := Exception{Code: code, Seq: r.Seq, Actor: r.Actor, Ref: r.Ref, Related: related, Detail: detail}
	if g := s.after.Grant; g != nil {
		x.Mandate = g.Mandate
	}
	if s.after.State == receipt.Succeeded && !s.dossier.Noted {
		x.Money = moneyOf(&s.after) // it stands unless another receipt follows; see addMoney
	}
	a.raise(x, SubjectOf(&s.after.Intent, r.Time))
}

// raiseOnce is raiseAt, unless the action has an exception with that code already.
func (a *Audit) raiseOnce(s *step, code Code, related, detail string) {
	if !slices.Contains(s.dossier.Raised, code) {
		s.dossier.Raised, s.changed = append(s.dossier.Raised, code), true
		a.raiseAt(s, code, related, detail)
	}
}

// eachRaised calls fn with the exceptions that a filter chooses, in order, before addMoney.
// Where that choice needs no reading, counted may first take one by its code alone.
func (a *Audit) eachRaised(f Filter, counted func(Code) bool, fn func(*Exception) error) error {
	refunded := spill.New()
	defer refunded.Close()
	err := a.memory.List(memory.Exceptions).Each(func(item string) error {
		code, item, _ := strings.Cut(item, " ")
		if f == (Filter{}) && Code(code) != BadRefund && counted(Code(code)) {
			return nil
		}
		var x raised
		if !rules.Decode([]byte(item), &x) {
			return errors.New("an exception cannot be read from the verifier's state")
		}
		if x.Code == BadRefund {
			if x.Detail = a.judgeRefund(x.Ref, refunded); x.Detail == "" {
				return nil
			}
		}
		if !f.Passes(Subject{x.Time, x.Agent, x.Type, x.Currency}) {
			return nil
		}
		return fn(&x.Exception)
	})
	return cmp.Or(err, a.err)
}

// addMoney reads an action again only if it may have changed since the exception was
// raised. Any receipt that could change a success leaves its dossier Noted.
func (a *Audit) addMoney(x *Exception) {
	if x.Code == LimitLoosened {
		e := recall[effect](a, effectKey(x.Seq))
		x.Until, x.Money = e.Until, e.Money
	} else if x.Money == nil || recall[dossier](a, actionNote+x.Ref).Noted {
		x.Money = moneyOf(new(a.action(x.Ref)))
	}
}

func moneyOf(a *receipt.Action) []Total {
	if t := totalOf(a); t.Payments > 0 {
		return []Total{t}
	}
	return nil
}

// EachException calls fn with every exception that a filter chooses, in order.
func (a *Audit) EachException(f Filter, fn func(*Exception) error) error {
	return a.eachRaised(f, func(Code) bool { return false }, func(x *Exception) error {
		a.addMoney(x)
		return fn(x)
	})
}

// maxListed bounds each list in a summary.
const maxListed = 100

// A Summary counts the exceptions, and holds the first of them.
type Summary struct {
	Count  int64          `json:"count"`
	First  []*Exception   `json:"first"`
	ByCode map[Code]int64 `json:"by_code"`
	Filter Filter         `json:"filter,omitzero"`
	// Groups has the first of each kind, so that many of one cannot hide another.
	Groups []Group `json:"-"`
}

// A Group is the exceptions of one kind.
type Group struct {
	Kind
	Count int64
	First []*Exception
}

// Summarize returns a summary of the exceptions that a filter chooses.
func (a *Audit) Summarize(f Filter) (*Summary, error) {
	s := &Summary{First: []*Exception{}, ByCode: map[Code]int64{}, Filter: f}
	first := map[Code][]*Exception{}
	onlyCounted := func(code Code) bool {
		full := len(first[code]) == maxListed
		if full {
			s.Count, s.ByCode[code] = s.Count+1, s.ByCode[code]+1
		}
		return full
	}
	err := a.eachRaised(f, onlyCounted, func(x *Exception) error {
		if onlyCounted(x.Code) {
			return nil
		}
		s.Count, s.ByCode[x.Code] = s.Count+1, s.ByCode[x.Code]+1
		a.addMoney(x)
		if first[x.Code] = append(first[x.Code], x); len(s.First) < maxListed {
			s.First = append(s.First, x)
		}
		return nil
	})
	for _, kind := range Kinds {
		if n := s.ByCode[kind.Code]; n > 0 {
			s.Groups = append(s.Groups, Group{kind, n, first[kind.Code]})
		}
	}
	return s, err
}
