package console

import (
	"cmp"
	"slices"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/receipt"
)

// lookBack is how many receipts before its use an approval is looked for, if a later
// decision has replaced it. No index leads to it then, and a page must not cost what the log does.
const lookBack = 4096

// addApprovals puts in their places the approvals that an action's attempts used,
// and the newest request for one.
func (v *visit) addApprovals(p *actionPage, a *receipt.Action, receipts []receipt.Receipt) error {
	if !slices.ContainsFunc(receipts, func(r receipt.Receipt) bool { return r.Grant != nil && r.Grant.Approval != "" }) {
		return nil
	}
	r, err := v.engine().Request(v.ctx, a.Intent.Fingerprint())
	if err != nil {
		return err
	}
	told := map[string]bool{} // each approval that was used, and whether it was found
	for i := range receipts {
		g := receipts[i].Grant
		if g == nil || g.Approval == "" {
			continue
		}
		if _, sought := told[g.Approval]; sought {
			continue
		}
		before := receipts[i].Seq
		if g.Approval == r.Approval {
			before = r.ApprovalSeq + 1
		}
		e, err := v.findBefore(before, g.Approval)
		if err != nil {
			return err
		}
		if told[g.Approval] = e != nil; e == nil {
			continue
		}
		reason, err := v.log.Body(v.ctx, e.Receipt.Target, e.Receipt.ReasonDigest)
		if err != nil {
			return err
		}
		p.Events = append(p.Events, timeline.Approval(&e.Receipt, string(reason), clock))
	}
	asked := timeline.Event{Time: r.Time, What: "Approval requested", Seq: r.Seq, Details: []timeline.Fact{{Name: "cause", Value: alert.Why(&r)}}}
	if r.Approver != "" && !told[r.Approval] {
		asked.Details = append(asked.Details, timeline.Fact{Name: "now " + string(r.State), Value: "with the key " + r.Approver})
	}
	p.Events = append(p.Events, asked)
	slices.SortFunc(p.Events, func(a, b timeline.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return nil
}

// findBefore returns the receipt with a hash, or nil if it is not shortly before seq.
func (v *visit) findBefore(seq int64, id string) (found *wire.Entry, err error) {
	floor := max(seq-lookBack, 0)
	for step := int64(8); found == nil && err == nil && seq > floor; seq, step = seq-step, step*2 {
		err = v.engine().Entries(v.ctx, max(seq-step, floor), seq, func(e *wire.Entry) error {
			if e.ID == id {
				found = e
			}
			return nil
		})
	}
	return found, err
}
