// Package timeline puts an action's receipts into words, for both the terminal and the
// console. The result quotes text from the log, so the caller must escape it.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// excerptLength is how many characters of a body are shown.
const excerptLength = 400

// A Timeline is what an action was meant to do, and what came of it.
type Timeline struct {
	Intent []Fact
	Events []Event
}

// A Fact is a name with a value that is not empty.
type Fact struct{ Name, Value string }

// An Event is one receipt.
type Event struct {
	Time    time.Time
	What    string
	Seq     int64
	Actor   string
	Status  receipt.Status
	Details []Fact
}

type telling struct {
	Timeline
	action *receipt.Action
	when   Clock
	read   func(digest string) ([]byte, error)
	err    error // the first
}

// Tell returns the timeline of an action's receipts. read returns a body, or nil
// if it is not kept.
func Tell(a *receipt.Action, receipts []receipt.Receipt, when Clock, read func(digest string) ([]byte, error)) (Timeline, error) {
	s := &telling{action: a, when: when, read: read}
	s.Intent = Facts(&a.Intent)
	for _, ref := range a.ReversedBy {
		s.Intent = append(s.Intent, Pairs("Reversal", ref)...)
	}
	s.Intent = append(s.Intent, Pairs("Arguments", s.excerpt(a.Intent.ArgsDigest))...)
	for i := range receipts {
		r := &receipts[i]
		tell(s, r)
		reason := string(s.body(r.ReasonDigest))
		if r.Lookup != nil { // the reconciler's words
			reason = when.Respell(reason)
		}
		s.detail("reason", reason)
	}
	return s.Timeline, s.err
}

// Facts returns all of an intent but its arguments.
func Facts(in *receipt.Intent) []Fact {
	p := cmp.Or(in.Payment, new(receipt.Payment))
	payment := text.Joined(" ", money.Format(p.Amount, p.Currency), text.Prefixed("from ", p.Payer), text.Prefixed("to ", p.Payee), text.Prefixed("through ", p.Provider))
	return Pairs("Agent", in.Agent, "Type", in.Type, "Scope", in.Scope, "ID", in.ID, "Payment", payment, "Reverses", in.Reverses)
}

// Pairs makes facts of names and values in turn, and leaves out those with no value.
func Pairs(pairs ...string) (facts []Fact) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			facts = append(facts, Fact{pair[0], pair[1]})
		}
	}
	return facts
}

// Asked returns the amount that a request is for, if it is for a payment.
func Asked(r *receipt.Request) string {
	if pay := r.Intent.Payment; pay != nil {
		return money.Format(cmp.Or(r.Grant.Amount, pay.Amount), pay.Currency)
	}
	return ""
}

func (s *telling) event(r *receipt.Receipt, what string) {
	s.Events = append(s.Events, Event{Time: r.Time, What: what, Seq: r.Seq, Actor: r.Actor, Status: r.Status})
}

// detail adds to the last event, unless the value is empty.
func (s *telling) detail(name, value string) {
	last := &s.Events[len(s.Events)-1]
	last.Details = append(last.Details, Pairs(name, value)...)
}

func (s *telling) body(digest string) []byte {
	data, err := s.read(digest)
	s.err = cmp.Or(s.err, err)
	return data
}

// excerpt returns the start of a body, or says why there is none to show.
func (s *telling) excerpt(digest string) string {
	data := s.body(digest)
	switch {
	case data == nil:
		return text.Prefixed("not kept; digest ", digest)
	case !utf8.Valid(data):
		return fmt.Sprintf("%d bytes that are not UTF-8 text", len(data))
	case utf8.RuneCount(data) > excerptLength:
		return fmt.Sprintf("%s (%d bytes in all)", text.Shorten(string(data), excerptLength), len(data))
	}
	return strings.TrimRight(string(data), "\r\n")
}

// Lines lays an action's timeline out for a terminal. The caller must escape each line.
func (t Timeline) Lines(a *receipt.Action) (lines []string) {
	field := func(name, value string) { lines = append(lines, fmt.Sprintf("%-11s%s", name, value)) }
	field("Action", a.Ref)
	field("State", text.Joined(": ", string(a.State), Cause(a.Code)))
	for _, fact := range t.Intent {
		field(fact.Name, fact.Value)
	}
	field("Revision", a.Revision)
	lines = append(lines, "")
	for _, e := range t.Events {
		lines = append(lines, fmt.Sprintf("%s  %s (%s)", When(e.Time), e.What, text.Joined(", ", fmt.Sprint("receipt ", e.Seq), text.Prefixed("by ", e.Actor))))
		for _, fact := range e.Details {
			lines = append(lines, fmt.Sprintf("    %-13s%s", fact.Name, fact.Value))
		}
	}
	return lines
}
