package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Worksheet is a person's decisions about many actions.
type Worksheet struct {
	Decisions []statement.Decision
	// Reason is for the rows that give none. Code and Actor are for all rows.
	Reason, Code, Actor string
	DryRun              bool
	// Confirm gets the actions to be marked as failed, before any row is recorded.
	// If it returns an error, none is. See [Risks].
	Confirm func(failing ...receipt.Action) error
	// Refused is called for each row that cannot be applied.
	Refused func(row statement.Decision, why error)
	// Warn, if set, is called for each success whose provider id confirms another action too.
	Warn func(row statement.Decision, warning string)
}

// Totals counts a worksheet's rows by what came of them.
type Totals struct{ Succeeded, Failed, Already, Refused int }

// Apply records each decision that still fits its action. Applying a worksheet
// twice is safe: the second run skips what the first recorded.
func (w *Worksheet) Apply(ctx context.Context, log *chain.Log) (t Totals, err error) {
	refuse := func(d statement.Decision, why error) {
		t.Refused++
		w.Refused(d, why)
	}
	var accepted []statement.Decision
	var failing []receipt.Action
	for _, d := range w.Decisions {
		a, err := log.Action(ctx, d.Ref)
		if err != nil && !errors.Is(err, chain.ErrNoAction) {
			return t, err
		}
		if err == nil && a.State == d.Status && cmp.Or(d.ProviderID, a.ProviderID) == a.ProviderID {
			t.Already++
		} else if why := cmp.Or(err, stale(&d, &a)); why != nil {
			refuse(d, why)
		} else {
			d.Revision = a.Revision
			if accepted = append(accepted, d); d.Status == receipt.Failed {
				failing = append(failing, a)
			}
		}
	}
	if err := w.Confirm(failing...); err != nil {
		return t, err
	}
	for _, d := range accepted {
		a, err := w.record(ctx, log, &d)
		switch _, refused := errors.AsType[*receipt.Error](err); {
		case refused:
			refuse(d, err)
		case err != nil:
			return t, fmt.Errorf("line %d: %w; run this again to go on from there", d.Line, err)
		case a.State != d.Status:
			refuse(d, fmt.Errorf("it is now %s: %s", a.State, timeline.Cause(a.Code)))
		case d.Status == receipt.Failed:
			t.Failed++
		default:
			t.Succeeded++
		}
	}
	return t, nil
}

// stale returns an error if the action may have changed since the person looked at it.
func stale(d *statement.Decision, a *receipt.Action) error {
	switch {
	case !Needed(a):
		return fmt.Errorf("its state is now %s", text.Joined(" as ", string(a.State), a.ProviderID))
	case cmp.Or(d.Revision, a.Revision) != a.Revision:
		return errors.New("it has changed since it was listed")
	case d.Revision == "" && d.Status == receipt.Failed && (a.Attempt > 1 || a.State == receipt.Disputed):
		// Otherwise an old worksheet, run again, would fail a later attempt or a
		// late success that nobody has checked.
		return errors.New("it has been retried or disputed, so the row needs the revision that 'list --csv' gave it")
	}
	return nil
}

func (w *Worksheet) record(ctx context.Context, log *chain.Log, d *statement.Decision) (receipt.Action, error) {
	a := receipt.Action{Ref: d.Ref, Revision: d.Revision, State: d.Status}
	if w.DryRun {
		return a, nil
	}
	l := (*engine.Log)(log)
	a, err := l.Resolve(ctx, a, engine.Outcome{Status: d.Status, ProviderID: d.ProviderID, Reason: cmp.Or(d.Reason, w.Reason), Code: w.Code, Actor: w.Actor})
	if err == nil && d.Status == receipt.Succeeded && w.Warn != nil {
		if warning, _, _ := l.SharedID(ctx, &a, a.ProviderID); warning != "" { // it is recorded, whatever comes of this
			w.Warn(*d, warning)
		}
	}
	return a, err
}
