package console

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// decisionLife is how long an approval can be used.
const decisionLife = 24 * time.Hour

type requestPage struct {
	receipt.Request
	Amount, Why string
	Facts       []timeline.Fact
	Arguments   body
	Alike       *comparison
	Line        []*mandateRow // its mandate, and then the ancestors
	Record      receipt.TrackRecord
	Events      []timeline.Event
	Progress    []progress
	Obstacles   []note
	Ran         *receipt.Action
	Followed    note
	// Open says that it waits, or that its approval can still be withdrawn.
	Open bool
	// Barred says why it cannot be decided here, and Counted that the console's key has approved it.
	Barred  string
	Counted bool
}

// progress is how far one mandate is towards the approvals that it needs.
type progress struct {
	Mandate    string
	Have, Need int
}

// readRequest reads what a decision depends on.
func (v *visit) readRequest() (*requestPage, error) {
	r, err := v.engine().Request(v.ctx, strings.ToLower(v.r.PathValue("id")))
	if wire.Code(err) != "" {
		return nil, refusal{http.StatusNotFound, "The log has no such request."}
	} else if err != nil {
		return nil, err
	}
	p := &requestPage{Request: r, Amount: text.Safe(timeline.Asked(&r)), Why: alert.Why(&r)}
	waiting, err := v.log.Requests(v.ctx)
	if err != nil {
		return nil, err
	}
	p.Open = r.State == receipt.Approved && v.Now.Before(r.Expires) || slices.ContainsFunc(waiting, func(w receipt.Request) bool { return w.ID == r.ID })
	if p.Line, err = v.line(r.Grant.Mandate); err != nil {
		return nil, err
	}
	v.addQuorum(p)
	if p.Ran, err = v.ran(&r); err != nil {
		return nil, err
	}
	p.Followed = v.followed(&r, p.Ran)
	p.Obstacles, err = v.obstacles(p)
	return p, err
}

// addQuorum counts the approvals under each mandate that was asked, and finds whether our key is of use.
func (v *visit) addQuorum(p *requestPage) {
	var ours string
	if p.Barred = "This service holds no approver's key: it was started without --approver-key."; v.config.Approver != nil {
		key, _ := v.config.Approver.Public().(ed25519.PublicKey)
		ours, p.Barred = hex.EncodeToString(key), "The mandate does not name the key that this service holds."
	}
	quorum := cmp.Or(p.Quorum, &receipt.Quorum{Mandates: []string{p.Grant.Mandate}})
	for _, row := range p.Line {
		m := &row.Mandate
		if !slices.Contains(quorum.Mandates, m.ID) {
			continue
		}
		if slices.Contains(m.Approvers, ours) {
			p.Barred = ""
		}
		step := progress{Mandate: m.ID, Need: max(m.Approvals, 1)}
		for _, a := range quorum.Approvals {
			if v.Now.Before(a.Expires) && slices.Contains(m.Approvers, a.Approver) {
				step.Have, p.Counted = step.Have+1, p.Counted || a.Approver == ours
			}
		}
		if p.Quorum != nil {
			p.Progress = append(p.Progress, step)
		}
	}
}

func (v *visit) request() error {
	p, err := v.readRequest()
	if err != nil {
		return err
	}
	e, err := v.engine().Entry(v.ctx, p.Seq)
	if err != nil {
		return err
	}
	asked, err := v.claimOf(&e.Receipt, p.Fingerprint)
	if err != nil {
		return err
	}
	p.Facts = slices.Concat(timeline.Facts(&p.Intent), timeline.Pairs("Task", asked.context.Task, "Step", asked.context.Step, "Tool", asked.context.Tool, "Its reason", asked.reason))
	if p.Arguments = asked.arguments; p.BlockedBy != "" {
		if p.Alike, err = v.compareWith(p.BlockedBy, asked); err != nil {
			return err
		}
	}
	if p.Events, err = v.rulings(p.Fingerprint); err != nil {
		return err
	}
	if p.Record, err = v.log.TrackRecord(v.ctx, p.Intent.Agent); err != nil {
		return err
	}
	v.tellAfter("/requests/" + p.ID)
	v.Tab = map[bool]string{true: "needs", false: "decisions"}[p.State == receipt.Pending]
	return v.render("request", "Request "+p.ID[:8], p)
}

func (v *visit) decide() error {
	p, err := v.readRequest()
	if err != nil {
		return err
	}
	d := chain.Decision{Status: receipt.Status(v.Posted("status")), Approver: v.config.Approver, Expires: v.Now.Add(decisionLife).Truncate(time.Second), Actor: v.Name}
	d.Reason, err = v.reason()
	switch {
	case err != nil:
	case p.ID != v.r.PathValue("id") || string(p.State) != v.Posted("state") || !p.Open:
		err = errChanged
	case p.Barred != "":
		err = refusal{http.StatusConflict, p.Barred}
	case p.Counted && d.Status == receipt.Approved:
		err = refusal{http.StatusConflict, "The console's key has already approved this, and it counts once. Nothing more was recorded."}
	default:
		err = v.log.Decide(v.ctx, p.Request, d)
	}
	if err != nil && !v.isRecorded(&d) {
		v.explain(err)
		return v.request()
	}
	if p, err = v.readRequest(); err != nil {
		return err
	}
	own := "/requests/" + p.ID
	if p.State == receipt.Pending || p.State == receipt.Approved && len(p.Obstacles) > 0 || v.Posted("state") != string(receipt.Pending) {
		// The request still waits, something else blocks it, or it had been decided already. Show
		// its own page, which says so.
		return v.redirect(v.Within(own, "after", p.ID))
	}
	return v.onward(own, p.ID)
}

// isRecorded reports whether the request's last decision is this very one, as when a form is sent twice.
func (v *visit) isRecorded(d *chain.Decision) bool {
	r, err := v.engine().Request(v.ctx, v.r.PathValue("id"))
	if err != nil || r.Approval == "" || r.ID != v.r.PathValue("id") || !v.Now.Before(r.Expires) {
		return false
	}
	e, err := v.engine().Entry(v.ctx, r.ApprovalSeq)
	return err == nil && e.Receipt.Actor == d.Actor && e.Receipt.Status == d.Status && e.Receipt.ReasonDigest == canon.SumText(d.Reason)
}
