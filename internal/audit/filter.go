package audit

import (
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Filter chooses what an auditor is shown. An empty field chooses everything.
type Filter struct {
	Period   statement.Period `json:"period,omitzero"`
	Agent    string           `json:"agent_id,omitzero"`
	Type     string           `json:"action_type,omitzero"`
	Currency string           `json:"currency,omitzero"`
}

// A Subject is what a filter looks at. What concerns no one agent, such as a waiver,
// has no Agent and passes any; likewise what concerns no one action has no Type.
type Subject struct {
	Time     time.Time
	Agent    string
	Type     string
	Currency string
}

// SubjectOf returns the subject of something about an intent.
func SubjectOf(in *receipt.Intent, at time.Time) Subject {
	s := Subject{Time: at, Agent: in.Agent, Type: in.Type}
	if in.Payment != nil {
		s.Currency = in.Payment.Currency
	}
	return s
}

// SubjectOfOrder returns the subject of a mandate or a control that has passed.
func (a *Audit) SubjectOfOrder(r *receipt.Receipt) Subject {
	s, terms := Subject{Time: r.Time, Agent: r.Agent}, r.Mandate
	switch r.Control {
	case "release", "freeze", "unfreeze":
		s.Agent = r.Target
	case "revoke":
		terms = new(recall[receipt.Mandate](a, mandateNote+r.Target))
	}
	if terms != nil {
		s.Agent, s.Currency = terms.Agent, terms.Currency
	}
	return s
}

// Passes reports whether the filter chooses a subject.
func (f *Filter) Passes(s Subject) bool {
	agrees := func(want, have string) bool { return want == "" || have == "" || want == have }
	if isAction := s.Type != ""; f.Currency != "" && isAction && s.Currency == "" {
		return false
	}
	return f.Period.Holds(s.Time) && agrees(f.Agent, s.Agent) && agrees(f.Type, s.Type) && agrees(f.Currency, s.Currency)
}

// Chooses reports whether the filter chooses an action.
func (f *Filter) Chooses(a statement.Dated) bool { return f.Passes(SubjectOf(&a.Intent, a.Time)) }

// Unmet returns an error if the whole log, in any period, has nothing of what the
// filter asks for. Most likely a name is then mistyped.
func (a *Audit) Unmet(f Filter) error {
	if f.Agent != "" {
		if _, err := a.Rules().TrackRecord(f.Agent); err != nil {
			return fmt.Errorf("--agent: %w", err)
		}
	}
	if f.Type == "" && f.Currency == "" {
		return nil
	}
	met, hasType, hasCurrency := errors.New("met"), f.Type == "", f.Currency == ""
	f.Period = statement.Period{}
	err := a.EachAction(func(action *receipt.Action) error {
		s := SubjectOf(&action.Intent, action.Created)
		if hasType, hasCurrency = hasType || s.Type == f.Type, hasCurrency || s.Currency == f.Currency; f.Passes(s) {
			return met
		}
		return nil
	})
	switch {
	case errors.Is(err, met):
		return nil
	case err != nil:
		return err
	case !hasType:
		return fmt.Errorf("--type: no action in the log has %.80q", f.Type)
	case !hasCurrency:
		return fmt.Errorf("--currency: no action in the log has %.80q", f.Currency)
	}
	return errors.New("no action in the log fits --agent, --type and --currency together")
}

// String puts the filter into words.
func (f Filter) String() string {
	return text.Joined(", ", f.Period.String(),
		text.Prefixed("agent ", f.Agent), text.Prefixed("type ", f.Type), text.Prefixed("currency ", f.Currency))
}
