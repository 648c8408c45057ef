package console

import (
	"cmp"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

type decisionsPage struct {
	Rows   []decisionRow
	Window window
}

type decisionRow struct {
	timeline.Event
	Reason   string
	Request  receipt.Request
	Amount   string
	Followed note
}

// decisions lists every approval and rejection, newest first.
func (v *visit) decisions() error {
	if err := v.catchUp(); err != nil {
		return err
	}
	var p decisionsPage
	var shown []ruling
	v.index.with(func() {
		p.Window = v.window("page", v.index.rulings.len(allDecisions), pageSize)
		shown = v.index.rulings.newest(allDecisions, p.Window)
	})
	for _, at := range shown {
		row, err := v.decisionRow(at)
		if err != nil {
			return err
		}
		p.Rows = append(p.Rows, row)
	}
	v.Tab = "decisions"
	return v.render("decisions", "Decisions", p)
}

func (v *visit) decisionRow(at ruling) (row decisionRow, err error) {
	e, err := v.engine().Entry(v.ctx, at.Seq)
	if err != nil {
		return row, err
	}
	reason, err := v.log.Body(v.ctx, e.Receipt.Target, e.Receipt.ReasonDigest)
	if err != nil {
		return row, err
	}
	row.Event, row.Reason = tellRuling(&e.Receipt, at, ""), string(reason)
	row.Actor = cmp.Or(row.Actor, "the key "+e.Receipt.Endorsement.Key[:12])
	if row.Request, err = v.engine().Request(v.ctx, e.Receipt.Target); err != nil {
		return row, err
	}
	ran, err := v.ran(&row.Request)
	row.Amount, row.Followed = text.Safe(timeline.Asked(&row.Request)), v.followed(&row.Request, ran)
	return row, err
}

// ran returns the action that a request led to, or nil.
func (v *visit) ran(r *receipt.Request) (*receipt.Action, error) {
	ref, err := v.engine().Find(v.ctx, r.Intent)
	if err != nil {
		return nil, err
	}
	a, err := v.actionIfAny(ref)
	if a != nil && a.State == receipt.Failed && a.Updated.Before(r.Time) { // an attempt from before it was asked
		return nil, err
	}
	return a, err
}

// followed says what has come of a request.
func (v *visit) followed(r *receipt.Request, ran *receipt.Action) note {
	switch {
	case ran != nil:
		state := map[receipt.Status]string{receipt.Succeeded: "succeeded", receipt.Failed: "failed", receipt.Pending: "is under way"}[ran.State]
		return note{"It has run, and " + cmp.Or(state, "is "+string(ran.State)) + ".", "/actions/" + ran.Ref}
	case r.State == receipt.Pending:
		return note{Text: "It has not run, and still lacks an approval."}
	case r.State == receipt.Approved && !v.Now.Before(r.Expires):
		return note{Text: "The approval ran out unused."}
	}
	return note{Text: "It has not run."}
}

// rulings tells an intent's newest requests, and the decisions on them.
func (v *visit) rulings(fingerprint string) (events []timeline.Event, _ error) {
	if err := v.catchUp(); err != nil {
		return nil, err
	}
	var all []ruling
	v.index.with(func() { all = v.index.rulings.latest(fingerprint, pageSize) })
	for _, at := range all {
		e, err := v.engine().Entry(v.ctx, at.Seq)
		if err != nil {
			return nil, err
		}
		reason, err := v.log.Body(v.ctx, fingerprint, e.Receipt.ReasonDigest)
		if err != nil {
			return nil, err
		}
		events = append(events, tellRuling(&e.Receipt, at, string(reason)))
	}
	return events, nil
}

func tellRuling(r *receipt.Receipt, at ruling, reason string) timeline.Event {
	if r.Kind == receipt.KindRequest {
		_, why, _ := strings.Cut(alert.Why(&receipt.Request{Grant: receipt.Grant{Reason: r.Grant.Reason}}), " asks ")
		return timeline.Event{Time: r.Time, What: "Approval requested", Seq: r.Seq, Actor: r.Actor, Details: timeline.Pairs("cause", "a mandate asks "+why, "reason", reason)}
	}
	what, until := "Rejected", "holds until"
	if at.Approves {
		what, until = "Approved", "good until"
	} else if at.Withdraws {
		what = "Approval withdrawn"
	}
	return timeline.Event{Time: r.Time, What: what, Seq: r.Seq, Actor: r.Actor, Status: r.Status,
		Details: timeline.Pairs(until, clock(r.Expires), "key", r.Endorsement.Key, "reason", reason)}
}
