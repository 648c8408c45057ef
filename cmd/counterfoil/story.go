package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// excerptLength is how many characters of a body the story shows.
const excerptLength = 400

// A story is one action, told for a person. All that it prints goes through
// line, which makes the log's text safe for a terminal.
type story struct {
	action   receipt.Action
	receipts []receipt.Receipt
	read     func(digest string) ([]byte, error)

	w   io.Writer
	err error // the first
}

// A teller tells one kind of receipt: it calls story.event, then story.detail
// for each thing that the receipt adds.
type teller func(*story, *receipt.Receipt)

// tellers takes each kind's teller from the init function of that kind's file.
var tellers = map[receipt.Kind]teller{}

func (s *story) write() error {
	a, in := &s.action, &s.action.Intent
	s.field("Action", a.Ref)
	s.field("State", joined(": ", string(a.State), cause(a.Code)))
	s.field("Agent", in.Agent)
	s.field("Type", in.Type)
	s.field("Scope", in.Scope)
	s.field("ID", in.ID)
	if p := in.Payment; p != nil {
		s.field("Payment", joined(" ", money.Format(p.Amount, p.Currency),
			prefixed("from ", p.Payer), prefixed("to ", p.Payee), prefixed("through ", p.Provider)))
	}
	s.field("Reverses", in.Reverses)
	for _, ref := range a.ReversedBy {
		s.field("Reversal", ref)
	}
	s.field("Arguments", s.excerpt(in.ArgsDigest))
	s.field("Revision", a.Revision)
	s.line("")
	for i := range s.receipts {
		r := &s.receipts[i]
		if tellKind, known := tellers[r.Kind]; known {
			tellKind(s, r)
		} else {
			s.event(r, string(r.Kind))
		}
		s.detail("reason", string(s.body(r.ReasonDigest)))
	}
	s.line("")
	for line := range strings.SplitSeq(nextStep(a), "\n") {
		s.line(line)
	}
	return s.err
}

func nextStep(a *receipt.Action) string {
	resolve := fmt.Sprintf("\n  counterfoil resolve %s \\\n    --revision %s \\\n    --reason TEXT --status succeeded    (or failed)", a.Ref, a.Revision)
	switch a.State {
	case receipt.Succeeded:
		return "It is done, and a retry gets the recorded result. Nothing ages out: to repeat\nthe action on purpose, claim it with a new --id."
	case receipt.Failed:
		return "Nothing took effect, so a retry will be allowed."
	case receipt.Pending:
		return fmt.Sprintf("It is under way. With no outcome by %s it becomes unknown.", when(a.Expires))
	case receipt.Disputed:
		return "Its records disagree, and retries are refused. Compare them with the provider's,\nthen say which is true:" + resolve
	}
	return "It may have taken effect, so retries are refused. Look in the provider's records\nfor the key " +
		a.IdempotencyKey + ", then say what you found:" + resolve
}

var causes = map[string]string{
	"lease_ended":        "the lease ended with no outcome",
	"contradicted":       "both a success and a failure were reported",
	"overtaken":          "it succeeded after another action had taken its id",
	"second_effect":      "two different provider ids were reported",
	"shared_provider_id": "its provider id already confirms another action",
	"mismatched":         "the provider's record differs from what was meant",
	"missing":            "the provider has no record of it",
	"over_hold":          "more was confirmed than its mandate held for it",
	"restored":           "the log was restored, and may have forgotten an attempt",
	"not_started":        "the command did not start",
	"signal":             "the command was interrupted",
}

// cause puts the code of a state into words, if it is one of ours.
func cause(code string) string {
	if exit, ok := strings.CutPrefix(code, "exit_"); ok {
		return "the command exited with code " + exit
	}
	return cmp.Or(causes[code], code)
}

func (s *story) line(line string) {
	if s.err == nil {
		_, s.err = fmt.Fprintln(s.w, text.Safe(line))
	}
}

func (s *story) field(name, value string) {
	if value != "" {
		s.line(fmt.Sprintf("%-11s%s", name, value))
	}
}

// event begins a receipt's place in the timeline.
func (s *story) event(r *receipt.Receipt, what string) {
	s.line(fmt.Sprintf("%s  %s (%s)", when(r.Time), what, joined(", ", fmt.Sprint("receipt ", r.Seq), prefixed("by ", r.Actor))))
}

// detail adds a line under an event, unless the value is empty.
func (s *story) detail(name, value string) {
	if value != "" {
		s.line(fmt.Sprintf("    %-13s%s", name, value))
	}
}

func (s *story) body(digest string) []byte {
	data, err := s.read(digest)
	s.err = cmp.Or(s.err, err)
	return data
}

// excerpt returns the start of a body, or says why there is none to show.
func (s *story) excerpt(digest string) string {
	data := s.body(digest)
	switch {
	case data == nil:
		return prefixed("not kept; digest ", digest)
	case !utf8.Valid(data):
		return fmt.Sprintf("%d bytes that are not UTF-8 text", len(data))
	case utf8.RuneCount(data) > excerptLength:
		return fmt.Sprintf("%s (%d bytes in all)", shorten(string(data), excerptLength), len(data))
	}
	return strings.TrimRight(string(data), "\r\n")
}

func when(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func shorten(s string, characters int) string {
	if short := fmt.Sprintf("%.*s", characters, s); len(short) < len(s) {
		return short + "..."
	}
	return s
}

// prefixed returns prefix+value, or nothing for no value.
func prefixed(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
