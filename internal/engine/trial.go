package engine

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	askTrial = question[none, bool]{name: "trial", anyone: true,
		answer: func(v *view, _ none) (bool, error) { return v.state.Head.Trial, nil }}
	askStopped = question[none, []rules.Stopped]{name: "stopped",
		answer: func(v *view, _ none) ([]rules.Stopped, error) { return v.state.Stopped() }}
)

// Trial reports whether the log enforces nothing. That never changes.
func (l *Log) Trial(ctx context.Context) (bool, error) { return askTrial.of(ctx, l, none{}) }

// Stopped returns what a trial log would have stopped.
func (l *Log) Stopped(ctx context.Context) ([]rules.Stopped, error) {
	return askStopped.of(ctx, l, none{})
}

// letThrough adds to a PROCEED what a real log would have answered, if that is something else.
func letThrough(answer Answer, ruling rules.Ruling) Answer {
	if ruling.Answer != rules.Proceed {
		cause, _, _ := strings.Cut(ruling.Reason, ";")
		answer.Would, answer.Code, answer.BlockedBy, answer.Limit = ruling.Answer, ruling.Code, ruling.BlockedBy, clone(ruling.Limit)
		answer.Reason = fmt.Sprintf("this trial log stops nothing, but a real one would have answered %s: %s", ruling.Answer, cause)
	}
	return answer
}

// rerun lets an action that is open or done run again, under a claim id of its own.
func (b *batch) rerun(r *receipt.Receipt, req *Request, ruling rules.Ruling) (Answer, error) {
	e, err := b.add(r)
	if err != nil {
		return Answer{}, err
	}
	answer := proceed(ruling.Action, req.fingerprint)
	answer.Claim, answer.Expires = e.ID, b.now.Add(req.lease)
	return letThrough(answer, ruling), nil
}

// asReported gives the action, in a trial log, the state that this caller has just reported.
// Clients judge by that state, and an earlier run or a dispute must not change what they do.
func asReported(a *receipt.Action, outcome *receipt.Receipt) {
	if a.State = outcome.Status; a.State == receipt.Declined {
		a.State = receipt.Failed
	}
	a.Code, a.ProviderID, a.Confirmed = outcome.Code, outcome.ProviderID, outcome.Confirmed
	a.ResultDigest, a.ResultOmitted = outcome.ResultDigest, outcome.ResultOmitted
}

// Adopt makes a real log that takes over from a trial log. It seals the trial log, so that
// nothing more can run there unknown to the new one. Then it copies the mandates and
// controls, and every action that has not failed, with its result.
//
// If the trial log was sealed already, another log may have taken over and paid since.
// The new one then starts on hold.
func Adopt(ctx context.Context, place string, o Options, trial *Log) (out Rebuilt, err error) {
	head, err := trial.Head(ctx)
	if err != nil {
		return out, err
	} else if !head.Trial {
		return out, errors.New("that is no trial log; to move a real log, back it up and restore it")
	}
	signer, files, err := o.newSigner()
	if err != nil {
		return out, err
	}
	a := &adoption{ctx: ctx, trial: trial, opts: &o, signer: signer}
	err = build(ctx, place, o.Database, files, &out, func(p *replay) (err error) {
		if !head.Sealed {
			if _, err := trial.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "seal"}); err != nil {
				return err
			}
		}
		if a.head, err = trial.Head(ctx); err != nil {
			return err
		}
		a.replay = p
		if err := a.run(); err != nil || head.Sealed {
			return err
		}
		return a.order(receipt.Receipt{Kind: receipt.KindControl, Control: "lift"})
	})
	if head.Sealed {
		out.HeldSince = head.Time
	}
	out.UsedUp = slices.Sorted(maps.Keys(a.usedUp))
	return out, err
}

type adoption struct {
	*replay
	ctx    context.Context
	trial  *Log
	head   rules.Head // the trial log's, once sealed
	opts   *Options
	signer *sig.Signer
	usedUp map[string]bool // mandates with no budget left; true if they have no use left
}

func (a *adoption) run() error {
	a.usedUp = map[string]bool{}
	if err := a.trial.Entries(a.ctx, 0, a.head.Size, a.copyLimits); err != nil {
		return err
	}
	// Only under a hold can a log record an action that it did not authorize.
	reason := fmt.Appendf(nil, "taken over from the trial log %s, sealed at receipt %s", a.head.Name, a.head.Hash)
	if err := a.order(receipt.Receipt{Kind: receipt.KindRestore, ReasonDigest: canon.Sum(reason)}, reason); err != nil {
		return err
	}
	if err := a.trial.Entries(a.ctx, 0, a.head.Size, a.copyAction); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(a.usedUp)) {
		if !a.usedUp[id] {
			continue
		}
		if err := a.order(receipt.Receipt{Kind: receipt.KindControl, Control: "revoke", Target: id}); err != nil {
			return err
		}
	}
	return nil
}

// order writes a receipt as the operator's own.
func (a *adoption) order(r receipt.Receipt, bodies ...[]byte) error {
	r.Actor = a.opts.Actor
	return a.write(a.ctx, a.signer, a.opts.now(), &r, bodies...)
}

// copyLimits writes the genesis, the mandates and the controls again, each at its own time.
// An owner's endorsement is for the trial log, and is left out.
func (a *adoption) copyLimits(e *wire.Entry) error {
	r := e.Receipt
	switch {
	case r.Kind == receipt.KindGenesis:
		r.Watch, r.Actor, r.Key, r.Name = false, a.opts.Actor, hex.EncodeToString(a.signer.Public()), a.opts.newName()
	case r.Kind == receipt.KindControl && r.Control != "seal" && r.Control != "lift":
	case r.Kind == receipt.KindMandate:
		r.Name, r.Endorsement = "", nil
		if err := a.deduct(r.Mandate); err != nil {
			return err
		}
	default:
		return nil
	}
	r.ReasonDigest = ""
	return a.write(a.ctx, a.signer, r.Time, &r)
}

// deduct takes from a mandate what was drawn on it during the trial.
func (a *adoption) deduct(m *receipt.Mandate) error {
	drawn, err := a.trial.Account(a.ctx, m.ID)
	if err != nil {
		return err
	}
	m.Budget = rules.Left(m.Budget, &drawn.Account)
	for i := range m.Tiers {
		m.Tiers[i].Budget = rules.Left(m.Tiers[i].Budget, &drawn.Account)
	}
	if delete(a.usedUp, m.ID); m.Budget == "0" && !drawn.Revoked {
		a.usedUp[m.ID] = false
	}
	if m.Uses > 0 && m.Uses <= drawn.Uses {
		a.usedUp[m.ID] = true
	} else if m.Uses > 0 {
		m.Uses -= drawn.Uses
	}
	return nil
}

func (a *adoption) copyAction(e *wire.Entry) error {
	if e.Receipt.Attempt != 1 {
		return nil
	}
	action, err := a.trial.Action(a.ctx, e.Receipt.Ref)
	if err != nil || action.State == receipt.Failed {
		return err
	}
	from := carried{action: &action, preimage: e.Receipt.Preimage, context: e.Receipt.Context}
	from.context.Task = action.Task
	if from.args, err = a.trial.Body(a.ctx, action.Ref, action.Intent.ArgsDigest); err != nil {
		return err
	}
	if from.result, err = a.trial.Body(a.ctx, action.Ref, action.ResultDigest); err != nil {
		return err
	}
	return a.carry(a.ctx, a.signer, a.opts, from)
}
