// Package timeline puts an action's receipts into words, for both the terminal and the
// console. The result quotes text from the log, so the caller must escape it.
package timeline

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/money"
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
		s.Intent = with(s.Intent, "Reversal", ref)
	}
	s.Intent = with(s.Intent, "Arguments", s.excerpt(a.Intent.ArgsDigest))
	for i := range receipts {
		r := &receipts[i]
		if tell, known := tellers[r.Kind]; known {
			tell(s, r)
		} else {
			s.event(r, string(r.Kind))
		}
		reason := string(s.body(r.ReasonDigest))
		if r.Lookup != nil { // the reconciler's words
			reason = when.Respell(reason)
		}
		s.detail("reason", reason)
	}
	return s.Timeline, s.err
}

// Approval tells an approver's decision, which is not among an action's own receipts.
func Approval(r *receipt.Receipt, reason string, when Clock) Event {
	s := &telling{when: when}
	tellApproval(s, r)
	s.detail("reason", reason)
	return s.Events[0]
}

// Facts returns all of an intent but its arguments.
func Facts(in *receipt.Intent) (facts []Fact) {
	facts = with(facts, "Agent", in.Agent)
	facts = with(facts, "Type", in.Type)
	facts = with(facts, "Scope", in.Scope)
	facts = with(facts, "ID", in.ID)
	if p := in.Payment; p != nil {
		facts = with(facts, "Payment", Joined(" ", money.Format(p.Amount, p.Currency),
			Prefixed("from ", p.Payer), Prefixed("to ", p.Payee), Prefixed("through ", p.Provider)))
	}
	return with(facts, "Reverses", in.Reverses)
}

func with(facts []Fact, name, value string) []Fact {
	if value == "" {
		return facts
	}
	return append(facts, Fact{name, value})
}

func (s *telling) event(r *receipt.Receipt, what string) {
	s.Events = append(s.Events, Event{Time: r.Time, What: what, Seq: r.Seq, Actor: r.Actor, Status: r.Status})
}

// detail adds to the last event, unless the value is empty.
func (s *telling) detail(name, value string) {
	last := &s.Events[len(s.Events)-1]
	last.Details = with(last.Details, name, value)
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
		return Prefixed("not kept; digest ", digest)
	case !utf8.Valid(data):
		return fmt.Sprintf("%d bytes that are not UTF-8 text", len(data))
	case utf8.RuneCount(data) > excerptLength:
		return fmt.Sprintf("%s (%d bytes in all)", Shorten(string(data), excerptLength), len(data))
	}
	return strings.TrimRight(string(data), "\r\n")
}
